#pragma once

#include "shared/standard.h"

namespace sw {

// How many indices from 0 on satisfy `precedes`, which must hold for the first ones and for no others. Where it does
// not, the answer is still that of the CPU's `searchsorted`.
template <class Index, class Precedes>
SW_INLINE Index countPreceding(Index length, Precedes precedes) {
  if (length == 0) return 0;
  Index at = 0;
  for (Index left = length; left > 1; left -= left / 2) at += precedes(at + left / 2) ? left / 2 : 0;
  return at + precedes(at);
}

}  // namespace sw
