#pragma once

#include "unmix/detect.h"

namespace unmix {

/// Blocks of T vectors and P pilots, each block with one unknown H. Leading dimensions broadcast.
struct BlockProblem {
  ArrayView y = {};         ///< [..., T, M]
  ArrayView y_pilots = {};  ///< [..., P, M]
  ArrayView pilots = {};    ///< [..., P, K], of rank K
  ArrayView noise = {};  ///< E|w|^2, a scalar or [...]; if not given, it is learned for each block
};

/// The batch of the detection is [..., T]. There are no priors, so `extrinsic` is left empty.
template <Precision T>
struct BlockDetection : Detection<T> {
  std::vector<std::complex<T>> h;  ///< [..., M, K]
  std::vector<double> noise;       ///< [...]
};

/// Estimates H and the noise from the pilots and the data together, and then detects, allowing for
/// the error left in H. A block with a NaN among its pilots, or with pilots of its own that cannot
/// identify H, gets a status, and its h and noise are NaN. A wrong call throws
/// `std::invalid_argument`.
template <Precision T = float>
BlockDetection<T> detect_block(const BlockProblem& problem,
                               const std::vector<Constellation>& modulation,
                               const DetectOptions& options = {}, const Execution& execution = {});

}  // namespace unmix
