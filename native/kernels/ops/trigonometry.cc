// Trigonometric and hyperbolic functions, as support/pointwise.h describes.
#include "support/math.h"
#include "support/pointwise.h"

namespace sw {
namespace {

// Takes `near` for the angles that math::sinCos takes and `far` for the rest. Rows with only the former vectorise.
template <class Near, class Far>
void mapAngles(const Call& call, Near near, Far far) {
  const DType type = computeType(call.dtype(0));
  withDomainType<kFloats>(type, [&](auto zero) {
    using T = decltype(zero);
    const auto huge = [](T x) { return std::fabs(x) > math::kMostAngle<T>; };
    mapArrays(call, {type, type}, kGrain / 4, [&](char* const* operands, int64_t count) {
      const T* const in = reinterpret_cast<const T*>(operands[1]);
      int any = 0;
      for (int64_t i = 0; i < count; ++i) any |= huge(in[i]);
      if (!any) return mapDense<T, T>(operands, count, near, std::index_sequence<0>{});
      mapDense<T, T>(
          operands, count, [&](T x) { return huge(x) ? far(x) : near(x); }, std::index_sequence<0>{});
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
