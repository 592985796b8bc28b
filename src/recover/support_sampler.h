// A Gibbs sampler over the supports of a sparse x, with the values and the noise integrated out.
// The density of x is uniform beforehand. With k other members and N columns, a move is:
//
//   a member leaves its place, or a new place opens with a variance from the slab's prior     (1)
//   the place stays empty with weight 1, or takes column j with weight
//   (its Bayes factor) / (N - k)                                                              (2)
//
// Two neighbours can stand in for a column between them so well that neither can leave alone. So:
//
//   a member moves by a Metropolis step with its partner's place summed over,
//   and that place is then drawn by Eq. 2                                                     (3)
#pragma once

#include <numeric>

#include "core/parallel.h"
#include "recover/slab_prior.h"
#include "steps/noise_model.h"

namespace unmix::recovery {

template <class E>
class SupportSampler {
  static constexpr double kHalf = NoiseModel<E>::kHalf;
  static constexpr Index kNone = -1;
  static constexpr double kOpening = 1.0 / 3;  ///< The share of moves that open a new place

 public:
  using Members = std::vector<typename SupportPosterior<E>::Member>;

  /// If `sign` is not 0, only supports whose real means have that sign are visited.
  SupportSampler(SupportPosterior<E>& posterior, const NoiseModel<E>& noise_model, double sign,
                 Index most_members)
      : posterior_(posterior),
        noise_model_(noise_model),
        sign_(sign),
        most_members_(most_members),
        energies_(posterior.dictionary().energies),
        weights_(energies_.size()),
        order_(energies_.size()) {
    for (Index k = 0; k < std::min(most_members, energies_.size()); ++k)
      log_priors_.push_back(
          log_priors_.back() +
          std::log(static_cast<double>(k + 1) / static_cast<double>(energies_.size() - k)));
    sort_columns();
  }

  /// Gives each member about one move, and tells `visit` after each whether the state is new.
  template <class Visit>
  void sweep(const Visit& visit) {
    heartbeat();
    slab_.redraw(noise());
    for (Index member = 0; member < posterior_.size(); ++member) {
      const double energy_before = posterior_.energy_explained_by(member);
      if (move_pair(member)) clear_rounding(energy_before);
    }
    visit(true);
    for (Index moves = 3 * posterior_.size() / 2 + 8; moves > 0; --moves) visit(move());
  }

  /// Goes to these members, less half of those that others could replace.
  void restart_near(const Members& members) {
    posterior_.members = members;
    posterior_.solve();
    Members staying;
    const double decisive = 3 * std::log(energies_.size());
    for (Index i = 0; i < posterior_.size(); ++i) {
      const bool is_firm = partner_of(i) == kNone && log_factor_of(i) > decisive;
      if (is_firm || random_.uniform() < 0.5) staying.push_back(posterior_.members[i]);
    }
    posterior_.members = staying;
    posterior_.solve();
  }

  /// Of the support, less a constant.
  double log_posterior() const {
    constexpr double kWrongSign = 100;  // Nats. The chain leaves such states, but may start in one
    return log_priors_[posterior_.size()] - exponent() * std::log(energy()) -
           slab_.reals / 2 * posterior_.log_determinant -
           kWrongSign * static_cast<double>(count_wrong_signs());
  }

  /// Its posterior mean, given the support.
  double noise() const {
    return noise_model_.likeliest_noise(posterior_.energy,
                                        std::max(noise_model_.samples - 1 / kHalf, 1.0));
  }

 private:
  /// Eqs. 1 and 2. Returns whether the state changed.
  bool move() {
    const bool opens = random_.uniform() < kOpening;
    if (opens ? posterior_.size() >= most_members_ : posterior_.size() == 0) return false;
    const Index member = opens ? kNone : static_cast<Index>(random_.below(posterior_.size()));
    const double t = opens ? slab_.draw() : slab_.scale_of(member);
    const Index old_column = opens ? kNone : posterior_.column_of(member);
    const Index column = draw(weigh(member, t), old_column);
    if (column == old_column) return false;

    const double energy_before = energy() + (opens ? 0 : posterior_.energy_explained_by(member));
    if (sign_ != 0) before_ = posterior_.members;
    const double log_before = sign_ != 0 ? log_posterior() : 0;
    if (!opens) posterior_.remove(member);
    add(column, t);
    clear_rounding(energy_before);
    return count_wrong_signs() == 0 || mend_signs(log_before);
  }

  /// With next to no noise, a change of rank one cancels nearly all the digits of the energy.
  void clear_rounding(double energy_before) {
    if (!(posterior_.energy > 1e-10 * energy_before) || !std::isfinite(posterior_.log_determinant))
      posterior_.refresh();
  }

  /// Drops members whose means have the wrong sign, and keeps the result by Metropolis's rule.
  /// Otherwise it returns to the members in `before_`.
  bool mend_signs(double log_before) {
    while (count_wrong_signs() > 0) {
      Index worst = 0;
      (sign_ * posterior_.mean.col(0).real().array() /
       posterior_.covariance.diagonal().real().array().sqrt())
          .minCoeff(&worst);
      remove(posterior_.column_of(worst));
    }
    if (std::log(random_.uniform()) < log_posterior() - log_before) return true;
    posterior_.members = before_;
    posterior_.refresh();
    return false;
  }

  /// Eq. 3, if the member has a partner. Returns whether it has.
  bool move_pair(Index member) {
    const Index partner = partner_of(member);
    if (partner == kNone) return false;
    const Index old_first = posterior_.column_of(member);
    const Index old_second = posterior_.column_of(partner);
    const double first_t = slab_.scale_of(member);
    const double second_t = slab_.scale_of(partner);
    const Index wrong_signs = count_wrong_signs();
    const double log_old = weigh(partner, second_t).log_total();
    posterior_.remove(partner);

    const double log_old_first = log_factor_of(posterior_.member_of(old_first));
    remove(old_first);
    const auto [first, log_proposal_odds] = propose(posterior_.candidates, old_first);
    Index second = kNone;
    if (first != kNone) {
      add(first, first_t);
      const double log_first = log_factor_of(posterior_.size() - 1);
      const Weights weights = weigh(kNone, second_t);
      if (std::log(random_.uniform()) <
          log_first + weights.log_total() - log_old_first - log_old - log_proposal_odds) {
        add(second = draw(weights, kNone), second_t);
        if (count_wrong_signs() <= wrong_signs) return true;
      }
    }
    remove(second);
    remove(first);
    add(old_first, first_t);
    add(old_second, second_t);
    return true;
  }

  void add(Index column, double t) {
    if (column != kNone) posterior_.add(column, slab_.ratio_of(column, t));
  }

  void remove(Index column) {
    if (column == kNone) return;
    const Index member = posterior_.member_of(column);
    posterior_.candidates_without(member);
    posterior_.remove(member);
  }

  /// The posterior's energy, and that which the noise's prior adds.
  double energy() const {
    return std::max(posterior_.energy + noise_model_.rate / kHalf,
                    noise_model_.least * noise_model_.samples);
  }
  double exponent() const { return kHalf * noise_model_.samples + noise_model_.shape; }

  /// A member's own Bayes factor, which is known without the cancellation in the candidates'.
  double log_factor_of(Index member) const {
    if (sign_ * std::real(posterior_.mean(member, 0)) < 0) return -HUGE_VAL;
    return exponent() * std::log1p(posterior_.energy_explained_by(member) / energy()) -
           slab_.reals / 2 *
               std::log(posterior_.members[member].ratio / posterior_.variance_of(member));
  }

  /// The weights of Eq. 2, each over exp(log_unit). Those of the candidates are in `weights_`.
  struct Weights {
    double total() const { return staying + empty + candidates; }
    double log_total() const { return log_unit + std::log(total()); }

    double log_unit, staying, empty, candidates, candidate_unit;
  };

  Weights weigh(Index member, double t) {
    const bool leaves = member != kNone;
    const double lost = leaves ? posterior_.energy_explained_by(member) : 0;
    const double least = std::max(
        noise_model_.least * noise_model_.samples + noise_model_.rate / kHalf, 1e-13 * lost);
    const double own = leaves ? log_factor_of(member) : -HUGE_VAL;
    // The two kinds of move are not equally frequent.
    const auto free_columns =
        static_cast<double>(energies_.size() - posterior_.size() + (leaves ? 1 : 0));
    const double empty = std::log(free_columns * kOpening / (1 - kOpening));
    // All the columns below this together would be drawn once in ten thousand moves.
    const double negligible = std::max(own, empty) - std::log(1e4 * free_columns);
    const BayesFactors factors{t,
                               slab_.multipliers(),
                               posterior_.least_sparsity,
                               slab_.reals / 2,
                               energy() + lost,
                               least,
                               exponent(),
                               sign_,
                               negligible};
    const Candidates& candidates =
        leaves ? posterior_.candidates_without(member) : posterior_.candidates;
    const double peak = dispatch(active_isa(), [&](auto tag) {
      return CandidateKernels<tag>::weigh(candidates, factors, weights_);
    });
    const double top = std::max({peak, own, empty});
    const double unit = std::exp(peak - top);
    return {top, std::exp(own - top), std::exp(empty - top),
            unit * Vector::Map(weights_, energies_.size()).sum(), unit};
  }

  Index draw(const Weights& weights, Index staying) {
    double rest = random_.uniform() * weights.total();
    if (!((rest -= weights.staying) > 0)) return staying;
    if (!((rest -= weights.empty) > 0)) return kNone;
    return column_at(rest / weights.candidate_unit, staying);
  }

  /// Where the running sum of `weights_` passes `position`.
  Index column_at(double position, Index otherwise) const {
    for (const Index column : order_) {
      if ((position -= weights_.data()[column]) < 0) return column;
    }
    return otherwise;
  }

  /// The member whose value is most correlated with this one's, if they are much correlated.
  Index partner_of(Index member) const {
    const auto [partner, squared_correlation] = posterior_.partner_of(member);
    return squared_correlation > kLeastCoupling ? partner : kNone;
  }

  /// Draws another column by a power of the energy that it would explain, which is far flatter than
  /// its Bayes factor. Returns it, and the log-odds of drawing it over drawing `old`.
  std::pair<Index, double> propose(const Candidates& candidates, Index old) {
    const auto view = [&](const double* values) {
      return Eigen::ArrayXd::Map(values, energies_.size());
    };
    auto weights = Eigen::ArrayXd::Map(weights_, energies_.size());
    weights = (view(candidates.sparsity) > view(posterior_.least_sparsity))
                  .select(view(candidates.power) / view(candidates.sparsity), 0);
    weights = (weights / weights.maxCoeff()).square().square();
    const double old_weight = std::exchange(weights[old], 0);
    const double total = weights.sum();
    const Index column = column_at(random_.uniform() * total, kNone);
    if (column == kNone) return {kNone, 0};
    return {column, std::log(weights[column] / total * (total + old_weight - weights[column]) /
                             old_weight)};
  }

  Index count_wrong_signs() const {
    return sign_ == 0 ? 0 : (sign_ * posterior_.mean.col(0).real().array() < 0).count();
  }

  /// Columns are drawn in an order that the data decide, so shuffling them changes nothing.
  void sort_columns() {
    const double* const power = posterior_.candidates_of_empty_support().power;
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, std::greater(), [&](Index j) { return power[j]; });
  }

  SupportPosterior<E>& posterior_;
  NoiseModel<E> noise_model_;
  double sign_;
  Index most_members_;
  const Vector& energies_;
  Padded<double> weights_;
  std::vector<Index> order_;
  std::vector<double> log_priors_ = {0};  ///< Of a support of each size
  Members before_;
  RandomStream random_{0};
  SlabPrior<E> slab_{posterior_, random_};
};

}  // namespace unmix::recovery
