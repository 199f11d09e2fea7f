// For a plugin's own node-addon-api addon: checked views of the arrays that `loadAddon(path).run(...)` passes.
// It needs C++17 with exceptions, and links against nothing. docs/plugins.md describes it.
//
//   void negate(const shardwise::Call& call) {
//     const auto out = call.array<float>(0), input = call.array<float>(1);
//     for (int64_t i = 0; i < out.size(); ++i) out[i] = -input[i];
//   }
//   Napi::Object initialize(Napi::Env env, Napi::Object exports) {
//     exports["negate"] = shardwise::kernel<negate>(env);
//     return exports;
//   }
//   NODE_API_MODULE(kernels, initialize)
#pragma once

#include <napi.h>

#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace shardwise {

// The form in which JavaScript describes a call. It rises whenever that changes.
constexpr int kProtocol = 1;

// Any exception that leaves a kernel becomes a ShardwiseError of code KERNEL.
inline void require(bool holds, const char* problem) {
  if (!holds) throw std::invalid_argument(problem);
}

// The dtype whose elements are a T. The 16-bit floats have none: cast them with `array.to('float32')` first.
template <class T>
constexpr const char* dtypeOf() {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, bool>)
    return "bool";
  else if constexpr (std::is_same_v<Plain, uint8_t>)
    return "uint8";
  else if constexpr (std::is_same_v<Plain, int8_t>)
    return "int8";
  else if constexpr (std::is_same_v<Plain, int16_t>)
    return "int16";
  else if constexpr (std::is_same_v<Plain, int32_t>)
    return "int32";
  else if constexpr (std::is_same_v<Plain, int64_t>)
    return "int64";
  else if constexpr (std::is_same_v<Plain, float>)
    return "float32";
  else {
    static_assert(std::is_same_v<Plain, double>, "no dtype has elements of this type");
    return "float64";
  }
}

namespace detail {

inline int64_t wholeNumber(Napi::Value value, const char* problem) {
  require(value.IsNumber(), problem);
  const double number = value.As<Napi::Number>().DoubleValue();
  require(std::abs(number) < 0x1p63 && number == std::trunc(number), problem);
  return static_cast<int64_t>(number);
}

inline std::vector<int64_t> lengths(Napi::Value value) {
  require(value.IsArray(), "a shape or its strides are not a list");
  const auto list = value.As<Napi::Array>();
  std::vector<int64_t> items;
  for (uint32_t i = 0; i < list.Length(); ++i) {
    items.push_back(wholeNumber(list.Get(i), "a length or stride is not a whole number"));
    require(items.back() >= 0, "a length or stride is negative");
  }
  return items;
}

}  // namespace detail

// A strided array whose every element is known to lie inside its memory. It is valid until the kernel returns.
template <class T>
class Array {
 public:
  int ndim() const { return static_cast<int>(shape_.size()); }
  int64_t size() const { return size_; }
  bool contiguous() const { return contiguous_; }
  // A negative dim counts from the end. Strides are in elements.
  int64_t shape(int dim) const { return shape_[wrap(dim)]; }
  int64_t stride(int dim) const { return strides_[wrap(dim)]; }

  // The element at a row-major position, whatever the strides.
  T& operator[](int64_t position) const {
    require(position >= 0 && position < size_, "a position is out of bounds");
    if (contiguous_) return data_[position];
    int64_t offset = 0;
    for (int d = ndim() - 1; d >= 0; position /= shape_[d--]) offset += position % shape_[d] * strides_[d];
    return data_[offset];
  }

  // The element at one index per dim.
  template <class... Index>
  T& at(Index... indices) const {
    require(sizeof...(Index) == shape_.size(), "the number of indices is not the number of dims");
    int64_t offset = 0;
    int d = 0;
    for (const int64_t index : std::initializer_list<int64_t>{static_cast<int64_t>(indices)...}) {
      require(index >= 0 && index < shape_[d], "an index is out of bounds");
      offset += index * strides_[d++];
    }
    return data_[offset];
  }

  // The size() elements of a contiguous array, for a loop that checks its own bounds.
  T* data() const {
    require(contiguous_, "an array is not contiguous");
    return data_;
  }

 private:
  friend class Call;

  explicit Array(Napi::Object description)
      : shape_(detail::lengths(description.Get("shape"))), strides_(detail::lengths(description.Get("strides"))) {
    const Napi::Value value = description.Get("memory");
    require(value.IsTypedArray() && shape_.size() == strides_.size(), "an array is not well formed");
    const auto memory = value.As<Napi::TypedArray>();
    require(memory.ElementSize() == sizeof(T), "an array's memory has the wrong type");
    for (const int64_t length : shape_) size_ = length == 0 ? 0 : size_;
    if (size_ == 0) return;

    int64_t room = static_cast<int64_t>(memory.ElementLength()) - 1;
    require(room >= 0, "an array reaches outside its memory");
    for (int d = ndim() - 1; d >= 0; --d) {
      if (shape_[d] == 1) continue;
      require(strides_[d] <= room / (shape_[d] - 1), "an array reaches outside its memory");
      require(size_ <= INT64_MAX / shape_[d], "an array has too many elements");
      room -= (shape_[d] - 1) * strides_[d];
      contiguous_ = contiguous_ && strides_[d] == size_;
      size_ *= shape_[d];
    }
    data_ = reinterpret_cast<T*>(static_cast<char*>(memory.ArrayBuffer().Data()) + memory.ByteOffset());
  }

  int wrap(int dim) const {
    require(dim >= -ndim() && dim < ndim(), "a dim is out of range");
    return dim < 0 ? dim + ndim() : dim;
  }

  std::vector<int64_t> shape_, strides_;
  T* data_ = nullptr;
  int64_t size_ = 1;
  bool contiguous_ = true;
};

// The arguments of one `addon.run(name, arrays, scalars)`.
class Call {
 public:
  explicit Call(const Napi::CallbackInfo& info) {
    require(info[0].IsNumber() && info[1].IsArray(), "it was called directly; call it through loadAddon");
    require(info[0].As<Napi::Number>().DoubleValue() == kProtocol,
            "it was built for another release of shardwise; build it again");
    require(info[2].IsArray(), "its scalars are not a list");
    arrays_ = info[1].As<Napi::Array>();
    scalars_ = info[2].As<Napi::Array>();
  }

  // The name of an array's dtype, such as "float32".
  std::string dtype(uint32_t i) const { return description(i).Get("dtype").ToString(); }

  // Name a const T for an array that is only read.
  template <class T>
  Array<T> array(uint32_t i) const {
    if (dtype(i) == dtypeOf<T>()) return Array<T>(description(i));
    throw std::invalid_argument("array " + std::to_string(i) + " is " + dtype(i) + ", not " + dtypeOf<T>());
  }

  double real(uint32_t i) const {
    const Napi::Value value = scalars_.Get(i);
    require(value.IsNumber() || value.IsBigInt(), "a scalar is missing");
    return value.IsNumber() ? value.As<Napi::Number>().DoubleValue() : static_cast<double>(integer(i));
  }

  // Exact for a bigint.
  int64_t integer(uint32_t i) const {
    const Napi::Value value = scalars_.Get(i);
    if (!value.IsBigInt()) return detail::wholeNumber(value, "a scalar is missing, or is not a whole number");
    bool lossless = false;
    const int64_t whole = value.As<Napi::BigInt>().Int64Value(&lossless);
    require(lossless, "a scalar does not fit in int64");
    return whole;
  }

 private:
  Napi::Object description(uint32_t i) const {
    const Napi::Value value = arrays_.Get(i);
    require(value.IsObject(), "an array is missing");
    return value.As<Napi::Object>();
  }

  Napi::Array arrays_, scalars_;
};

// The function to export for a kernel.
template <void (*Run)(const Call&)>
Napi::Function kernel(Napi::Env env) {
  return Napi::Function::New(env, [](const Napi::CallbackInfo& info) {
    try {
      Run(Call(info));
    } catch (const std::exception& error) {
      napi_throw_error(info.Env(), nullptr, error.what());
    } catch (...) {
      napi_throw_error(info.Env(), nullptr, "it threw something that is no std::exception");
    }
  });
}

}  // namespace shardwise
