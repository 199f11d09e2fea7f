// Elementary functions of float and double. They have no branch and no table, so that loops over them vectorise, and
// use only IEEE operations, so that scalar code, vector code, every instruction set and CUDA give the same bits. Each
// is right for NaN, the infinities, both zeros and subnormals, and within two ulps unless it says otherwise.
#pragma once

#include "shared/standard.h"

namespace sw::math {
namespace detail {

template <class T>
struct Format;

template <>
struct Format<float> {
  using Bits = uint32_t;
  static constexpr int kFractionBits = 23, kBias = 127;
  // Beyond these, exp is 0 or infinite and erfc is 0.
  static constexpr float kExpLeast = -104, kExpMost = 89, kErfcMost = 10.2f;
  // Sums of floats, each the rounding error of those before it.
  static constexpr float kLn2 = 0x1.62e43p-1f, kLn2Rest = -0x1.05c61p-29f;
  static constexpr float kHalfPi = 0x1.921fb6p+0f, kHalfPiRest = -0x1.777a5cp-25f, kHalfPiLast = -0x1.ee59dap-50f;
};

template <>
struct Format<double> {
  using Bits = uint64_t;
  static constexpr int kFractionBits = 52, kBias = 1023;
  static constexpr double kExpLeast = -746, kExpMost = 710, kErfcMost = 27.5;
  static constexpr double kLn2 = 0x1.62e42fefa39efp-1, kLn2Rest = 0x1.abc9e3b39803fp-56;
  static constexpr double kHalfPi = 0x1.921fb54442d18p+0, kHalfPiRest = 0x1.1a62633145c07p-54,
                          kHalfPiLast = -0x1.f1976b7ed9p-110;
};

template <class T>
using Bits = typename Format<T>::Bits;
template <class T>
constexpr bool kIsSingle = std::is_same_v<T, float>;
template <class T>
constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();
template <class T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();
// From here on, floats are whole numbers one apart.
template <class T>
constexpr T kWhole = T(Bits<T>{1} << Format<T>::kFractionBits);

// first + x * (second + x * ...). The coefficients below interpolate their functions at Chebyshev nodes.
template <class T, class... Rest>
SW_INLINE T polynomial([[maybe_unused]] T x, T first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return first;
  } else {
    return std::fma(polynomial(x, rest...), x, first);
  }
}

// (exp(r) - 1 - r) / r^2, for |r| <= ln(2) / 2.
template <class T>
SW_INLINE T expSeries(T r) {
  if constexpr (kIsSingle<T>) {
    return polynomial(r, 5.000000000e-01f, 1.666666716e-01f, 4.166646674e-02f, 8.333310485e-03f, 1.393364742e-03f,
                      1.989098819e-04f);
  } else {
    return polynomial(r, 0.5, 0.1666666666666667, 0.04166666666666667, 0.008333333333326136, 0.001388888888888375,
                      0.00019841269874815834, 2.480158732554432e-05, 2.7557255406285044e-06, 2.7557273647451087e-07,
                      2.5105214474751413e-08, 2.0914685161418067e-09);
  }
}

// (2 atanh(s) - 2 s) / s^3, for z = s^2 <= 0.0295.
template <class T>
SW_INLINE T logSeries(T z) {
  if constexpr (kIsSingle<T>) {
    return polynomial(z, 6.666668653e-01f, 3.998877704e-01f, 2.958004475e-01f);
  } else {
    return polynomial(z, 0.666666666666667, 0.3999999999989945, 0.28571428626001427, 0.22222211130560726,
                      0.18182889433757515, 0.15331711346672997, 0.14616576421644387);
  }
}

// erf(x) / x - 1, for z = x^2 <= 1.
template <class T>
SW_INLINE T erfSeries(T z) {
  if constexpr (kIsSingle<T>) {
    return polynomial(z, 1.283791661e-01f, -3.761262596e-01f, 1.128359437e-01f, -2.685421146e-02f, 5.189087242e-03f,
                      -8.016864303e-04f, 7.875874871e-05f);
  } else {
    return polynomial(z, 0.12837916709551256, -0.37612638903183543, 0.11283791670945006, -0.02686617064323777,
                      0.0052239776071164225, -0.0008548325975389692, 0.00012055294904839707, -1.492473690741966e-05,
                      1.6447424703317362e-06, -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10);
  }
}

// erfc(x) exp(x^2) (x + 3), for q = (x - 3) / (x + 3) and x from 0 to kErfcMost.
template <class T>
SW_INLINE T erfcSeries(T q) {
  if constexpr (kIsSingle<T>) {
    return polynomial(q, 1.074006915e+00f, -8.833944798e-01f, 5.902284384e-01f, -3.104666173e-01f, 1.195272207e-01f,
                      -2.683667652e-02f, -1.216964447e-03f, 3.078083508e-03f, -4.990712623e-04f, -3.338245151e-04f);
  } else {
    return polynomial(q, 1.0740069070883398, -0.8833944531698823, 0.5902283571040831, -0.3104672619006979,
                      0.11952776128822296, -0.026827234620560303, -0.0012124166450899108, 0.00303406194586419,
                      -0.0005483095187659175, -0.0002767774064044229, 0.00010756053261749611, 3.0396012123801005e-05,
                      -1.746740098281298e-05, -4.742481475850924e-06, 2.7590369870948086e-06, 9.85208502070279e-07,
                      -4.006618189420616e-07, -2.1590408605413273e-07, 4.2208982479564325e-08, 3.705023927592719e-08,
                      -1.2381049793803848e-09, -2.9391522307354264e-09);
  }
}

// Returns r such that x = n ln(2) + r with n whole, and leaves n + offset in the low bits of `word`.
template <class T>
SW_INLINE T reduceByLn2(T x, int offset, Bits<T>& word) {
  const T shifter = T(1.5) * kWhole<T> + T(offset), shifted = std::fma(x, T(1.4426950408889634), shifter);
  const T n = shifted - shifter;
  word = bitCast<Bits<T>>(shifted);
  return std::fma(n, -Format<T>::kLn2Rest, std::fma(n, -Format<T>::kLn2, x));
}

// The power of two whose biased exponent is in the low bits of `word`.
template <class T>
SW_INLINE T powerOfTwo(Bits<T> word) {
  return bitCast<T>(static_cast<Bits<T>>(word << Format<T>::kFractionBits));
}

// x 2^n, for n plus twice the bias in the low bits of `word`. In two factors, since 2^n itself may be out of range
// where the result is not.
template <class T>
SW_INLINE T scaled(T x, Bits<T> word) {
  return x * powerOfTwo<T>(word >> 1) * powerOfTwo<T>(word - (word >> 1));
}

// For a positive finite x = 2^exponent m, with m between sqrt(1/2) and sqrt(2): sets `exponent` and returns m - 1.
template <class T>
SW_INLINE T split(T x, T& exponent, bool mayBeSubnormal = true) {
  using F = Format<T>;
  const bool subnormal = mayBeSubnormal && x < std::numeric_limits<T>::min();
  const Bits<T> root = bitCast<Bits<T>>(T(0.7071067811865476));
  const Bits<T> word = bitCast<Bits<T>>(subnormal ? x * kWhole<T> : x) + (bitCast<Bits<T>>(T(1)) - root);
  exponent = bitCast<T>((word >> F::kFractionBits) | bitCast<Bits<T>>(kWhole<T>)) -
             (subnormal ? kWhole<T> + (F::kBias + F::kFractionBits) : kWhole<T> + F::kBias);
  return bitCast<T>((word & ((Bits<T>{1} << F::kFractionBits) - 1)) + root) - 1;
}

// The same, but returns log(m).
template <class T>
SW_INLINE T splitLog(T x, T& exponent, bool mayBeSubnormal = true) {
  const T f = split(x, exponent, mayBeSubnormal), s = f / (2 + f), z = s * s;
  return std::fma(s, std::fma(z, logSeries(z), -f), f);
}

template <class T>
SW_INLINE T joinLog(T exponent, T rest) {
  return std::fma(exponent, Format<T>::kLn2, std::fma(exponent, Format<T>::kLn2Rest, rest));
}

// `usual` where x is positive and finite, and elsewhere what every logarithm gives.
template <class T>
SW_INLINE T orSpecialLog(T x, T usual) {
  const T special = x == 0 ? -kInfinity<T> : kNaN<T>;
  const T positive = x == kInfinity<T> ? x : usual;
  return x > 0 ? positive : special;
}

}  // namespace detail

template <class T>
SW_INLINE T exp(T x) {
  using namespace detail;
  Bits<T> word;
  const T r = reduceByLn2(Format<T>::kExpMost < x ? Format<T>::kExpMost : x, 2 * Format<T>::kBias, word);
  const T near = std::fma(std::fma(expSeries(r), r, T(1)), r, T(1));
  const T result = scaled(near, word);
  return x < Format<T>::kExpLeast ? T(0) : result;
}

// The bits of exp in fewer steps, for x that is at most 0, or NaN.
template <class T>
SW_INLINE T decay(T x) {
  using namespace detail;
  Bits<T> word;
  const T r = reduceByLn2(x, Format<T>::kBias + 64, word);
  const T near = std::fma(std::fma(expSeries(r), r, T(1)), r, T(1));
  const T result = near * powerOfTwo<T>(word) * T(0x1p-64);
  return x < Format<T>::kExpLeast ? T(0) : result;
}

template <class T>
SW_INLINE T expm1(T x) {
  using namespace detail;
  Bits<T> word;
  const T r = reduceByLn2(Format<T>::kExpMost < x ? Format<T>::kExpMost : x, Format<T>::kBias - 1, word);
  const T half = powerOfTwo<T>(word), result = 2 * std::fma(half, std::fma(r * r, expSeries(r), r), half - T(0.5));
  const T large = x < -40 ? T(-1) : result;
  return std::fabs(x) < T(0x1p-54) ? x : large;
}

template <class T>
SW_INLINE T log(T x) {
  using namespace detail;
  T exponent;
  const T rest = splitLog(x, exponent);
  return orSpecialLog(x, joinLog(exponent, rest));
}

// The bits of log in fewer steps, for x that is positive, finite and not subnormal.
template <class T>
SW_INLINE T logOfNormal(T x) {
  T exponent;
  const T rest = detail::splitLog(x, exponent, false);
  return detail::joinLog(exponent, rest);
}

// Exact at the powers of two.
template <class T>
SW_INLINE T log2(T x) {
  T exponent;
  const T rest = detail::splitLog(x, exponent);
  return detail::orSpecialLog(x, std::fma(rest, T(1.4426950408889634), exponent));
}

template <class T>
SW_INLINE T log1p(T x) {
  // The second term puts back what rounding the sum lost.
  const T sum = 1 + x, result = math::log(sum) + (x - (sum - 1)) / sum;
  const T inside = sum == 1 ? x : result;
  return detail::orSpecialLog(sum, inside);
}

// Within three ulps.
template <class T>
SW_INLINE T tanh(T x) {
  const T size = std::fabs(x), grown = math::expm1(2 * size);
  return std::copysign(size > 20 ? T(1) : grown / (grown + 2), x);
}

// 1 / (1 + exp(-x)), within three ulps in both tails.
template <class T>
SW_INLINE T sigmoid(T x) {
  const T small = math::decay(-std::fabs(x));
  return (x < 0 ? small : T(1)) / (1 + small);
}

// erfc(x) exp(x^2) for x >= 0, where erfc(x) does not underflow; finite beyond that.
template <class T>
SW_INLINE T scaledErfc(T x) {
  const T t = 1 / (x + 3);
  return t * detail::erfcSeries(std::fma(T(-6), t, T(1)));
}

// Within eight ulps.
template <class T>
SW_INLINE T erfc(T x) {
  const T size = std::fabs(x), square = size * size, rough = math::decay(-square) * scaledErfc(size);
  const T tail = size > detail::Format<T>::kErfcMost ? T(0) : std::fma(rough, std::fma(-size, size, square), rough);
  return x < 0 ? 2 - tail : tail;
}

template <class T>
SW_INLINE T erf(T x) {
  const T size = std::fabs(x), square = size * size;
  const T near = std::fma(size, detail::erfSeries(square), size);
  const T far = std::fma(-math::decay(-square), scaledErfc(size), T(1));
  return std::copysign(size < 1 ? near : far, x);
}

}  // namespace sw::math
