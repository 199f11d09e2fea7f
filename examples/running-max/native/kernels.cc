#include <shardwise.h>

#include <cmath>

namespace {

// runningMax(out[rows, n], input[rows, n], start[rows]): each row's maximum so far. A NaN stays to the row's end.
template <class T>
void scan(const shardwise::Call& call) {
  const auto out = call.array<T>(0);
  const auto input = call.array<const T>(1), start = call.array<const T>(2);
  for (int64_t row = 0; row < out.shape(0); ++row) {
    T top = start[row];
    for (int64_t i = 0; i < out.shape(1); ++i) {
      const T value = input.at(row, i);
      if (value > top || std::isnan(value)) top = value;
      out.at(row, i) = top;
    }
  }
}

void runningMax(const shardwise::Call& call) { call.dtype(0) == "float64" ? scan<double>(call) : scan<float>(call); }

Napi::Object initialize(Napi::Env env, Napi::Object exports) {
  exports["runningMax"] = shardwise::kernel<runningMax>(env);
  return exports;
}

}  // namespace

NODE_API_MODULE(kernels, initialize)
