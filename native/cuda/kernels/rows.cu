// Softmax and normalisation of whole rows, and their gradients. The operands of `rows` are the first arrays, in order.
#include "cuda/kernels/support/ref.h"
#include "cuda/kernels/support/team.h"
#include "cuda/kernels/support/walk.h"
#include "shared/functions/choice.h"
#include "shared/functions/statistics.h"

namespace sw {

// Calls body(team, the row of each array).
template <int kOperands, class Arrays, class Body>
SW_INLINE void forEachRow(Teams teams, const Rows<kOperands>& rows, const Arrays& arrays, Body body) {
  forEachItemByTeam(teams, rows.starts.size, [&](int64_t row, const Team& team) {
    const auto at = rows.starts.at(row);
    std::array<Line, kOperands> lines;
#pragma unroll
    for (int k = 0; k < kOperands; ++k) lines[k] = {arrays[k], at[k], rows.steps[k]};
    body(team, lines);
  });
}

// Arrays: out, x.
template <class Function, class T>
__global__ void softmax(Teams teams, Rows<2> rows, std::array<Ref, 2> arrays) {
  forEachRow(teams, rows, arrays, [&](const Team& team, const std::array<Line, 2>& lines) {
    const auto x = [&](int64_t i) { return lines[1].load<T>(i); };
    const T top = team.fold(rows.length, -std::numeric_limits<T>::infinity(), fn::Maximum{}, x);
    const T normalizer =
        Function::normalizer(team.sum(rows.length, [&](int64_t i) { return math::decay(x(i) - top); }));
    team.forEach(rows.length, [&](int64_t i) { lines[0].store(i, Function{}(x(i), top, normalizer)); });
  });
}

// Arrays: out, grad, the forward output.
template <class Slope, class T>
__global__ void softmaxBackward(Teams teams, Rows<3> rows, std::array<Ref, 3> arrays) {
  forEachRow(teams, rows, arrays, [&](const Team& team, const std::array<Line, 3>& lines) {
    const Line &grad = lines[1], &y = lines[2];
    const T total = team.sum(rows.length, [&](int64_t i) { return Slope::term(grad.load<T>(i), y.load<T>(i)); });
    team.forEach(rows.length, [&](int64_t i) { lines[0].store(i, Slope{}(grad.load<T>(i), y.load<T>(i), total)); });
  });
}

template <class T>
SW_INLINE fn::Moments<T> momentsOf(const Team& team, const Line& x, int64_t length, double eps, bool centers) {
  const T mean = centers ? fn::meanFrom<T>(team.sum(length, [&](int64_t i) { return x.load<T>(i); }), length) : 0;
  const double squares = team.sum(length, [&](int64_t i) { return fn::SquaredDeviation{}(x.load<T>(i), mean); });
  return {mean, fn::scaleFrom<T>(squares, length, eps)};
}

// Arrays: out, x.
template <class T>
__global__ void normalize(Teams teams, Rows<2> rows, std::array<Ref, 2> arrays, const T* weight, const T* bias,
                          double eps, int64_t centers) {
  forEachRow(teams, rows, arrays, [&](const Team& team, const std::array<Line, 2>& lines) {
    const auto own = momentsOf<T>(team, lines[1], rows.length, eps, centers);
    team.forEach(rows.length, [&](int64_t i) {
      lines[0].store(i, fn::Normalize{}(lines[1].load<T>(i), own.mean, own.scale, weight[i], bias[i]));
    });
  });
}

// Arrays: the gradient of x, the terms of the weight's gradient, grad, x.
template <class T>
__global__ void normalizeBackward(Teams teams, Rows<4> rows, std::array<Ref, 4> arrays, const T* weight, double eps,
                                  int64_t centers) {
  forEachRow(teams, rows, arrays, [&](const Team& team, const std::array<Line, 4>& lines) {
    const Line &grad = lines[2], &x = lines[3];
    const auto own = momentsOf<T>(team, x, rows.length, eps, centers);
    const auto meanOf = [&](auto term) { return fn::meanFrom<T>(team.sum(rows.length, term), rows.length); };
    const auto scaled = [&](int64_t i) { return grad.load<T>(i) * weight[i]; };
    const T drift = centers ? meanOf(scaled) : 0;
    const T stretch = meanOf([&](int64_t i) { return scaled(i) * own.standardized(x.load<T>(i)); });
    team.forEach(rows.length, [&](int64_t i) {
      const T given = grad.load<T>(i), unit = own.standardized(x.load<T>(i));
      lines[1].store(i, given * unit);
      lines[0].store(i, fn::NormalizeBackward{}(given * weight[i], unit, drift, stretch, own.scale));
    });
  });
}

}  // namespace sw
