// The widest vectors of the instruction set, for the loops that are not left to the compiler.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>

namespace sw {

#ifdef __AVX512F__
constexpr int kVectorBytes = 64;
#define SW_WIDEST(name) _mm512_##name
#else
constexpr int kVectorBytes = 32;
#define SW_WIDEST(name) _mm256_##name
#endif

using Floats = decltype(SW_WIDEST(setzero_ps)());
using Doubles = decltype(SW_WIDEST(setzero_pd)());

inline Floats load(const float* from) { return SW_WIDEST(loadu_ps)(from); }
inline Doubles load(const double* from) { return SW_WIDEST(loadu_pd)(from); }
inline Floats spread(const float* from) { return SW_WIDEST(set1_ps)(*from); }
inline Doubles spread(const double* from) { return SW_WIDEST(set1_pd)(*from); }
inline Floats fuse(Floats a, Floats b, Floats sum) { return SW_WIDEST(fmadd_ps)(a, b, sum); }
inline Doubles fuse(Doubles a, Doubles b, Doubles sum) { return SW_WIDEST(fmadd_pd)(a, b, sum); }
inline void store(float* to, Floats value) { SW_WIDEST(storeu_ps)(to, value); }
inline void store(double* to, Doubles value) { SW_WIDEST(storeu_pd)(to, value); }

}  // namespace sw
#else
namespace sw {
constexpr int kVectorBytes = 16;
}
#endif
