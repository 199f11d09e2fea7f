// Linked into every kernel. The compiler's instrumentation calls it for each access, and it allows only the thread's
// own stack, the block's shared memory, the parameters, constants, and the inside of an allocation.
#include "module.h"

using namespace emulator;

// The linker keeps this order, and puts the kernel's own variables, which are its static shared memory, after it.
asm(R"(
  .pushsection .bss
  .balign 1024
  .globl emulatorDynamicShared, emulatorState, emulatorStaticShared
  .hidden emulatorDynamicShared, emulatorState, emulatorStaticShared
emulatorDynamicShared: .zero 256 * 1024
emulatorState: .zero 5 * 1024
emulatorStaticShared:
  .popsection
)");
static_assert(sizeof(State) == 5 * 1024 && kMostSharedBytes < 256 * 1024);

#pragma GCC visibility push(hidden)
extern "C" {
extern State emulatorState;
extern char emulatorDynamicShared[], emulatorStaticShared[], _end[], __ehdr_start[], _edata[];
}

namespace {

inline bool inside(Word address, Word bytes, const char* start, Word size) {
  const Word offset = address - reinterpret_cast<Word>(start);
  return offset < size && bytes <= size - offset;
}

template <bool kWrites>
inline void check(Word address, Word bytes) {
  const State& state = emulatorState;
  if (address - state.stack < kStackBytes) return;
  if (address - state.arena < state.arenaBytes) {
    if (address + bytes > state.limits[(address - state.arena) >> kGranuleBits]) state.services.touch(address, bytes);
    return;
  }
  if (inside(address, bytes, emulatorStaticShared, _end - emulatorStaticShared)) return;
  if (inside(address, bytes, emulatorDynamicShared, state.dynamicBytes)) return;
  if (!kWrites) {
    if (inside(address, bytes, state.parameters, state.parameterBytes)) return;
    if (inside(address, bytes, __ehdr_start, _edata - __ehdr_start)) return;
    if (inside(address, bytes, reinterpret_cast<const char*>(&state), 4 * sizeof(Index))) return;
  }
  state.services.fault(
      Fault::kIllegalAddress,
      kWrites ? "it wrote outside device and shared memory" : "it read outside device and shared memory", address);
}

using Chunk [[gnu::aligned(1)]] = Word;

}  // namespace

extern "C" {

[[gnu::visibility("default")]] extern const Layout emulatorLayout = {&emulatorState, emulatorDynamicShared,
                                                                     emulatorStaticShared, _end};

#define EMULATOR_ACCESS(bytes)                                                      \
  void __asan_load##bytes##_noabort(Word address) { check<false>(address, bytes); } \
  void __asan_store##bytes##_noabort(Word address) { check<true>(address, bytes); }
EMULATOR_ACCESS(1)
EMULATOR_ACCESS(2)
EMULATOR_ACCESS(4)
EMULATOR_ACCESS(8)
EMULATOR_ACCESS(16)
void __asan_loadN_noabort(Word address, Word bytes) { check<false>(address, bytes); }
void __asan_storeN_noabort(Word address, Word bytes) { check<true>(address, bytes); }
void __asan_handle_no_return() {}

void __ubsan_handle_type_mismatch_v1_abort(void*, Word address) {
  emulatorState.services.fault(Fault::kMisaligned, "it made a misaligned access", address);
}

void emulatorFail(const char* what) { emulatorState.services.fault(Fault::kLaunchFailed, what, 0); }

// A GPU would go on with an unspecified value, and the host would end the process.
void __ubsan_handle_divrem_overflow_abort() { emulatorFail("it divided an integer by zero"); }

int emulatorBarrier(Barrier kind, int predicate, int line) {
  return emulatorState.services.barrier(kind, predicate, line);
}

Word emulatorWarp(WarpOp op, unsigned mask, Word value, unsigned operand, int width) {
  return emulatorState.services.warp(op, mask, value, operand, width);
}

void* memcpy(void* to, const void* from, Word bytes) {
  if (bytes == 0) return to;
  check<false>(reinterpret_cast<Word>(from), bytes);
  check<true>(reinterpret_cast<Word>(to), bytes);
  char* target = static_cast<char*>(to);
  const char* source = static_cast<const char*>(from);
  Word i = 0;
  for (; i + 8 <= bytes; i += 8) *reinterpret_cast<Chunk*>(target + i) = *reinterpret_cast<const Chunk*>(source + i);
  for (; i < bytes; ++i) target[i] = source[i];
  return to;
}

void* memset(void* to, int byte, Word bytes) {
  if (bytes > 0) check<true>(reinterpret_cast<Word>(to), bytes);
  for (Word i = 0; i < bytes; ++i) static_cast<char*>(to)[i] = static_cast<char>(byte);
  return to;
}
}
#pragma GCC visibility pop
