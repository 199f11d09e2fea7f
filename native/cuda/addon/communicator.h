// An NCCL communicator on a GPU's stream. It is non-blocking, so that the caller can give up on a peer.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "gpu.h"

namespace sw::cuda {

struct Message {
  int peer;
  CUdeviceptr address;
  size_t bytes;
};

class Communicator {
 public:
  using Seconds = std::chrono::duration<double>;

  Communicator(const Gpu& gpu, const ncclUniqueId& id, int rank, int size);
  Communicator(const Communicator&) = delete;
  // Aborts what is under way.
  ~Communicator();

  // Whether the start-up or the last exchange has done its work on the host. Only then is an exchange on the stream,
  // and only then may another begin. It throws NCCL's asynchronous error, if there is one.
  bool ready();
  void exchange(const std::vector<Message>& sends, const std::vector<Message>& receives);
  // Waits until the last exchange is on the stream. From then on, the process ends if it fails or stalls for `timeout`:
  // JavaScript may be inside any call that waits for the stream, and aborting would hand it bytes that never arrived.
  void watch(Seconds timeout);

 private:
  using Clock = std::chrono::steady_clock;
  struct Watched {
    CUevent done;
    Seconds timeout;
  };

  void abort() noexcept;
  // Sleeps for a while, and returns false once the communicator is closing.
  bool pause(std::unique_lock<std::mutex>& lock);
  bool hasEnded(CUevent done);
  void followProgress();
  void keepTime();
  [[noreturn]] void endProcess(const std::string& reason) const;

  const Gpu& gpu_;
  const int rank_, size_;
  ncclComm_t handle_ = nullptr;
  // NCCL takes one call at a time.
  std::mutex calling_;

  // Guards what follows.
  std::mutex mutex_;
  std::condition_variable closed_;
  bool closing_ = false;
  std::deque<Watched> pending_;
  // When the first of `pending_` became the first.
  Clock::time_point since_;
  // A call of the driver can block behind one that waits for the stream, so the thread with the clock makes none.
  std::thread follower_, timer_;
};

}  // namespace sw::cuda
