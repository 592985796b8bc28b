#pragma once

#include <cstddef>

namespace unmix {

/// Uninitialised working memory, valid until this object is destroyed. The memory stays with the
/// thread, so repeating a call allocates nothing. Objects on one thread must nest like a stack.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  template <class T>
  T* take(std::size_t count) {
    return static_cast<T*>(take_bytes(count * sizeof(T)));
  }

 private:
  struct Pool;
  static Pool& thread_pool();
  void* take_bytes(std::size_t bytes);

  Pool& pool_;
  std::size_t first_slot_;
};

}  // namespace unmix
