#pragma once

#include <mutex>
#include <optional>

namespace unmix {

/// A value that the first thread to need it makes.
template <class Value>
class Lazy {
 public:
  template <class Make>
  const Value& get(const Make& make) {
    const std::scoped_lock lock(mutex_);
    if (!value_) value_.emplace(make());
    return *value_;
  }

 private:
  std::mutex mutex_;
  std::optional<Value> value_;
};

}  // namespace unmix
