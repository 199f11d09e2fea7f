// Folds down the lanes of a panel.
#pragma once

#include "linalg/panels.h"
#include "shared/attention.h"
#include "support/vector.h"

namespace sw {

// A row of a panel in registers. In an array, the compiler would keep a running value in memory.
template <class T>
struct PanelRow {
  typedef T Vector __attribute__((vector_size(kVectorBytes), aligned(sizeof(T))));
  static constexpr int kVectors = 64 / kVectorBytes;

  static PanelRow at(const T* row) {
    return PanelRow{}.with([row](Vector, int v) { return reinterpret_cast<const Vector*>(row)[v]; });
  }

  // Applies change(vector, its index).
  template <class Change>
  SW_INLINE PanelRow with(Change change) const {
    PanelRow row;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) row.vectors[v] = change(vectors[v], v);
    return row;
  }

  PanelRow operator+(const PanelRow& other) const {
    return with([&](Vector own, int v) { return own + other.vectors[v]; });
  }
  PanelRow operator*(const PanelRow& other) const {
    return with([&](Vector own, int v) { return own * other.vectors[v]; });
  }
  // A NaN in `other` is passed over.
  PanelRow atLeast(const PanelRow& other) const {
    return with([&](Vector own, int v) { return other.vectors[v] > own ? other.vectors[v] : own; });
  }

  void storeAt(T* row) const {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) reinterpret_cast<Vector*>(row)[v] = vectors[v];
  }

  Vector vectors[kVectors];
};

// Adds up the rows that term(position of the row) gives, as `kSoftmaxChain` says.
template <class T, class Term>
inline void sumLanes(double* totals, int64_t rows, Term term) {
  constexpr int64_t kLanes = kPanelWidth<T>;
  forEachLane<T>(1, [=](int64_t, int lane) { totals[lane] = 0; });
  for (int64_t row = 0; row < rows;) {
    PanelRow<T> chain{};
    for (const int64_t end = std::min(row + kSoftmaxChain, rows); row < end; ++row) chain = chain + term(row * kLanes);
    alignas(64) T sums[kLanes];
    chain.storeAt(sums);
    forEachLane<T>(1, [&](int64_t, int lane) { totals[lane] += sums[lane]; });
  }
}

// False if any element of a panel is not finite, and also if they are so large that their sum is not.
template <class T>
bool isTame(const T* panel, int64_t rows) {
  PanelRow<T> even{}, odd{};
  for (int64_t row = 0; row < rows; row += 2) {
    even = even + PanelRow<T>::at(panel + row * kPanelWidth<T>);
    odd = odd + PanelRow<T>::at(panel + std::min(row + 1, rows - 1) * kPanelWidth<T>);
  }
  alignas(64) T sums[kPanelWidth<T>];
  (even + odd).storeAt(sums);
  int wild = 0;
  forEachLane<T>(1, [&](int64_t, int lane) { wild |= !std::isfinite(sums[lane]); });
  return !wild;
}

}  // namespace sw
