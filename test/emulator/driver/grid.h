// Runs a launch: one block at a time and one thread at a time, both in an order that varies.
#pragma once

#include <string>

#include "memory.h"
#include "status.h"

namespace emulator {

struct Launch {
  const Layout* layout;
  const Entry* entry;
  Index grid, block;
  size_t dynamicBytes;
  std::string parameters;
};

// A fault is also described on stderr.
Status runGrid(const Launch& launch, Memory& memory);

}  // namespace emulator
