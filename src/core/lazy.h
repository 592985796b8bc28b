#pragma once

#include <atomic>

#include "core/fork.h"
#include "core/parallel.h"

namespace unmix {

/// A value that the first thread to need it makes. It holds no lock, so the others can be
/// interrupted while they wait, and a forked child takes over from a thread that it does not have.
template <class Value>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete value_.load(); }

  template <class Make>
  const Value& get(const Make& make) {
    const auto is_made = [&] { return value_.load() != nullptr; };
    if (!is_made()) {
      const unsigned own = fork_generation();
      wait_until([&] { return is_made() || maker_.exchange(own) != own; });
      try {
        if (!is_made()) value_ = new Value(make());
      } catch (...) {
        maker_ = 0;
        throw;
      }
    }
    return *value_.load();
  }

 private:
  std::atomic<const Value*> value_ = nullptr;
  std::atomic<unsigned> maker_ = 0;  ///< The fork generation in which a thread is making it
};

}  // namespace unmix
