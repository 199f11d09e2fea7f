// Visits the elements of several strided operands of one shape, a row at a time, on the thread pool.
#pragma once

#include "support/kernel.h"
#include "support/pool.h"

namespace sw {

// `count` elements of each operand: operand k's start at offsets[k] and lie steps[k] apart, both in elements.
struct Row {
  const int64_t* offsets;
  const int64_t* steps;
  int64_t count;
};

class Walk {
 public:
  // Walks the shape of `lead`, which is operand 0. With `skipDim`, that dim stays at index 0 in every operand and the
  // kernel loops over it itself; the operands may then differ in its length.
  explicit Walk(const Array& lead, int skipDim = -1);

  // Adds an operand, which broadcasts to the shape.
  Walk& add(const Array& array);
  // Adds an operand without memory, such as the global index: one stride per dim of the lead.
  Walk& addStrides(const int64_t* strides);

  // Rows come in no promised order, and how they are split depends on the strides and the thread count.
  void run(int64_t grain, FunctionRef<void(const Row&)> body);

  // Takes the rows out of the walk, if there are several and they have at most `most` elements. Returns their length
  // and sets each operand's step along them; or returns 0 and walks as before.
  int64_t peelShortRows(int64_t most, int64_t* steps);

 private:
  void simplify();
  void visit(int64_t begin, int64_t end, FunctionRef<void(const Row&)> body) const;

  int ndim_, skipDim_, operands_ = 0;
  int64_t shape_[kMaxDims];
  int64_t strides_[kMaxDims][kMaxArrays];
};

}  // namespace sw
