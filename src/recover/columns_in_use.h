// Whether the columns that an answer uses are as nearly orthogonal as its solver assumes. A
// neighbour of correlation c multiplies the variance of an element by 1 / (1 - c^2), its inflation.
#pragma once

#include "recover/job.h"

namespace unmix::recovery {

/// Error bars that ignore an inflation are wrong above the first, and in doubt above the second.
inline constexpr double kWrongInflation = 3;
inline constexpr double kDoubtfulInflation = 1.5;

template <class T>
class ColumnsInUse {
 public:
  /// Those whose elements stand clear of `var`, or without it are not 0; or as many of the largest
  /// as can be afforded. There are none if the solver makes no assumption of them.
  ColumnsInUse(const Job<T>& job, const T* x, const T* var);
  /// The column of the largest element alone.
  ColumnsInUse(const Job<T>& job, const T* x);

  bool empty() const { return columns_.empty(); }
  double worst_inflation() const;
  void widen_error_bars(Answer<T>& answer) const;
  /// Whether they crowd into some of the rows, as in one block of a block-diagonal matrix. They can
  /// then fit anything there, though they are few beside all the rows.
  bool crowd_some_rows(const T* active, double non_zeros) const;

 private:
  const Job<T>& job_;
  std::vector<std::size_t> columns_;
  std::vector<double> coherence_;
};

}  // namespace unmix::recovery
