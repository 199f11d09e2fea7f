// Guards the few calls of MPI that cannot be polled: starting, making a communicator, and finishing.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>

#include "waiting.h"

// Ends the process, and so the job, if it still exists after `timeout`. Before that, it says once what is being
// awaited.
class Watchdog {
 public:
  Watchdog(Seconds timeout, const char* awaited) : thread_([this, timeout, awaited] { watch(timeout, awaited); }) {}

  ~Watchdog() {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      released_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }

 private:
  // A longer wait would overflow the clock.
  static constexpr Seconds kNotice{10}, kLongest{1e9};

  void watch(Seconds timeout, const char* awaited) {
    std::unique_lock<std::mutex> lock(mutex_);
    const auto outlasts = [&](Seconds wait) {
      return !changed_.wait_for(lock, std::min(wait, kLongest), [&] { return released_; });
    };
    const Seconds notice = std::min(timeout, kNotice);
    if (!outlasts(notice)) return;
    if (notice < timeout) std::fprintf(stderr, "shardwise: process %d is still waiting for %s.\n", getpid(), awaited);
    if (!outlasts(timeout - notice)) return;
    std::fprintf(stderr,
                 "shardwise: process %d has waited %g s for %s, so the job ends. One has stalled or exited, or the "
                 "timeout is too short.\n",
                 getpid(), timeout.count(), awaited);
    _exit(1);
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool released_ = false;
  std::thread thread_;
};
