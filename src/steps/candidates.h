// What each column of A could add to a sparse model. With C the covariance of y under that model,
// over the noise variance, column a has the sparsity s = a'C^-1 a and the quality q = a'C^-1 y.
#pragma once

#include "core/isa.h"
#include "core/padded.h"

namespace unmix {

struct Candidates {
  Candidates(std::size_t size, std::size_t parts, std::size_t snapshots)
      : size(size),
        parts(parts),
        snapshots(snapshots),
        sparsity(size),
        power(size),
        qualities(parts * snapshots * padded<double>(size)) {}

  double* quality(std::size_t snapshot, std::size_t part) {
    return qualities.data() + (snapshot * parts + part) * padded<double>(size);
  }
  const double* quality(std::size_t snapshot, std::size_t part) const {
    return qualities.data() + (snapshot * parts + part) * padded<double>(size);
  }

  std::size_t size, parts, snapshots;
  Padded<double> sparsity;
  Padded<double> power;  ///< |q|^2, summed over the snapshots
  Padded<double> qualities;
};

/// A change of rank one in C^-1: s += weight |c|^2, and q += c times each snapshot's coefficient.
struct RankOneChange {
  double* const* direction;  ///< The parts of c
  double weight;
  const double* coefficients;  ///< With their parts interleaved
};

/// With the noise variance integrated out, a column whose prior variance is g times that
/// multiplies the evidence by (1 + g s)^-dimensions (1 - g |q|^2 / (1 + g s) / energy)^-exponent.
struct BayesFactors {
  double scale;  ///< g is this times the column's entry of `multipliers`
  const double* multipliers;
  const double* least_sparsity;  ///< A column with less is left out
  double dimensions;
  double energy;
  double least_energy;  ///< What no column can explain
  double exponent;
  double sign;              ///< If not 0, a real q must have this sign
  double least_log_factor;  ///< A column that cannot reach this is left out
};

template <Isa kIsa>
struct CandidateKernels {
  /// `to` may be `from`.
  static void change(const Candidates& from, const RankOneChange& change, Candidates& to);
  /// Writes the factors over the largest of them, and returns the logarithm of that.
  static double weigh(const Candidates& candidates, const BayesFactors& factors, double* weights);
};

}  // namespace unmix
