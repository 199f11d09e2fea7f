#include "communicator.h"

#include <unistd.h>

#include <cstdio>
#include <future>
#include <sstream>

namespace sw::cuda {
namespace {

constexpr std::chrono::milliseconds kPause{50};
constexpr std::chrono::seconds kLongestAbort{10};

std::string stalled(Communicator::Seconds timeout) {
  std::ostringstream text;
  text << "it has not ended after " << timeout.count()
       << " s. Look for a stalled rank or network, or raise the timeout option or SHARDWISE_TIMEOUT";
  return text.str();
}

}  // namespace

Communicator::Communicator(const Gpu& gpu, const ncclUniqueId& id, int rank, int size)
    : gpu_(gpu), rank_(rank), size_(size) {
  require(rank < size, "the rank must be below the size");
  ncclConfig_t config{};
  config.size = sizeof config;
  config.magic = kNcclMagic;
  config.version = kNcclConfigVersion;
  config.blocking = 0;
  config.cgaClusterSize = config.minCTAs = config.maxCTAs = kNcclUndefined;
  gpu.enter();
  try {
    check(nccl().ncclCommInitRankConfig(&handle_, size, id, rank, &config));
  } catch (...) {
    if (handle_) abort();
    throw;
  }
}

Communicator::~Communicator() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  closed_.notify_all();
  for (std::thread* thread : {&follower_, &timer_})
    if (thread->joinable()) thread->join();
  abort();
  for (const Watched& each : pending_) driver().cuEventDestroy(each.done);
}

// Aborting waits for NCCL's own threads, one of which may be what hangs. It is then left behind.
void Communicator::abort() noexcept {
  std::packaged_task<void()> task([handle = handle_] { nccl().ncclCommAbort(handle); });
  const std::future<void> ended = task.get_future();
  std::thread(std::move(task)).detach();
  ended.wait_for(kLongestAbort);
}

bool Communicator::ready() {
  const std::lock_guard lock(calling_);
  ncclResult_t state = ncclSuccess;
  check(nccl().ncclCommGetAsyncError(handle_, &state));
  check(state);
  return state == ncclSuccess;
}

void Communicator::exchange(const std::vector<Message>& sends, const std::vector<Message>& receives) {
  for (const auto* messages : {&sends, &receives}) {
    for (const Message& message : *messages) {
      require(message.peer < size_, "a peer is outside the communicator");
      gpu_.requireOwned(message.address, message.bytes);
    }
  }
  require(ready(), "the communicator is still busy");
  const Nccl& api = nccl();
  gpu_.enter();
  const std::lock_guard lock(calling_);
  check(api.ncclGroupStart());
  // The group must be closed even after a failure.
  ncclResult_t failure = ncclSuccess;
  const auto post = [&](auto call, const std::vector<Message>& messages) {
    for (const auto& [peer, address, bytes] : messages) {
      if (bytes == 0 || failure != ncclSuccess) continue;
      const ncclResult_t status =
          call(reinterpret_cast<void*>(address), bytes, ncclUint8, peer, handle_, gpu_.stream());
      if (status != ncclInProgress) failure = status;
    }
  };
  post(api.ncclSend, sends);
  post(api.ncclRecv, receives);
  const ncclResult_t closed = api.ncclGroupEnd();
  check(failure);
  check(closed);
}

void Communicator::watch(Seconds timeout) {
  for (const auto start = Clock::now(); !ready(); std::this_thread::yield())
    if (Clock::now() - start > timeout) throw std::runtime_error(stalled(timeout));
  const Driver& api = gpu_.enter();
  CUevent done = nullptr;
  check(api.cuEventCreate(&done, CU_EVENT_DISABLE_TIMING));
  const CUresult recorded = api.cuEventRecord(done, gpu_.stream());
  if (recorded != CUDA_SUCCESS) api.cuEventDestroy(done);
  check(recorded);

  const std::lock_guard lock(mutex_);
  if (pending_.empty()) since_ = Clock::now();
  pending_.push_back({done, timeout});
  if (!follower_.joinable()) follower_ = std::thread([this] { followProgress(); });
  if (!timer_.joinable()) timer_ = std::thread([this] { keepTime(); });
}

bool Communicator::pause(std::unique_lock<std::mutex>& lock) {
  return !closed_.wait_for(lock, kPause, [this] { return closing_; });
}

// A fault of a kernel ends an exchange too, and is left for JavaScript's next call to report.
bool Communicator::hasEnded(CUevent done) {
  try {
    if (gpu_.enter().cuEventQuery(done) != CUDA_ERROR_NOT_READY) return true;
    ready();
  } catch (const Failure& failure) {
    // A peer may have closed its end just after the exchange.
    if (driver().cuEventQuery(done) == CUDA_ERROR_NOT_READY) endProcess(failure.what());
    return true;
  }
  return false;
}

void Communicator::followProgress() {
  for (std::unique_lock lock(mutex_); pause(lock);) {
    while (!pending_.empty()) {
      const CUevent done = pending_.front().done;
      lock.unlock();
      const bool ended = hasEnded(done);
      if (ended) driver().cuEventDestroy(done);
      lock.lock();
      if (!ended) break;
      pending_.pop_front();
      since_ = Clock::now();
    }
  }
}

void Communicator::keepTime() {
  for (std::unique_lock lock(mutex_); pause(lock);) {
    if (!pending_.empty() && Clock::now() - since_ > pending_.front().timeout)
      endProcess(stalled(pending_.front().timeout));
  }
}

// The launcher then ends the job.
void Communicator::endProcess(const std::string& reason) const {
  std::fprintf(stderr, "shardwise: an exchange by NCCL failed on rank %d, so the job ends: %s.\n", rank_,
               reason.c_str());
  _exit(1);
}

}  // namespace sw::cuda
