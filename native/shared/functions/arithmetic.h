// Sums and products. A coefficient is a last operand, which may be left out.
#pragma once

#include "shared/wrapping.h"

namespace sw::fn {

struct Add {
  template <class T>
  SW_INLINE T operator()(T a, T b) const {
    return wrapping(a) + wrapping(b);
  }
  template <class T>
  SW_INLINE T operator()(T a, T b, T alpha) const {
    return wrapping(a) + wrapping(alpha) * wrapping(b);
  }
};

struct AddBools {
  template <class T>
  SW_INLINE T operator()(T a, T b) const {
    return a | b;
  }
  template <class T>
  SW_INLINE T operator()(T a, T b, T alpha) const {
    return a | (alpha & b);
  }
};

struct Sub {
  template <class T>
  SW_INLINE T operator()(T a, T b) const {
    return wrapping(a) - wrapping(b);
  }
  template <class T>
  SW_INLINE T operator()(T a, T b, T alpha) const {
    return wrapping(a) - wrapping(alpha) * wrapping(b);
  }
};

struct Mul {
  template <class T>
  SW_INLINE T operator()(T a, T b) const {
    return wrapping(a) * wrapping(b);
  }
};

struct Neg {
  template <class T>
  SW_INLINE T operator()(T x) const {
    return -wrapping(x);
  }
};

struct Addcmul {
  template <class T>
  SW_INLINE T operator()(T x, T a, T b) const {
    return wrapping(x) + wrapping(a) * wrapping(b);
  }
  template <class T>
  SW_INLINE T operator()(T x, T a, T b, T value) const {
    return wrapping(x) + wrapping(value) * wrapping(a) * wrapping(b);
  }
};

struct Addcdiv {
  template <class T>
  SW_INLINE T operator()(T x, T a, T b) const {
    return x + a / b;
  }
  template <class T>
  SW_INLINE T operator()(T x, T a, T b, T value) const {
    return x + value * a / b;
  }
};

// Measured from the nearer end, so that weights 0 and 1 give the ends exactly.
struct Lerp {
  template <class T>
  SW_INLINE T operator()(T start, T end, T weight) const {
    const bool early = -0.5f < weight && weight < 0.5f;
    return (early ? start : end) + (early ? weight : weight - 1) * (end - start);
  }
};

}  // namespace sw::fn
