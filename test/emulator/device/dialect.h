// CUDA C++ for the system's compiler. It has only what gives the same bits on every GPU: no exp, no pow.
#pragma once

#include "module.h"

// Only the kernels that are asked for are compiled. `__shared__` and `__launch_bounds__` are rewritten in the text.
#define __global__ inline
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

using size_t = unsigned long;
using ptrdiff_t = long;

#pragma GCC visibility push(hidden)
extern "C" {
extern emulator::State emulatorState;
int emulatorBarrier(emulator::Barrier kind, int predicate, int line);
emulator::Word emulatorWarp(emulator::WarpOp op, unsigned mask, emulator::Word value, unsigned operand, int width);
[[noreturn]] void emulatorFail(const char* what);
void* memcpy(void* to, const void* from, size_t bytes) noexcept;
void* memset(void* to, int byte, size_t bytes) noexcept;
}
#pragma GCC visibility pop
extern "C" int printf(const char* format, ...);

using uint3 = emulator::Index;
static constexpr const uint3& threadIdx = emulatorState.threadIdx;
static constexpr const uint3& blockIdx = emulatorState.blockIdx;
static constexpr const uint3& blockDim = emulatorState.blockDim;
static constexpr const uint3& gridDim = emulatorState.gridDim;
// On a GPU it is no constant expression either.
static const volatile int warpSize = 32;

#define EMULATOR_PAIR(name, T)         \
  struct alignas(2 * sizeof(T)) name { \
    T x, y;                            \
  };                                   \
  inline name make_##name(T x, T y) { return {x, y}; }
#define EMULATOR_QUAD(name, T)         \
  struct alignas(4 * sizeof(T)) name { \
    T x, y, z, w;                      \
  };                                   \
  inline name make_##name(T x, T y, T z, T w) { return {x, y, z, w}; }
EMULATOR_PAIR(int2, int)
EMULATOR_PAIR(uint2, unsigned)
EMULATOR_PAIR(float2, float)
EMULATOR_PAIR(double2, double)
EMULATOR_PAIR(ulonglong2, unsigned long long)
EMULATOR_QUAD(int4, int)
EMULATOR_QUAD(uint4, unsigned)
EMULATOR_QUAD(float4, float)

#define EMULATOR_BARRIER(name, kind)                                  \
  inline int name(int predicate, int line = __builtin_LINE()) {       \
    return emulatorBarrier(emulator::Barrier::kind, predicate, line); \
  }
EMULATOR_BARRIER(__syncthreads_count, kCount)
EMULATOR_BARRIER(__syncthreads_and, kAnd)
EMULATOR_BARRIER(__syncthreads_or, kOr)
inline void __syncthreads(int line = __builtin_LINE()) { emulatorBarrier(emulator::Barrier::kPlain, 0, line); }
inline void __syncwarp(unsigned mask = ~0u) { emulatorWarp(emulator::WarpOp::kSync, mask, 0, 0, 32); }
inline void __threadfence() { asm volatile("" ::: "memory"); }
inline void __threadfence_block() { __threadfence(); }
[[noreturn]] inline void __trap() { emulatorFail("it called __trap"); }

#define EMULATOR_VOTE(Result, name, op)                                     \
  inline Result name(unsigned mask, int predicate) {                        \
    return emulatorWarp(emulator::WarpOp::op, mask, predicate != 0, 0, 32); \
  }
EMULATOR_VOTE(unsigned, __ballot_sync, kBallot)
EMULATOR_VOTE(int, __any_sync, kAny)
EMULATOR_VOTE(int, __all_sync, kAll)

#define EMULATOR_SHUFFLE(T, Bits, name, op, Operand)                                                                \
  inline T name(unsigned mask, T value, Operand operand, int width = 32) {                                          \
    return __builtin_bit_cast(T, static_cast<Bits>(emulatorWarp(emulator::WarpOp::op, mask,                         \
                                                                __builtin_bit_cast(Bits, value), operand, width))); \
  }
#define EMULATOR_WARP(T, Bits)                                                                      \
  EMULATOR_SHUFFLE(T, Bits, __shfl_sync, kShuffle, int)                                             \
  EMULATOR_SHUFFLE(T, Bits, __shfl_up_sync, kShuffleUp, unsigned)                                   \
  EMULATOR_SHUFFLE(T, Bits, __shfl_down_sync, kShuffleDown, unsigned)                               \
  EMULATOR_SHUFFLE(T, Bits, __shfl_xor_sync, kShuffleXor, int)                                      \
  inline unsigned __match_any_sync(unsigned mask, T value) {                                        \
    return emulatorWarp(emulator::WarpOp::kMatchAny, mask, __builtin_bit_cast(Bits, value), 0, 32); \
  }
EMULATOR_WARP(int, unsigned)
EMULATOR_WARP(unsigned, unsigned)
EMULATOR_WARP(float, unsigned)
EMULATOR_WARP(long, unsigned long)
EMULATOR_WARP(unsigned long, unsigned long)
EMULATOR_WARP(long long, unsigned long)
EMULATOR_WARP(unsigned long long, unsigned long)
EMULATOR_WARP(double, unsigned long)

// One thread runs at a time, so a plain update is atomic.
#define EMULATOR_ATOMIC(name, T, result) \
  inline T name(T* address, T value) {   \
    const T old = *address;              \
    *address = result;                   \
    return old;                          \
  }
#define EMULATOR_CAS(T)                                \
  inline T atomicCAS(T* address, T compare, T value) { \
    const T old = *address;                            \
    *address = old == compare ? value : old;           \
    return old;                                        \
  }
#define EMULATOR_EXTREMES(T)                               \
  EMULATOR_ATOMIC(atomicMin, T, value < old ? value : old) \
  EMULATOR_ATOMIC(atomicMax, T, value > old ? value : old)
#define EMULATOR_INTEGER_ATOMICS(T)          \
  EMULATOR_ATOMIC(atomicAdd, T, old + value) \
  EMULATOR_ATOMIC(atomicOr, T, old | value)  \
  EMULATOR_ATOMIC(atomicAnd, T, old& value)  \
  EMULATOR_ATOMIC(atomicXor, T, old ^ value) \
  EMULATOR_ATOMIC(atomicExch, T, value)      \
  EMULATOR_EXTREMES(T)                       \
  EMULATOR_CAS(T)
EMULATOR_INTEGER_ATOMICS(int)
EMULATOR_INTEGER_ATOMICS(unsigned)
EMULATOR_INTEGER_ATOMICS(unsigned long long)
EMULATOR_EXTREMES(long long)
EMULATOR_CAS(unsigned short)
EMULATOR_ATOMIC(atomicExch, float, value)
EMULATOR_ATOMIC(atomicAdd, double, old + value)
namespace emulator {
// An atomic sum of floats in global memory flushes subnormals, whatever the options say.
inline float flushed(float x) { return __builtin_fabsf(x) < 0x1p-126f ? __builtin_copysignf(0, x) : x; }
}  // namespace emulator
EMULATOR_ATOMIC(atomicAdd, float, emulator::flushed(emulator::flushed(old) + emulator::flushed(value)))

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long>(a) * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

#define EMULATOR_MATH(name, doubles, floats, arguments) \
  extern "C" double name doubles noexcept;              \
  extern "C" float name##f floats noexcept;             \
  inline float name floats { return __builtin_##name##f arguments; }
#define EMULATOR_UNARY(name) EMULATOR_MATH(name, (double x), (float x), (x))
EMULATOR_UNARY(sqrt)
EMULATOR_UNARY(fabs)
EMULATOR_UNARY(floor)
EMULATOR_UNARY(ceil)
EMULATOR_UNARY(trunc)
EMULATOR_UNARY(rint)
EMULATOR_UNARY(nearbyint)
EMULATOR_MATH(copysign, (double x, double y), (float x, float y), (x, y))
EMULATOR_MATH(fmod, (double x, double y), (float x, float y), (x, y))
EMULATOR_MATH(fma, (double x, double y, double z), (float x, float y, float z), (x, y, z))
EMULATOR_MATH(frexp, (double x, int* e), (float x, int* e), (x, e))
EMULATOR_MATH(ldexp, (double x, int e), (float x, int e), (x, e))

namespace emulator {

inline void boundLaunch(unsigned threads, unsigned = 0, unsigned = 0) {
  if (blockDim.x * blockDim.y * blockDim.z > threads) emulatorFail("the block is larger than its __launch_bounds__");
}

// Reads a kernel's parameters, each at the next multiple of its alignment, and calls it.
template <auto kernel, Word offset, class... Rest>
struct Unpack {
  static constexpr Word kBytes = offset;
  template <class... Read>
  [[gnu::always_inline]] static void call(const Read&... read) {
    kernel(read...);
  }
};
template <auto kernel, Word offset, class First, class... Rest>
struct Unpack<kernel, offset, First, Rest...> {
  static constexpr Word kStart = (offset + alignof(First) - 1) / alignof(First) * alignof(First);
  using Next = Unpack<kernel, kStart + sizeof(First), Rest...>;
  static constexpr Word kBytes = Next::kBytes;
  template <class... Read>
  [[gnu::always_inline]] static void call(const Read&... read) {
    Next::call(read..., *reinterpret_cast<const First*>(emulatorState.parameters + kStart));
  }
};

template <auto kernel, class... Parameters>
constexpr Entry entry(void (*)(Parameters...), const char* expression) {
  using All = Unpack<kernel, 0, Parameters...>;
  static_assert(All::kBytes <= kMostParameterBytes, "a kernel's parameters must fit in 4096 bytes");
  return {[] { All::call(); }, All::kBytes, expression};
}

}  // namespace emulator
