#include "blas.h"

namespace sw::cuda {
namespace {

void requireInside(const Gpu& gpu, const BlasMatrix& matrix, int rows, int columns, int batch, cudaDataType type) {
  const size_t width = type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2;
  require(matrix.leading >= rows && matrix.leading > 0, "a leading dimension must be at least 1 and the row count");
  if (rows == 0 || columns == 0) return;
  require(matrix.address % width == 0, "a matrix must be aligned to its elements");
  const double count = 1.0 * matrix.stride * (batch - 1) + 1.0 * matrix.leading * (columns - 1) + rows;
  require(count < 0x1p53, "a matrix must have fewer than 2^53 elements");
  gpu.requireOwned(matrix.address, static_cast<size_t>(count) * width);
}

}  // namespace

Blas::Blas(const Gpu& gpu) : gpu_(gpu) {
  const Cublas& api = cublas();
  gpu.enter();
  check(api.cublasCreate(&handle_));
  cublasStatus_t status = api.cublasSetStream(handle_, gpu.stream());
  // This mode leaves TF32 off, and keeps the partial sums of 16-bit products in float32.
  if (status == CUBLAS_STATUS_SUCCESS)
    status = api.cublasSetMathMode(handle_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  if (status != CUBLAS_STATUS_SUCCESS) api.cublasDestroy(handle_);
  check(status);
}

Blas::~Blas() {
  try {
    gpu_.enter();
    cublas().cublasDestroy(handle_);
  } catch (const Failure&) {
    // The context is lost, and the handle's memory with it.
  }
}

void Blas::multiply(const BlasProduct& p) {
  if (p.m == 0 || p.n == 0 || p.batch == 0) return;
  requireInside(gpu_, p.a, p.transposeA ? p.k : p.m, p.transposeA ? p.m : p.k, p.batch, p.input);
  requireInside(gpu_, p.b, p.transposeB ? p.n : p.k, p.transposeB ? p.k : p.n, p.batch, p.input);
  requireInside(gpu_, p.c, p.m, p.n, p.batch, p.output);
  const bool wide = p.input == CUDA_R_64F;
  static constexpr double kDoubles[] = {0, 1};
  static constexpr float kFloats[] = {0, 1};
  const auto scalar = [wide](int value) { return wide ? static_cast<const void*>(kDoubles + value) : kFloats + value; };
  const auto start = [](const BlasMatrix& matrix) { return reinterpret_cast<void*>(matrix.address); };
  gpu_.enter();
  check(cublas().cublasGemmStridedBatchedEx(
      handle_, p.transposeA ? CUBLAS_OP_T : CUBLAS_OP_N, p.transposeB ? CUBLAS_OP_T : CUBLAS_OP_N, p.m, p.n, p.k,
      scalar(1), start(p.a), p.input, p.a.leading, p.a.stride, start(p.b), p.input, p.b.leading, p.b.stride,
      scalar(p.beta), start(p.c), p.output, p.c.leading, p.c.stride, p.batch,
      wide ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

}  // namespace sw::cuda
