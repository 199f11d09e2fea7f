// Reads JavaScript's values, and refuses any that C++ would take for something else.
#pragma once

#include <napi.h>

#include <climits>
#include <cmath>
#include <string>
#include <vector>

namespace sw::cuda {

[[noreturn]] inline void refuse(const char* name, const std::string& kind) {
  throw std::invalid_argument(std::string(name) + " must be " + kind);
}

inline uint64_t whole(Napi::Value value, const char* name, uint64_t most = (uint64_t{1} << 53) - 1) {
  double number = -1;
  napi_get_value_double(value.Env(), value, &number);
  if (!(number >= 0 && number <= static_cast<double>(most) && number == std::floor(number)))
    refuse(name, "an integer from 0 to " + std::to_string(most));
  return static_cast<uint64_t>(number);
}

inline int wholeInt(Napi::Value value, const char* name) { return static_cast<int>(whole(value, name, INT_MAX)); }

inline bool flag(Napi::Value value, const char* name) {
  if (!value.IsBoolean()) refuse(name, "true or false");
  return value.As<Napi::Boolean>();
}

inline Napi::Object record(Napi::Value value, const char* name) {
  if (!value.IsObject()) refuse(name, "an object");
  return value.As<Napi::Object>();
}

inline std::string text(Napi::Value value, const char* name) {
  if (!value.IsString()) refuse(name, "a string");
  std::string result = value.As<Napi::String>();
  if (result.find('\0') != std::string::npos) refuse(name, "free of NUL characters");
  return result;
}

template <class Read>
auto listOf(Read read, Napi::Value value, const char* name) {
  if (!value.IsArray()) refuse(name, "an array");
  const Napi::Array list = value.As<Napi::Array>();
  std::vector<decltype(read(value, name))> items;
  for (uint32_t i = 0; i < list.Length(); ++i) items.push_back(read(list.Get(i), name));
  return items;
}

struct Bytes {
  char* data;
  size_t size;

  Bytes(Napi::Value value, const char* name) {
    napi_typedarray_type type;
    void* start;
    const napi_status status = napi_get_typedarray_info(value.Env(), value, &type, &size, &start, nullptr, nullptr);
    if (status != napi_ok || type != napi_uint8_array) refuse(name, "a Uint8Array");
    data = static_cast<char*>(start);
  }
};

}  // namespace sw::cuda
