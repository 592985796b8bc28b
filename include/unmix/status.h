#pragma once

#include <cstdint>

namespace unmix {

/// The outcome of one problem of a batch. One problem's failure never affects another.
enum class Status : std::uint8_t {
  kOk = 0,
  /// A NaN, an infinity, a negative variance or a covariance that is not Hermitian.
  kInvalidInput = 1,
  /// A matrix that had to be inverted is singular.
  kSingular = 2,
  /// The iteration did not settle on an answer that explains the measurements.
  kNotConverged = 3,
  /// The matrix breaks what the method assumes, as correlated columns do for AMP.
  kUnsuited = 4,
};

}  // namespace unmix
