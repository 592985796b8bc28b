#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <vector>

namespace unmix {

/// Resizes a result. As NumPy does, it asks for huge pages, since faulting small ones in can cost
/// a tenth of a solver's time.
template <class T>
void resize_output(std::vector<T>& values, std::size_t size) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t kPage = 4096;
  if (size > values.capacity() && size * sizeof(T) >= 1024 * kPage) {
    values.reserve(size);
    const std::size_t skipped = kPage - reinterpret_cast<std::uintptr_t>(values.data()) % kPage;
    madvise(reinterpret_cast<char*>(values.data()) + skipped, size * sizeof(T) - skipped,
            MADV_HUGEPAGE);
  }
#endif
  values.resize(size);
}

}  // namespace unmix
