// The samples that a fit uses, and how they are divided.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "core/parallel.h"
#include "unmix/array.h"

namespace unmix::separation {

/// The rows of the caller's data that are not left out, or the differences of successive ones.
///
/// Samples are cut into a few long stretches, which are close to independent even where samples
/// are not. The even ones are the training half, and the odd ones are held out from it.
class Table {
 public:
  static constexpr std::size_t kStretches = 16;
  /// The most samples that a pass holds in cache.
  static constexpr std::size_t kBlock = 512;

  /// Successive samples, or successive rows of the data.
  struct Span {
    std::size_t first;
    std::size_t count;
  };

  /// `left_out` lists rows in ascending order.
  Table(const ArrayView& values, bool differenced, std::span<const std::size_t> left_out,
        int thread_limit)
      : data(values), differences(differenced), threads(thread_limit) {
    std::size_t first = 0;
    const auto add_run = [&](std::size_t end) {
      if (const std::size_t start = first + (differences ? 1 : 0); end > start) {
        runs_.push_back({samples_, start});
        samples_ += end - start;
      }
      first = end + 1;
    };
    for (const std::size_t row : left_out) add_run(row);
    add_run(data.shape()[0]);
  }

  std::size_t samples() const { return samples_; }
  std::size_t parts() const { return is_complex(data.type()) ? 2 : 1; }
  /// The real numbers in a sample.
  std::size_t variables() const { return data.shape()[1] * parts(); }

  /// The row of `sample`, and how many samples follow on from it without a gap. A difference
  /// belongs to the later of its two rows.
  Span rows_from(std::size_t sample) const {
    const auto next = std::ranges::upper_bound(runs_, sample, {}, &Run::sample);
    const Run& run = *(next - 1);
    return {run.row + sample - run.sample,
            (next == runs_.end() ? samples_ : next->sample) - sample};
  }

  Span stretch(std::size_t index) const {
    return {boundary(index), boundary(index + 1) - boundary(index)};
  }

  std::size_t blocks_in(std::size_t index) const { return divide_up(stretch(index).count, kBlock); }

  Span block(std::size_t index, std::size_t position) const {
    const Span whole = stretch(index);
    return {whole.first + position * kBlock, std::min(kBlock, whole.count - position * kBlock)};
  }

  ArrayView data;
  bool differences;
  int threads;

 private:
  struct Run {
    std::size_t sample;
    std::size_t row;
  };

  /// Long stretches start on a whole number of vector registers, which loads faster.
  std::size_t boundary(std::size_t index) const {
    constexpr std::size_t kAligned = 64;
    const std::size_t even = divide_up(index * samples_, kStretches);
    const bool is_long = samples_ >= 4 * kAligned * kStretches;
    return is_long && index < kStretches ? even / kAligned * kAligned : even;
  }

  std::vector<Run> runs_;
  std::size_t samples_ = 0;
};

}  // namespace unmix::separation
