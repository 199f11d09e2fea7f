// Trigonometric and hyperbolic functions, as support/pointwise.h describes.
#include "shared/math.h"
#include "support/pointwise.h"

namespace sw {
namespace {

// Takes `near` for the angles that math::sinCos takes and `far` for the rest. Chunks with only the former vectorise.
template <class Near, class Far>
void mapAngles(const Call& call, Near near, Far far) {
  const DType type = computeType(call.dtype(0));
  withDomainType<kFloats>(type, [&](auto zero) {
    using T = decltype(zero);
    const auto huge = [](T x) { return std::fabs(x) > math::kMostAngle<T>; };
    mapArrays(call, {type, type}, kGrain / 4, [&](char* const* operands, int64_t count, bool streams) {
      T* const out = reinterpret_cast<T*>(operands[0]);
      const T* const in = reinterpret_cast<const T*>(operands[1]);
      for (int64_t begin = 0; begin < count; begin += kChunk) {
        const int64_t end = std::min(begin + kChunk, count);
        int any = 0;
        for (int64_t i = begin; i < end; ++i) any |= huge(in[i]);
        if (any) {
          for (int64_t i = begin; i < end; ++i) out[i] = huge(in[i]) ? far(in[i]) : near(in[i]);
        } else {
          writeTerms(
              out, begin, end, streams, [&](int64_t i) __attribute__((always_inline)) { return near(in[i]); });
        }
      }
    });
  });
}

}  // namespace

SW_KERNEL(sin) {
  mapAngles(
      call, [](auto x) { return math::sinCos(x).sin; }, [](auto x) { return std::sin(x); });
}

SW_KERNEL(cos) {
  mapAngles(
      call, [](auto x) { return math::sinCos(x).cos; }, [](auto x) { return std::cos(x); });
}

SW_KERNEL(tanh) {
  pointwiseCostly<1>(call, [](auto x) { return math::tanh(x); });
}

SW_KERNEL(tan) {
  pointwiseCostly<1>(call, [](auto x) { return std::tan(x); });
}

SW_KERNEL(asin) {
  pointwiseCostly<1>(call, [](auto x) { return std::asin(x); });
}

SW_KERNEL(acos) {
  pointwiseCostly<1>(call, [](auto x) { return std::acos(x); });
}

SW_KERNEL(atan) {
  pointwiseCostly<1>(call, [](auto x) { return std::atan(x); });
}

SW_KERNEL(sinh) {
  pointwiseCostly<1>(call, [](auto x) { return std::sinh(x); });
}

SW_KERNEL(cosh) {
  pointwiseCostly<1>(call, [](auto x) { return std::cosh(x); });
}

SW_KERNEL(asinh) {
  pointwiseCostly<1>(call, [](auto x) { return std::asinh(x); });
}

SW_KERNEL(acosh) {
  pointwiseCostly<1>(call, [](auto x) { return std::acosh(x); });
}

SW_KERNEL(atanh) {
  pointwiseCostly<1>(call, [](auto x) { return std::atanh(x); });
}

SW_KERNEL(atan2) {
  pointwiseCostly<2>(call, [](auto a, auto b) { return std::atan2(a, b); });
}

}  // namespace sw
