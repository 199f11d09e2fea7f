// Compiles one kernel with NVRTC, which needs no driver.
#pragma once

#include <string>
#include <vector>

namespace sw::cuda {

struct Compilation {
  // The first file is the program, and the others are its headers.
  std::vector<std::string> names, texts;
  std::string expression;
  std::vector<std::string> options;
};

struct Compiled {
  // A cubin, or PTX if the options name a virtual architecture.
  std::string image;
  std::string symbol;
};

// A Failure has NVRTC's log in its message.
Compiled compile(const Compilation& compilation);

std::vector<int> supportedArchitectures();

}  // namespace sw::cuda
