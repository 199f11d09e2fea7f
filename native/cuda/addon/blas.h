// Batched matrix products by cuBLAS, on a GPU's stream.
#pragma once

#include "gpu.h"

namespace sw::cuda {

// Column-major. `leading` and `stride` count elements.
struct BlasMatrix {
  CUdeviceptr address;
  int leading;
  long long stride;
};

struct BlasProduct {
  bool transposeA, transposeB;
  int m, n, k, batch;
  BlasMatrix a, b, c;
  cudaDataType input, output;
  int beta;
};

class Blas {
 public:
  explicit Blas(const Gpu& gpu);
  Blas(const Blas&) = delete;
  ~Blas();
  void multiply(const BlasProduct& product);

 private:
  const Gpu& gpu_;
  cublasHandle_t handle_ = nullptr;
};

}  // namespace sw::cuda
