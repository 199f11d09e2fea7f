// Trigonometric and hyperbolic functions.
#pragma once

#include "shared/angles.h"
#include "shared/powers.h"

namespace sw::fn {

struct Sin {
  template <class T, math::Angles kAngles = math::Angles::Any>
  SW_INLINE T operator()(T x) const {
    return math::sin<kAngles>(x);
  }
};

struct Cos {
  template <class T, math::Angles kAngles = math::Angles::Any>
  SW_INLINE T operator()(T x) const {
    return math::cos<kAngles>(x);
  }
};

struct Tan {
  template <class T, math::Angles kAngles = math::Angles::Any>
  SW_INLINE T operator()(T x) const {
    return math::tan<kAngles>(x);
  }
};

struct Asin {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return math::asin(x);
  }
};

struct Acos {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return math::acos(x);
  }
};

struct Atan {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return math::atan(x);
  }
};

struct Atan2 {
  template <class T>
  SW_INLINE T operator()(T a, T b) const {
    return math::atan2(a, b);
  }
};

struct Sinh {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return math::sinh(x);
  }
};

struct Cosh {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return math::cosh(x);
  }
};

struct Tanh {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return math::tanh(x);
  }
};

struct Asinh {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return math::asinh(x);
  }
};

struct Acosh {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return math::acosh(x);
  }
};

struct Atanh {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return math::atanh(x);
  }
};

}  // namespace sw::fn
