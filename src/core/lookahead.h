// Fetches memory into the cache before it is needed. A slot is read and written as dozens of
// streams, in short pieces, which is more than the processor follows by itself.
#pragma once

#include <algorithm>

#include "core/host_device.h"
#include "core/lane_layout.h"

namespace unmix {

/// An offset in each cache line that holds the vectors of evenly spaced lanes. Long vectors need
/// no help, and get none.
struct CacheLines {
  static constexpr std::ptrdiff_t kLineBytes = 64;
  static constexpr std::ptrdiff_t kMost = 32;

  CacheLines() = default;
  /// A vector has `size` entries `stride` bytes apart, and the lanes' vectors lie `spacing` apart.
  UNMIX_HD CacheLines(std::size_t size, std::ptrdiff_t stride, std::ptrdiff_t spacing,
                      std::ptrdiff_t lanes) {
    const auto in_line = [](std::ptrdiff_t gap) {
      return std::max<std::ptrdiff_t>(kLineBytes / std::max<std::ptrdiff_t>(std::max(gap, -gap), 1),
                                      1);
    };
    for (std::ptrdiff_t lane = 0; lane < lanes; lane += in_line(spacing)) {
      for (std::ptrdiff_t i = 0; i < static_cast<std::ptrdiff_t>(size); i += in_line(stride)) {
        if (count == kMost) {
          count = 0;
          return;
        }
        offsets[count++] = lane * spacing + i * stride;
      }
    }
  }

  std::ptrdiff_t count = 0;
  std::ptrdiff_t offsets[kMost];
};

/// Those lines at each step. They may lie outside the array: a fetch reads nothing and cannot
/// fault.
struct Lookahead {
  /// A compiler that does not inline this drops the call, as having no effect.
  [[gnu::always_inline]] UNMIX_HD void fetch([[maybe_unused]] std::size_t step) const {
#ifndef __CUDA_ARCH__
    const std::byte* const first = data + static_cast<std::ptrdiff_t>(step) * stride;
    for (std::ptrdiff_t i = 0; i < lines.count; ++i) __builtin_prefetch(first + lines.offsets[i]);
#endif
  }

  const CacheLines& lines;
  const std::byte* data;
  std::ptrdiff_t stride;
};

}  // namespace unmix
