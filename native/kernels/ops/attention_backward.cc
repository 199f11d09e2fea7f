#include "linalg/attention.h"
#include "support/pool.h"

namespace sw {
namespace {

struct Gradients {
  Batch query, key, value, out;
};

// Recomputes the weights of one block of queries at a time. The gradients of key and value are chains in the order of
// the queries, so a head stays on one thread.
template <class T>
class HeadBackward {
 public:
  explicit HeadBackward(const Attention& of)
      : of_(of),
        head_(of),
        keys_(of.key.first.rows),
        keyWidth_(of.key.first.cols),
        valueWidth_(of.value.first.cols),
        keySums_(keys_ * keyWidth_),
        valueSums_(keys_ * valueWidth_),
        slopes_(keys_ * kLanes),
        stage_(packedSize<T>(kLanes, std::max(keyWidth_, valueWidth_))) {}

  void compute(const Gradients& gradients, int64_t position) {
    head_.select(position, &gradients.out);
    const Matrix keySums = cleared(keySums_, keyWidth_), valueSums = cleared(valueSums_, valueWidth_);
    const Matrix outGrad = gradients.out[position];
    for (int64_t index = 0; index < Head<T>::blockCount(of_); ++index) {
      const QueryBlock block = head_.block(index);
      T* const weights = head_.weigh(block);
      findSlopes(weights, outGrad, block);
      accumulate(valueSums, weights, outGrad, block);
      accumulate(keySums, slopes_.data(), head_.query, block);

      const Matrix sums = Matrix::over(stage_.data(), keyWidth_, kLanes, kLanes);
      multiply(sums, head_.key.rowRange(0, block.keys).transposed(), head_.panelOver(slopes_.data(), block.keys),
               nullptr);
      copyMatrix(gradients.query[position].rowRange(block.first, block.count),
                 sums.transposed().rowRange(0, block.count));
    }
    copyMatrix(gradients.key[position], keySums);
    copyMatrix(gradients.value[position], valueSums);
  }

 private:
  static constexpr int64_t kLanes = Head<T>::kLanes;

  Matrix cleared(const Scratch<T>& sums, int64_t width) const {
    std::fill_n(sums.data(), keys_ * width, T{0});
    return Matrix::over(sums.data(), keys_, width, width);
  }

  // Normalises the weights, and leaves the gradient of the unscaled scores in `slopes_`.
  void findSlopes(T* weights, const Matrix& outGrad, const QueryBlock& block) {
    T* const slopes = slopes_.data();
    multiply(Matrix::over(slopes, block.keys, kLanes, kLanes), head_.value.rowRange(0, block.keys),
             head_.packLanes(stage_.data(), outGrad, block), nullptr, &head_.fetcher);
    alignas(64) T means[kLanes] = {}, inverse[kLanes];
    std::copy_n(head_.inverse, kLanes, inverse);
    forEachLane<T>(block.keys, [&](int64_t i, int lane) {
      weights[i] *= inverse[lane];
      means[lane] = std::fma(weights[i], slopes[i], means[lane]);
    });
    const T scale = static_cast<T>(of_.scale);
    forEachLane<T>(block.keys,
                   [&](int64_t i, int lane) { slopes[i] = (slopes[i] - means[lane]) * weights[i] * scale; });
  }

  // sums += panel * the block's rows of `perQuery`.
  void accumulate(const Matrix& sums, T* panel, const Matrix& perQuery, const QueryBlock& block) {
    const Matrix seen = sums.rowRange(0, block.keys);
    multiply(seen, Matrix::over(panel, block.keys, block.count, kLanes),
             pack(stage_.data(), perQuery.rowRange(block.first, block.count)), &seen, &head_.fetcher);
  }

  const Attention& of_;
  Head<T> head_;
  const int64_t keys_, keyWidth_, valueWidth_;
  Scratch<T> keySums_, valueSums_, slopes_, stage_;
};

}  // namespace

// Arrays: the gradients of query, key and value, each with all the leading dims; the gradient of the output; then
// those of `Attention`, whose scalars it takes.
SW_KERNEL(attentionBackward) {
  const Batch lead(call.array(0));
  const Attention attention(call, 4, lead);
  const auto fitted = [&](int i, int64_t rows, int64_t cols) {
    Batch batch(call.array(i));
    require(batch.first.rows == rows && batch.first.cols == cols && batch.count() == lead.count(),
            "a gradient does not fit");
    return batch.broadcastTo(lead);
  };
  const Matrix &query = attention.query.first, &value = attention.value.first;
  const Gradients gradients{fitted(0, query.rows, query.cols), fitted(1, value.rows, query.cols),
                            fitted(2, value.rows, value.cols), fitted(3, query.rows, value.cols)};
  if (call.array(0).size + call.array(1).size + call.array(2).size == 0) return;

  const int64_t grain = kWorkPerThread / attention.workPerQuery() / (2 * query.rows + 1);
  withRealType(lead.first.dtype, [&](auto zero) {
    parallelFor(lead.count(), grain, [&](int64_t begin, int64_t end) {
      HeadBackward<decltype(zero)> backward(attention);
      for (int64_t position = begin; position < end; ++position) backward.compute(gradients, position);
    });
  });
}

}  // namespace sw
