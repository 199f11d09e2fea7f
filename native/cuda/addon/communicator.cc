#include "communicator.h"

namespace sw::cuda {

Communicator::Communicator(const Gpu& gpu, const ncclUniqueId& id, int rank, int size) : gpu_(gpu), size_(size) {
  require(rank < size, "the rank must be below the size");
  ncclConfig_t config{};
  config.size = sizeof config;
  config.magic = kNcclMagic;
  config.version = kNcclConfigVersion;
  config.blocking = 0;
  config.cgaClusterSize = config.minCTAs = config.maxCTAs = kNcclUndefined;
  gpu.enter();
  check(nccl().ncclCommInitRankConfig(&handle_, size, id, rank, &config));
}

Communicator::~Communicator() { nccl().ncclCommAbort(handle_); }

bool Communicator::ready() const {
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

}  // namespace sw::cuda
