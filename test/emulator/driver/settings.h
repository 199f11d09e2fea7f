// The emulator's settings, which test/emulator/index.ts lists.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace emulator {

inline std::string settingText(const char* name) {
  const char* value = std::getenv((std::string("SHARDWISE_EMULATOR_") + name).c_str());
  return value ? value : "";
}

inline uint64_t setting(const char* name, uint64_t otherwise) {
  const std::string text = settingText(name);
  return text.empty() ? otherwise : static_cast<uint64_t>(std::strtod(text.c_str(), nullptr));
}

}  // namespace emulator
