// The Gaussian posterior of Y = AX + W when only some rows of X, the support, are not 0. Row i has
// the prior variance g[i] times the noise variance, and all else here is in units of that too:
//
//   covariance = (A'A + diag(1 / g))^-1,   mean = covariance A'Y       on the support     (1)
//   C = I + A diag(g) A',   energy = tr Y'C^-1 Y = |Y - A mean|^2 + |mean|^2 / g          (2)
//
// A column enters or leaves by a change of rank one, as in Tipping and Faul (2003).
#pragma once

#include <array>

#include "steps/candidates.h"
#include "steps/dictionary.h"

namespace unmix {

/// Members whose values have a squared correlation above this can hardly be moved one at a time.
inline constexpr double kLeastCoupling = 0.1;

template <class E>
class SupportPosterior {
 public:
  static constexpr std::size_t kParts = Dictionary<E>::kParts;

  struct Member {
    typename Dictionary<E>::ColumnPointer column;
    double ratio;  ///< g
  };

  /// With an empty support. It refers to the first two arguments. Only YY' matters to the
  /// evidence, so `y` may stand for more `snapshots` than it has columns.
  SupportPosterior(const Dictionary<E>& dictionary, const MatrixOf<E>& y, double snapshots = 1);

  Index size() const { return std::ssize(members); }
  double snapshots() const { return snapshots_; }
  Index column_of(Index member) const { return members[member].column->index; }
  double variance_of(Index member) const { return std::real(covariance(member, member)); }
  Index member_of(Index column) const {
    return std::ranges::find(members, column,
                             [](const Member& each) { return each.column->index; }) -
           members.begin();
  }
  /// How much the energy would rise without this member.
  double energy_explained_by(Index member) const {
    return mean.row(member).squaredNorm() / variance_of(member);
  }
  /// The member whose value is most correlated with this one's, and their squared correlation.
  std::pair<Index, double> partner_of(Index member) const;
  /// The number of directions that the data determine, of as many as there are members.
  double degrees_of_freedom() const;
  const Dictionary<E>& dictionary() const { return *dictionary_; }
  const Candidates& candidates_of_empty_support() const { return of_empty_support_; }

  /// Eqs. 1 and 2 afresh, for any new `members`. That leaves the candidates as they are.
  void solve();
  /// `solve`, and then the candidates afresh.
  void refresh();

  void add(Index column, double ratio);
  /// The candidates as they would be without this member, which is then one of them.
  const Candidates& candidates_without(Index member);
  /// Removes the member that `candidates_without` was last given. The last member takes its place.
  void remove(Index member);
  /// Changes a member's ratio, or with 0 removes it likewise. Only `mean` and `covariance` follow.
  void revise(Index member, double ratio);

  /// Lets a column be a candidate, or not.
  void allow(Index column, bool allowed);

  std::vector<Member> members;
  MatrixOf<E> covariance;
  MatrixOf<E> mean;
  double energy = 0;
  double residual = 0;         ///< |Y - A mean|^2, as of the last `solve`
  double log_determinant = 0;  ///< Of C
  Candidates candidates;
  /// For each column, the sparsity below which it is lost in rounding. A member's is infinite.
  Padded<double> least_sparsity;

 private:
  /// Sets `direction_` to the members' overlaps times `weights`, plus those of `extra`.
  void combine_overlaps(const Eigen::Ref<const VectorOf<E>>& weights,
                        const typename Dictionary<E>::Column* extra = nullptr);
  void change_candidates(const Candidates& from, double weight, Candidates& to);

  const Dictionary<E>* dictionary_;
  const MatrixOf<E>* y_;
  double snapshots_;
  Candidates of_empty_support_;
  Candidates spare_;
  MatrixOf<E> factor_;    ///< F, with F'F the covariance
  MatrixOf<E> whitened_;  ///< F A'Y
  std::array<Padded<double>, kParts> direction_;
  VectorOf<E> coefficients_;  ///< One for each snapshot
};

}  // namespace unmix
