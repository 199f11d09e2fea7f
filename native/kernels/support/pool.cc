#include "support/pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

namespace sw {
namespace {

thread_local int tThreads = 1;

// Several ranges per thread, so that a thread that starts late or loses its core holds up little.
constexpr int kRangesPerThread = 4;
// Long enough to bridge the JavaScript between two kernels, short enough not to starve a rank on the same core.
constexpr std::chrono::microseconds kSpin{200};

struct Job {
  FunctionRef<void(int64_t, int64_t)> body;
  int64_t count, ranges;
  int seats;
  std::atomic<int64_t> next{0};
  std::atomic<int> guests{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  void work() {
    const int64_t base = count / ranges, extra = count % ranges;
    for (int64_t i; (i = next.fetch_add(1)) < ranges;) {
      try {
        body(i * base + std::min(i, extra), (i + 1) * base + std::min(i + 1, extra));
      } catch (...) {
        if (!failed.exchange(true)) error = std::current_exception();
      }
    }
  }
};

class Pool {
 public:
  // False if another thread of the process is using the pool.
  bool tryRun(Job& job) {
    const std::unique_lock<std::mutex> turn(turn_, std::try_to_lock);
    if (!turn) return false;
    grow(job.seats);
    offer(&job);
    wake_.notify_all();
    job.work();
    offer(nullptr);
    while (job.guests.load() != 0) std::this_thread::yield();
    return true;
  }

 private:
  void grow(int workers) {
    try {
      for (; workers_ < workers; ++workers_) std::thread([this, index = workers_] { serve(index); }).detach();
    } catch (const std::system_error&) {
      // The system allows no more threads; the ones that exist do the work.
    }
  }

  void offer(Job* job) {
    const std::lock_guard<std::mutex> lock(mutex_);
    job_ = job;
    if (job) ++epoch_;
  }

  void serve(int index) {
    for (uint64_t seen = 0;;) {
      const auto deadline = std::chrono::steady_clock::now() + kSpin;
      while (epoch_.load() == seen && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
      std::unique_lock<std::mutex> lock(mutex_);
      wake_.wait(lock, [&] { return epoch_.load() != seen; });
      seen = epoch_.load();
      Job* job = job_;
      if (!job || index >= job->seats) continue;
      ++job->guests;
      lock.unlock();
      job->work();
      --job->guests;
    }
  }

  std::mutex turn_, mutex_;
  std::condition_variable wake_;
  std::atomic<uint64_t> epoch_{0};
  Job* job_ = nullptr;
  int workers_ = 0;
};

}  // namespace

int threadCount() { return tThreads; }
void setThreadCount(int threads) { tThreads = std::max(threads, 1); }

void parallelFor(int64_t count, int64_t grain, FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  const int threads = tThreads;
  if (threads == 1 || count / 2 < std::max<int64_t>(grain, 1)) return body(0, count);

  // Never destroyed: its threads are still waiting on it when the process exits.
  static Pool* const pool = new Pool;
  const int64_t ranges = std::min<int64_t>(count / std::max<int64_t>(grain, 1), threads * kRangesPerThread);
  Job job{body, count, ranges, static_cast<int>(std::min<int64_t>(threads, ranges)) - 1};
  tThreads = 1;
  if (!pool->tryRun(job)) job.work();
  tThreads = threads;
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace sw
