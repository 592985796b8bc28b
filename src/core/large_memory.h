#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "core/padded.h"

namespace unmix {

/// As NumPy does, since faulting small pages in can cost a tenth of a solver's time.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t kPage = 4096;
  const std::size_t skipped = kPage - reinterpret_cast<std::uintptr_t>(memory) % kPage;
  if (bytes >= 1024 * kPage)
    madvise(static_cast<char*>(memory) + skipped, bytes - skipped, MADV_HUGEPAGE);
#endif
}

template <class T>
void resize_output(std::vector<T>& values, std::size_t size) {
  values.reserve(size);
  prefer_huge_pages(values.data(), size * sizeof(T));
  values.resize(size);
}

template <class T>
struct CacheLineDelete {
  void operator()(T* memory) const { CacheLineAllocator<T>().deallocate(memory, 0); }
};

template <class T>
using Uninitialised = std::unique_ptr<T, CacheLineDelete<T>>;

template <class T>
Uninitialised<T> uninitialised(std::size_t size) {
  Uninitialised<T> values(CacheLineAllocator<T>().allocate(size));
  prefer_huge_pages(values.get(), size * sizeof(T));
  return values;
}

}  // namespace unmix
