// Stacks that take turns on one thread. A switch saves only what a call must preserve, and makes no system call.
#pragma once

#include "../device/module.h"

namespace emulator {

struct Fiber {
  // The lowest address of its kStackBytes.
  Word stack = 0;
  void* saved = nullptr;

  // Makes the next switch to it call `body`, which must not return.
  void reset(void (*body)());
};

extern "C" void emulatorSwitch(void** save, void* resume);

inline void switchFiber(Fiber& from, const Fiber& to) { emulatorSwitch(&from.saved, to.saved); }

}  // namespace emulator
