// A collective waits for other ranks by polling here, so that none can last for ever and none keeps a core from a rank
// that needs it.
#pragma once

#include <chrono>
#include <thread>
#include <vector>

using Seconds = std::chrono::duration<double>;

// Thrown when a wait has lasted too long, with the ranks that are known not to have come.
struct Stall {
  std::vector<int> absent;
};

// Calls done(waited) until it is true. Returns false if `timeout` passes first.
template <class Done>
bool pollUntil(Seconds timeout, Done done) {
  // A partner that is running answers within this time. MPICH never yields, even with more ranks than cores.
  constexpr Seconds kSpin{20e-6};
  if (done(Seconds{0})) return true;
  const auto start = std::chrono::steady_clock::now();
  for (Seconds waited{0}; !done(waited); waited = std::chrono::steady_clock::now() - start) {
    if (waited > timeout) return false;
    if (waited > kSpin) std::this_thread::yield();
  }
  return true;
}
