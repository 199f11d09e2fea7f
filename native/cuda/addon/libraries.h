// Opens NVIDIA's libraries, once for the whole process, and turns their failures into exceptions.
#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "declarations.h"

namespace sw::cuda {

#define SW_POINTER(name, suffix, ...) std::add_pointer_t<__VA_ARGS__> name;
struct Driver {
  SW_DRIVER_FUNCTIONS(SW_POINTER)
};
struct Nvrtc {
  SW_NVRTC_FUNCTIONS(SW_POINTER)
};
struct Cublas {
  SW_CUBLAS_FUNCTIONS(SW_POINTER)
};
struct Nccl {
  SW_NCCL_FUNCTIONS(SW_POINTER)
};
#undef SW_POINTER

// Each throws unless its library is open.
const Driver& driver();
const Nvrtc& nvrtc();
const Cublas& cublas();
const Nccl& nccl();

struct OpenLibrary {
  std::string path;
  int major = 0, minor = 0;
};

// Opens "driver", "nvrtc", "cublas" or "nccl" from the last of the files; those before it are what it needs. If the
// library is open already, as by another thread, that one stays.
OpenLibrary openLibrary(const std::string& name, const std::vector<std::string>& files);

// A library has refused. `status` is its own name for the reason.
struct Failure : std::runtime_error {
  std::string status;
  explicit Failure(const std::string& name, const std::string& detail = "")
      : std::runtime_error(detail.empty() ? name : name + ": " + detail), status(name) {}
};

void check(CUresult status);
void check(nvrtcResult status);
void check(cublasStatus_t status);
void check(ncclResult_t status);

inline void require(bool holds, const char* requirement) {
  if (!holds) throw std::invalid_argument(requirement);
}

}  // namespace sw::cuda
