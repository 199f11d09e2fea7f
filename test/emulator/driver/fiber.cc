#include "fiber.h"

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>

namespace emulator {

#if defined(__x86_64__)
// Six registers, the address to return to, and a gap that aligns the stack as a call would.
constexpr int kFrameWords = 8, kReturnWord = 6;
asm(R"(
  .pushsection .text
  .globl emulatorSwitch
  .hidden emulatorSwitch
emulatorSwitch:
  .irp r, rbp, rbx, r12, r13, r14, r15
  push %\r
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp r, r15, r14, r13, r12, rbx, rbp
  pop %\r
  .endr
  ret
  .popsection
)");
#elif defined(__aarch64__)
constexpr int kFrameWords = 20, kReturnWord = 11;
asm(R"(
  .pushsection .text
  .globl emulatorSwitch
  .hidden emulatorSwitch
  .macro emulatorPairs op
  \op x19, x20, [sp, 0]
  \op x21, x22, [sp, 16]
  \op x23, x24, [sp, 32]
  \op x25, x26, [sp, 48]
  \op x27, x28, [sp, 64]
  \op x29, x30, [sp, 80]
  \op d8, d9, [sp, 96]
  \op d10, d11, [sp, 112]
  \op d12, d13, [sp, 128]
  \op d14, d15, [sp, 144]
  .endm
  .balign 4
emulatorSwitch:
  sub sp, sp, 160
  emulatorPairs stp
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  emulatorPairs ldp
  add sp, sp, 160
  ret
  .popsection
)");
#else
#error "The emulator runs on x86-64 and AArch64."
#endif

void Fiber::reset(void (*body)()) {
  constexpr Word kGuard = 64 << 10;
  if (stack == 0) {
    void* start = mmap(nullptr, kGuard + kStackBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (start == MAP_FAILED) {
      std::perror("emulator: no memory for a thread's stack");
      std::abort();
    }
    mprotect(start, kGuard, PROT_NONE);
    stack = reinterpret_cast<Word>(start) + kGuard;
  }
  // The tops are staggered, or all would compete for the same lines of the cache.
  const Word top = stack + kStackBytes - stack / kGuard % 251 * 256;
  Word* frame = reinterpret_cast<Word*>(top) - kFrameWords;
  for (int i = 0; i < kFrameWords; ++i) frame[i] = 0;
  frame[kReturnWord] = reinterpret_cast<Word>(body);
  saved = frame;
}

}  // namespace emulator
