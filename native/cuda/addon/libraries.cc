#include "libraries.h"

#include <dlfcn.h>

#include <atomic>
#include <mutex>

namespace sw::cuda {
namespace {

// Finds the symbols of one file, and notes where the loader has found it.
struct Binder {
  void* handle;
  OpenLibrary found;

  template <class Pointer>
  void bind(Pointer& pointer, const char* symbol) {
    void* address = dlsym(handle, symbol);
    if (!address) throw std::runtime_error(std::string("it has no function ") + symbol + ", so it is too old");
    pointer = reinterpret_cast<Pointer>(address);
    Dl_info place;
    if (found.path.empty() && dladdr(address, &place)) found.path = place.dli_fname;
  }
};

#define SW_BIND(name, suffix, ...) binder.bind(table.name, #name #suffix);

void fill(Driver& table, Binder& binder) {
  SW_DRIVER_FUNCTIONS(SW_BIND)
  int version = 0;
  table.cuDriverGetVersion(&version);
  binder.found.major = version / 1000;
  binder.found.minor = version % 1000 / 10;
}

void fill(Nvrtc& table, Binder& binder) {
  SW_NVRTC_FUNCTIONS(SW_BIND)
  table.nvrtcVersion(&binder.found.major, &binder.found.minor);
}

void fill(Cublas& table, Binder& binder) {
  SW_CUBLAS_FUNCTIONS(SW_BIND)
  table.cublasGetProperty(MAJOR_VERSION, &binder.found.major);
  table.cublasGetProperty(MINOR_VERSION, &binder.found.minor);
}

void fill(Nccl& table, Binder& binder) {
  SW_NCCL_FUNCTIONS(SW_BIND)
  int version = 0;
  table.ncclGetVersion(&version);
  if (version < static_cast<int>(kNcclConfigVersion)) throw std::runtime_error("it is older than NCCL 2.17");
  binder.found.major = version / 10000;
  binder.found.minor = version % 10000 / 100;
}

// Closes the files of an attempt that failed, whose names would otherwise stand for those of the next one.
struct Attempt {
  std::vector<void*> handles;
  ~Attempt() {
    for (auto handle = handles.rbegin(); handle != handles.rend(); ++handle) dlclose(*handle);
  }
};

template <class Table>
class Slot {
 public:
  const Table& table() const {
    const Loaded* loaded = loaded_.load(std::memory_order_acquire);
    require(loaded, "the library is not open");
    return loaded->table;
  }

  OpenLibrary open(const std::vector<std::string>& files) {
    const std::lock_guard lock(mutex_);
    if (!loaded_) {
      Attempt attempt;
      for (const std::string& file : files) {
        void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
        if (!handle) throw std::runtime_error(dlerror());
        attempt.handles.push_back(handle);
      }
      Binder binder{attempt.handles.back(), {}};
      Table table;
      fill(table, binder);
      attempt.handles.clear();
      // Never freed: a worker may still use it while the process exits.
      loaded_ = new Loaded{table, binder.found};
    }
    return loaded_.load()->found;
  }

 private:
  struct Loaded {
    Table table;
    OpenLibrary found;
  };
  std::mutex mutex_;
  std::atomic<const Loaded*> loaded_{nullptr};
};

Slot<Driver> driverSlot;
Slot<Nvrtc> nvrtcSlot;
Slot<Cublas> cublasSlot;
Slot<Nccl> ncclSlot;

}  // namespace

const Driver& driver() { return driverSlot.table(); }
const Nvrtc& nvrtc() { return nvrtcSlot.table(); }
const Cublas& cublas() { return cublasSlot.table(); }
const Nccl& nccl() { return ncclSlot.table(); }

OpenLibrary openLibrary(const std::string& name, const std::vector<std::string>& files) {
  require(!files.empty(), "a library needs a file");
  if (name == "driver") return driverSlot.open(files);
  if (name == "nvrtc") return nvrtcSlot.open(files);
  if (name == "cublas") return cublasSlot.open(files);
  require(name == "nccl", "the library must be driver, nvrtc, cublas or nccl");
  return ncclSlot.open(files);
}

void check(CUresult status) {
  if (status == CUDA_SUCCESS) return;
  const char* name = nullptr;
  driver().cuGetErrorName(status, &name);
  throw Failure(name ? name : "CUDA error " + std::to_string(status));
}

void check(nvrtcResult status) {
  if (status != NVRTC_SUCCESS) throw Failure(nvrtc().nvrtcGetErrorString(status));
}

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw Failure(cublas().cublasGetStatusName(status));
}

void check(ncclResult_t status) {
  if (status == ncclSuccess || status == ncclInProgress) return;
  const char* detail = nccl().ncclGetLastError(nullptr);
  throw Failure(nccl().ncclGetErrorString(status), detail ? detail : "");
}

}  // namespace sw::cuda
