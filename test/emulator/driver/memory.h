// The memory of one GPU: a range of the host's addresses that faults unless the emulator itself is at work.
#pragma once

#include <cstddef>
#include <map>

#include "../device/module.h"

namespace emulator {

// Every float dtype reads this as NaN, and every integer dtype as a large number.
constexpr Word kPoison = 0x7ff77ff77ff77ff7;
void poison(char* start, size_t bytes);

class __attribute__((visibility("default"))) Memory {
 public:
  explicit Memory(size_t capacity);
  size_t capacity() const { return capacity_; }
  size_t available() const { return capacity_ - used_; }

  // 0 if there is no room.
  Word allocate(size_t bytes);
  bool free(Word address);
  bool holds(Word address, size_t bytes) const;
  // Readies bytes for use. It gives null unless they are inside one allocation.
  char* touch(Word address, size_t bytes);
  void describe(State& state) const;

 private:
  friend class Access;
  void protect(int protection) const;

  size_t capacity_, used_ = 0, span_;
  Word start_, next_, highest_;
  Word* limits_;
  std::map<Word, size_t> allocations_;
};

// While one exists, this thread may use the memory of every GPU.
class Access {
 public:
  Access();
  ~Access();
};

}  // namespace emulator
