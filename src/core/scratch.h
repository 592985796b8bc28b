#pragma once

#include <cstddef>

namespace unmix {

/// Uninitialised working memory, valid until this object is destroyed. The memory stays with the
/// thread, so repeating a call allocates nothing. Objects on one thread must nest like a stack.
class Scratch {
 public:
  static constexpr std::size_t kAlignment = 64;

  Scratch();
  /// Draws on `memory` and never on the heap. It must be aligned, and hold the `most_taken` of the
  /// same work.
  explicit Scratch(std::byte* memory) : memory_(memory) {}
  /// Draws on what `outer` does, after what that has taken.
  explicit Scratch(Scratch* outer);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  template <class T>
  T* take(std::size_t count) {
    return static_cast<T*>(take_bytes(count * sizeof(T)));
  }

  /// The most bytes in use at once, by this object and those made from it.
  std::size_t most_taken() const { return most_taken_; }

 private:
  struct Pool;
  static Pool& thread_pool();
  void* take_bytes(std::size_t bytes);

  Pool* pool_ = nullptr;
  std::size_t first_slot_ = 0;
  std::byte* memory_ = nullptr;
  Scratch* outer_ = nullptr;
  std::size_t taken_ = 0;
  std::size_t most_taken_ = 0;
};

}  // namespace unmix
