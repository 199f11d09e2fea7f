// The one thread pool.
#pragma once

#include <cstdint>
#include <utility>

namespace sw {

// A reference to a callable. Loops take these so that each is compiled once, whatever it runs.
template <class Signature>
class FunctionRef;

template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Callable>
  FunctionRef(const Callable& callable)
      : target_(&callable), call_([](const void* target, Args... args) -> Result {
          return (*static_cast<const Callable*>(target))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(target_, std::forward<Args>(args)...); }

 private:
  const void* target_;
  Result (*call_)(const void*, Args...);
};

// About the number of elements that a simple loop needs to repay waking a thread.
constexpr int64_t kGrain = 32768;

// How many threads kernels called from this thread may use.
int threadCount();
void setThreadCount(int threads);

// Calls body(begin, end) on disjoint ranges that cover [0, count), of about `grain` or more each. The ranges depend on
// the thread count, so results must not. A nested call runs on its own thread. An exception reaches the caller.
void parallelFor(int64_t count, int64_t grain, FunctionRef<void(int64_t, int64_t)> body);

}  // namespace sw
