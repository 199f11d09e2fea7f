// What attention's forward and backward kernels share: the weights of a few queries over all keys.
//
// Scores are held transposed, as one panel with a row per key and a column per query. Each query's softmax then runs
// down one lane in the order of the keys, and the panel is ready to be the right factor of the next product.
#pragma once

#include <algorithm>
#include <limits>
#include <optional>

#include "linalg/panels.h"
#include "shared/math.h"

namespace sw {

// The arrays from `first` on: query [..., l, e], key [..., s, e], value [..., s, f], and optionally a mask that
// broadcasts to [..., l, s]. Scalars: scale, whether it is causal, and the global positions of the first query and key.
struct Attention {
  Attention(const Call& call, int first, const Batch& lead)
      : query(call.array(first)),
        key(call.array(first + 1)),
        value(call.array(first + 2)),
        scale(call.real(0)),
        causal(call.integer(1) != 0),
        queryOffset(call.integer(2)),
        keyOffset(call.integer(3)) {
    require(query.first.cols == key.first.cols && key.first.rows == value.first.rows,
            "query, key and value do not fit");
    require(queryOffset >= 0 && keyOffset >= 0, "a position is negative");
    for (Batch* batch : {&query, &key, &value}) batch->broadcastTo(lead);
    if (call.arrayCount() <= first + 3) return;
    mask.emplace(call.array(first + 3)).broadcastTo(lead).stretch(query.first.rows, key.first.rows);
  }

  // The multiply-adds of one query, without a mask.
  int64_t workPerQuery() const { return key.first.rows * (key.first.cols + value.first.cols) + 1; }

  Batch query, key, value;
  std::optional<Batch> mask;
  double scale;
  bool causal;
  int64_t queryOffset, keyOffset;
};

// A panel's worth of queries. Blocks are cut at global positions, so that which keys a block skips, and with that
// every bit of its result, is the same on any mesh.
struct QueryBlock {
  int64_t first, count;
  // How many of the keys any query of the block may see.
  int64_t keys;
};

// One thread's working memory for one head at a time. It grows with the number of keys, but not of queries.
template <class T>
class Head {
 public:
  static constexpr int64_t kLanes = kPanelWidth<T>;

  static int64_t blockCount(const Attention& of) {
    const int64_t queries = of.query.first.rows;
    return queries == 0 ? 0 : ceilDiv(of.queryOffset % kLanes + queries, kLanes);
  }

  explicit Head(const Attention& of)
      : of_(of),
        keys_(stagedSize(of.key.first)),
        values_(stagedSize(of.value.first)),
        queries_(of.query.first.cols * kLanes),
        scores_(of.key.first.rows * kLanes),
        mask_(of.mask ? of.key.first.rows * kLanes : 0) {}

  // While a head is worked on, the next one is fetched, and with it the next matrix of `also`.
  void select(int64_t position, const Batch* also = nullptr) {
    if (position == position_) return;
    position_ = position;
    query = of_.query[position];
    key = staged(of_.key[position], keys_.data());
    value = staged(of_.value[position], values_.data());
    const int64_t next = std::min(position + 1, of_.query.count() - 1);
    fetcher = Fetcher({of_.key[next], of_.value[next], of_.query[next], also ? (*also)[next] : Matrix{}},
                      blockCount(of_) * tileCount<T>(key.rows, kLanes) / (of_.causal ? 2 : 1) * (also ? 3 : 1));
  }

  QueryBlock block(int64_t index) const {
    const int64_t start = index * kLanes - of_.queryOffset % kLanes, first = std::max<int64_t>(start, 0);
    const int64_t seen = std::clamp<int64_t>(of_.queryOffset + start + kLanes - of_.keyOffset, 0, key.rows);
    return {first, std::min(start + kLanes, query.rows) - first, of_.causal ? seen : key.rows};
  }

  // Returns the panel of exp(score - top), and sets `top`, `total` and `inverse`.
  T* weigh(const QueryBlock& block) {
    T* const scores = scores_.data();
    const Panels<T> queries = packLanes(queries_.data(), query, block);
    multiply(Matrix::over(scores, block.keys, kLanes, kLanes), key.rowRange(0, block.keys), queries, nullptr, &fetcher);
    const T scale = static_cast<T>(of_.scale);
    forEachLane<T>(block.keys, [&](int64_t i, int) { scores[i] *= scale; });
    if (of_.mask) applyMask(block);
    if (of_.causal) hideFuture(block);
    exponentiate(block.keys);
    return scores;
  }

  // The block's rows of a matrix as one panel, with a column for each.
  static Panels<T> packLanes(T* to, const Matrix& matrix, const QueryBlock& block) {
    return pack(to, matrix.rowRange(block.first, block.count).transposed());
  }

  static Panels<T> panelOver(const T* data, int64_t rows) { return {data, rows, kLanes, rows * kLanes}; }

  // The current head. Key and value hold T.
  Matrix query, key, value;
  Fetcher fetcher{{}, 1};
  // Per query: the greatest score, the sum of the weights, and its inverse, which is 0 if all keys are masked.
  alignas(64) T top[kLanes], total[kLanes], inverse[kLanes];

 private:
  static constexpr T kHidden = -std::numeric_limits<T>::infinity();

  // Rows far apart would compete for a few sets of the cache, so they are copied too.
  static int64_t stagedSize(const Matrix& matrix) {
    return matrix.hasDenseRows<T>() && matrix.rowStep <= matrix.cols ? 0 : matrix.rows * matrix.cols;
  }

  static Matrix staged(const Matrix& matrix, T* stage) {
    if (stagedSize(matrix) == 0) return matrix;
    const Matrix copy = Matrix::over(stage, matrix.rows, matrix.cols, matrix.cols);
    copyMatrix(copy, matrix);
    return copy;
  }

  void applyMask(const QueryBlock& block) {
    const Matrix mask = (*of_.mask)[position_];
    const T* const terms = packLanes(mask_.data(), mask.block(0, 0, mask.rows, block.keys), block).data;
    T* const scores = scores_.data();
    if (mask.dtype == DType::Bool) {
      forEachLane<T>(block.keys, [&](int64_t i, int) { scores[i] = terms[i] != 0 ? scores[i] : kHidden; });
    } else {
      forEachLane<T>(block.keys, [&](int64_t i, int) { scores[i] += terms[i]; });
    }
  }

  void hideFuture(const QueryBlock& block) {
    const int64_t diagonal = of_.queryOffset + block.first - of_.keyOffset;
    for (int64_t k = std::max<int64_t>(diagonal + 1, 0); k < block.keys; ++k) {
      std::fill_n(scores_.data() + k * kLanes, std::min(k - diagonal, kLanes), kHidden);
    }
  }

  void exponentiate(int64_t keys) {
    T* const scores = scores_.data();
    alignas(64) T most[kLanes], sums[kLanes] = {};
    // A finite floor, so that a query whose keys are all masked gets weights of 0 and not NaN.
    std::fill_n(most, kLanes, std::numeric_limits<T>::lowest());
    forEachLane<T>(keys, [&](int64_t i, int lane) { most[lane] = scores[i] > most[lane] ? scores[i] : most[lane]; });
    forEachLane<T>(keys, [&](int64_t i, int lane) {
      scores[i] = math::decay(scores[i] - most[lane]);
      sums[lane] += scores[i];
    });
    for (int lane = 0; lane < kLanes; ++lane) {
      top[lane] = most[lane];
      total[lane] = sums[lane];
      inverse[lane] = sums[lane] == 0 ? 0 : 1 / sums[lane];
    }
  }

  const Attention& of_;
  int64_t position_ = -1;
  Scratch<T> keys_, values_, queries_, scores_, mask_;
};

}  // namespace sw
