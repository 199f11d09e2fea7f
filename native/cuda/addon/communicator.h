// An NCCL communicator on a GPU's stream. It is non-blocking, so that the caller can give up on a peer.
#pragma once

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
  Communicator(const Gpu& gpu, const ncclUniqueId& id, int rank, int size);
  Communicator(const Communicator&) = delete;
  // Aborts what is under way.
  ~Communicator();

  // Whether the start-up or the last exchange has done its work on the host. Only then is an exchange on the stream,
  // and only then may another begin. It throws NCCL's asynchronous error, if there is one.
  bool ready() const;
  void exchange(const std::vector<Message>& sends, const std::vector<Message>& receives);

 private:
  const Gpu& gpu_;
  const int size_;
  ncclComm_t handle_ = nullptr;
};

}  // namespace sw::cuda
