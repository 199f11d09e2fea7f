// Activations, as support/pointwise.h describes.
#include "shared/functions/activation.h"

#include "support/pointwise.h"

namespace sw {

SW_KERNEL(relu) { pointwise<kNumbers, 1>(call, fn::Relu{}); }

SW_KERNEL(reluBackward) { pointwise<kFloats, 2>(call, fn::ReluBackward{}); }

SW_KERNEL(sigmoid) { pointwiseCostly<1>(call, fn::Sigmoid{}); }

SW_KERNEL(sigmoidBackward) { pointwise<kFloats, 2>(call, fn::SigmoidBackward{}); }

SW_KERNEL(tanhBackward) { pointwise<kFloats, 2>(call, fn::TanhBackward{}); }

SW_KERNEL(silu) { pointwiseCostly<1>(call, fn::Silu{}); }

SW_KERNEL(siluBackward) { pointwiseCostly<2>(call, fn::SiluBackward{}); }

SW_KERNEL(gelu) { pointwiseCostly<1>(call, fn::Gelu{}); }

SW_KERNEL(geluBackward) { pointwiseCostly<2>(call, fn::GeluBackward{}); }

SW_KERNEL(geluTanh) { pointwiseCostly<1>(call, fn::GeluTanh{}); }

SW_KERNEL(geluTanhBackward) { pointwiseCostly<2>(call, fn::GeluTanhBackward{}); }

// Second scalar: the slope below 0.
SW_KERNEL(leakyRelu) { pointwise<kFloats, 1>(call, fn::LeakyRelu{call.real(1)}); }

// Second scalar: alpha.
SW_KERNEL(elu) { pointwiseCostly<1>(call, fn::Elu{call.real(1)}); }

// Further scalars: beta and the threshold.
SW_KERNEL(softplus) { pointwiseCostly<1>(call, fn::Softplus{call.real(1), call.real(2)}); }

SW_KERNEL(logSigmoid) { pointwiseCostly<1>(call, fn::LogSigmoid{}); }

SW_KERNEL(mish) { pointwiseCostly<1>(call, fn::Mish{}); }

SW_KERNEL(hardsigmoid) { pointwise<kFloats, 1>(call, fn::Hardsigmoid{}); }

SW_KERNEL(hardswish) { pointwise<kFloats, 1>(call, fn::Hardswish{}); }

}  // namespace sw
