// How far a fit can be trusted, judged without assuming that samples are independent.
#pragma once

#include "separate/search.h"

namespace unmix::separation {

/// For each source, in the order of the rows of W. `Separation` says what each is.
struct Diagnosis {
  Eigen::ArrayXd non_gaussianity;
  Eigen::Array<bool, Eigen::Dynamic, 1> identifiable;
  Eigen::ArrayXd interference;
  Eigen::ArrayXd lagged_coherence;
  bool separated;
};

/// `adapted` is the fit with a score for each source, if there is one.
Diagnosis diagnose(const WhiteData& data, const Score& score, const Solution& found,
                   const std::optional<Iterate>& adapted);

}  // namespace unmix::separation
