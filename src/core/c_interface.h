// What the jobs' C interfaces share.
#pragma once

#include <cstdio>
#include <cstring>
#include <memory>
#include <type_traits>

#include "core/refuse.h"
#include "core/scratch.h"

namespace unmix {

/// C may put any number in an enumeration, where C++ may not even read one out of range.
template <class Enum>
unsigned number_in(const Enum& field) {
  std::underlying_type_t<Enum> value;
  std::memcpy(&value, &field, sizeof(value));
  return value;
}

template <class Enum, class Choice, std::size_t kCount>
Choice chosen(const char* name, const Enum& field, const Choice (&choices)[kCount]) {
  if (number_in(field) >= kCount)
    refuse(name, " is ", number_in(field), "; it must be from 0 to ", kCount - 1);
  return choices[number_in(field)];
}

/// The object that `make(*config)` gives, on the heap; or null, with the cause in `error`.
template <class Config, class Make>
auto* create_for_c(const Config* config, char* error, std::size_t error_size,
                   const Make& make) noexcept {
  using Object = std::invoke_result_t<Make, const Config&>;
  try {
    if (config == nullptr) refuse("config is null");
    return new Object(make(*config));
  } catch (const std::exception& cause) {
    if (error != nullptr) std::snprintf(error, error_size, "%s", cause.what());
    return static_cast<Object*>(nullptr);
  }
}

/// A workspace has room to be aligned.
inline std::byte* aligned(void* workspace, std::size_t size) {
  return static_cast<std::byte*>(std::align(Scratch::kAlignment, 0, workspace, size));
}

}  // namespace unmix
