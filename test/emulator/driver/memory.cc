#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "settings.h"

namespace emulator {
namespace {

constexpr size_t kGranule = size_t{1} << kGranuleBits;

size_t roundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// A protection key opens and closes the memory without a system call. Where the CPU has none, mprotect does.
int protectionKey() {
  static const int key = setting("KEYS", 1) ? pkey_alloc(0, PKEY_DISABLE_ACCESS) : -1;
  return key;
}

std::vector<const Memory*>& memories() {
  static auto& all = *new std::vector<const Memory*>;
  return all;
}

int accesses = 0;

void* reserve(size_t bytes, int protection) {
  void* start = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start != MAP_FAILED) return start;
  std::perror("emulator: no address space for a GPU. Lower SHARDWISE_EMULATOR_MEMORY");
  std::abort();
}

}  // namespace

void poison(char* start, size_t bytes) { std::fill_n(reinterpret_cast<Word*>(start), (bytes + 7) / 8, kPoison); }

// The span leaves room for the gaps between allocations. A real GPU maps pages, so it is never short of addresses.
Memory::Memory(size_t capacity) : capacity_(capacity), span_(roundUp(4 * capacity + (size_t{4} << 30), kGranule)) {
  start_ = roundUp(reinterpret_cast<Word>(reserve(span_ + kGranule, PROT_NONE)), kGranule);
  next_ = highest_ = start_ + kGranule;
  limits_ = static_cast<Word*>(reserve(span_ / kGranule * sizeof(Word), PROT_READ | PROT_WRITE));
  if (protectionKey() >= 0)
    pkey_mprotect(reinterpret_cast<void*>(start_), span_, PROT_READ | PROT_WRITE, protectionKey());
  memories().push_back(this);
}

// Addresses are used again as late as possible, so that a use after free is seen.
Word Memory::allocate(size_t bytes) {
  if (bytes > available() || roundUp(bytes, 512) > available()) return 0;
  const size_t room = roundUp(bytes, kGranule) + kGranule;
  for (Word address : {next_, start_ + kGranule}) {
    for (auto after = allocations_.lower_bound(address); after != allocations_.end() && address + room > after->first;
         ++after) {
      address = after->first + roundUp(after->second, kGranule) + kGranule;
    }
    if (address + room > start_ + span_) continue;
    allocations_[address] = bytes;
    used_ += roundUp(bytes, 512);
    next_ = address + room;
    highest_ = std::max(highest_, next_);
    return address;
  }
  return 0;
}

bool Memory::free(Word address) {
  const auto found = allocations_.find(address);
  if (found == allocations_.end()) return false;
  const size_t room = roundUp(found->second, kGranule);
  madvise(reinterpret_cast<void*>(address), room, MADV_DONTNEED);
  std::fill_n(limits_ + (address - start_) / kGranule, room / kGranule, 0);
  used_ -= roundUp(found->second, 512);
  allocations_.erase(found);
  return true;
}

bool Memory::holds(Word address, size_t bytes) const {
  auto found = allocations_.upper_bound(address);
  if (found == allocations_.begin()) return false;
  const auto [first, size] = *--found;
  return address - first <= size && bytes <= size - (address - first);
}

char* Memory::touch(Word address, size_t bytes) {
  if (!holds(address, bytes)) return nullptr;
  const auto [first, size] = *--allocations_.upper_bound(address);
  for (Word granule = address / kGranule * kGranule; granule < address + bytes; granule += kGranule) {
    Word& limit = limits_[(granule - start_) / kGranule];
    if (limit != 0) continue;
    limit = std::min(granule + kGranule, first + size);
    poison(reinterpret_cast<char*>(granule), limit - granule);
  }
  return reinterpret_cast<char*>(address);
}

void Memory::describe(State& state) const {
  state.arena = start_;
  state.arenaBytes = span_;
  state.limits = limits_;
}

void Memory::protect(int protection) const { mprotect(reinterpret_cast<void*>(start_), highest_ - start_, protection); }

Access::Access() {
  if (accesses++ > 0) return;
  if (protectionKey() >= 0)
    pkey_set(protectionKey(), 0);
  else
    for (const Memory* memory : memories()) memory->protect(PROT_READ | PROT_WRITE);
}

Access::~Access() {
  if (--accesses > 0) return;
  if (protectionKey() >= 0)
    pkey_set(protectionKey(), PKEY_DISABLE_ACCESS);
  else
    for (const Memory* memory : memories()) memory->protect(PROT_NONE);
}

}  // namespace emulator
