// Trigonometric and hyperbolic functions, as support/pointwise.h describes.
#include "shared/functions/trigonometry.h"

#include "support/pointwise.h"

namespace sw {
namespace {

using math::Angles;

template <Angles kAngles, class Function, class T>
__attribute__((flatten)) void mapChunk(T* out, const T* in, int64_t begin, int64_t end, bool streams) {
  writeTerms(out, begin, end, streams, [&](int64_t i) { return Function{}.template operator()<T, kAngles>(in[i]); });
}

// Each chunk takes the fewest steps that its largest angle allows. All but the last kind vectorise.
template <class Function>
void mapAngles(const Call& call) {
  const DType type = computeType(call.dtype(0));
  withDomainType<kFloats>(type, [&](auto zero) {
    using T = decltype(zero);
    mapArrays(call, {type, type}, kGrain / 4, [&](char* const* operands, int64_t count, bool streams) {
      T* const out = reinterpret_cast<T*>(operands[0]);
      const T* const in = reinterpret_cast<const T*>(operands[1]);
      for (int64_t begin = 0; begin < count; begin += kChunk) {
        const int64_t end = std::min(begin + kChunk, count);
        const auto within = [=](T most) {
          int beyond = 0;
          for (int64_t i = begin; i < end; ++i) beyond |= std::fabs(in[i]) > most;
          return !beyond;
        };
        if (within(math::kMostAngle<T>)) {
          mapChunk<Angles::Small, Function>(out, in, begin, end, streams);
        } else if (std::is_same_v<T, float> && within(math::kMostAngle<double>)) {
          mapChunk<Angles::Large, Function>(out, in, begin, end, false);
        } else {
          mapChunk<Angles::Any, Function>(out, in, begin, end, false);
        }
      }
    });
  });
}

}  // namespace

SW_KERNEL(sin) { mapAngles<fn::Sin>(call); }

SW_KERNEL(cos) { mapAngles<fn::Cos>(call); }

SW_KERNEL(tan) { mapAngles<fn::Tan>(call); }

SW_KERNEL(tanh) { pointwiseCostly<1>(call, fn::Tanh{}); }

SW_KERNEL(asin) { pointwiseCostly<1>(call, fn::Asin{}); }

SW_KERNEL(acos) { pointwiseCostly<1>(call, fn::Acos{}); }

SW_KERNEL(atan) { pointwiseCostly<1>(call, fn::Atan{}); }

SW_KERNEL(sinh) { pointwiseCostly<1>(call, fn::Sinh{}); }

SW_KERNEL(cosh) { pointwiseCostly<1>(call, fn::Cosh{}); }

SW_KERNEL(asinh) { pointwiseCostly<1>(call, fn::Asinh{}); }

SW_KERNEL(acosh) { pointwiseCostly<1>(call, fn::Acosh{}); }

SW_KERNEL(atanh) { pointwiseCostly<1>(call, fn::Atanh{}); }

SW_KERNEL(atan2) { pointwiseCostly<2>(call, fn::Atan2{}); }

}  // namespace sw
