#include "steps/support_posterior.h"

#include "simd/product.h"

namespace unmix {
namespace {

template <class E>
E quality_at(const Candidates& candidates, Index column, Index snapshot) {
  const double re = candidates.quality(snapshot, 0)[column];
  if constexpr (std::is_same_v<E, double>)
    return re;
  else
    return {re, candidates.quality(snapshot, 1)[column]};
}

/// matrix += factor left right^T. For matrices this small, Eigen's own spends its time allocating.
template <class E, class Right>
void add_outer_product(MatrixOf<E>& matrix, double factor, const VectorOf<E>& left,
                       const Right& right) {
  for (Index k = 0; k < matrix.cols(); ++k) matrix.col(k) += left * (factor * right[k]);
}

}  // namespace

template <class E>
SupportPosterior<E>::SupportPosterior(const Dictionary<E>& dictionary, const MatrixOf<E>& y,
                                      double snapshots)
    : candidates(dictionary.size(), kParts, y.cols()),
      least_sparsity(dictionary.size()),
      dictionary_(&dictionary),
      y_(&y),
      snapshots_(snapshots),
      of_empty_support_(candidates),
      spare_(candidates),
      coefficients_(y.cols()) {
  std::ranges::fill(direction_, least_sparsity);
  const auto size = static_cast<Index>(dictionary.size());
  Vector::Map(of_empty_support_.sparsity, size) = dictionary.energies;
  for (Index l = 0; l < y.cols(); ++l) {
    double* const parts[] = {of_empty_support_.quality(l, 0),
                             of_empty_support_.quality(l, kParts - 1)};
    dictionary.correlate(y.col(l), parts);
    for (std::size_t part = 0; part < kParts; ++part)
      Vector::Map(of_empty_support_.power, size) += Vector::Map(parts[part], size).cwiseAbs2();
  }
  refresh();
}

template <class E>
double SupportPosterior<E>::degrees_of_freedom() const {
  double sum = 0;
  for (Index i = 0; i < size(); ++i) sum += 1 - variance_of(i) / members[i].ratio;
  return sum;
}

template <class E>
std::pair<Index, double> SupportPosterior<E>::partner_of(Index member) const {
  Eigen::ArrayXd squares =
      covariance.col(member).array().abs2() / covariance.diagonal().real().array();
  squares[member] = 0;
  Index partner = 0;
  const double largest = squares.maxCoeff(&partner);
  return {partner, largest / variance_of(member)};
}

template <class E>
void SupportPosterior<E>::solve() {
  MatrixOf<E> precision = MatrixOf<E>::Zero(size(), size());
  MatrixOf<E> overlaps(size(), y_->cols());
  for (Index k = 0; k < size(); ++k) {
    for (Index i = k; i < size(); ++i) precision(i, k) = members[k].column->overlap(column_of(i));
    precision(k, k) += 1 / members[k].ratio;
    for (Index l = 0; l < y_->cols(); ++l)
      overlaps(k, l) = quality_at<E>(of_empty_support_, column_of(k), l);
  }
  std::optional<MatrixOf<E>> factor = inverse_factor(std::move(precision));
  if (!factor) {  // Rounding let in a column that the others span
    members.pop_back();
    return refresh();
  }
  factor_ = std::move(*factor);
  covariance = inner(factor_, factor_);
  whitened_ = product(factor_, overlaps);
  mean = inner(factor_, whitened_);
  MatrixOf<E> error = *y_;
  energy = log_determinant = 0;
  for (Index i = 0; i < size(); ++i) {
    add_outer_product(error, -1, members[i].column->values, mean.row(i));
    energy += mean.row(i).squaredNorm() / members[i].ratio;
    log_determinant += std::log(members[i].ratio / std::norm(factor_(i, i)));
  }
  energy += residual = error.squaredNorm();
}

template <class E>
void SupportPosterior<E>::refresh() {
  solve();
  candidates = of_empty_support_;
  for (Index column = 0; column < dictionary_->energies.size(); ++column) allow(column, true);
  for (Index i = 0; i < size(); ++i) {
    combine_overlaps(factor_.row(i).head(i + 1).adjoint());
    coefficients_ = -whitened_.row(i).transpose();
    change_candidates(candidates, -1, candidates);
    allow(column_of(i), false);
  }
}

template <class E>
void SupportPosterior<E>::add(Index index, double ratio) {
  const Index count = size();
  const auto column = dictionary_->column(index);
  VectorOf<E> overlaps(count);
  for (Index i = 0; i < count; ++i) overlaps[i] = column->overlap(column_of(i));
  const VectorOf<E> regression = -(covariance * overlaps);
  const double variance = 1 / (1 / ratio + std::max(candidates.sparsity.data()[index], 0.0));
  log_determinant += std::log(ratio / variance);
  energy -= variance * candidates.power.data()[index];
  for (Index l = 0; l < y_->cols(); ++l)
    coefficients_[l] = -variance * quality_at<E>(candidates, index, l);
  combine_overlaps(regression, column.get());
  change_candidates(candidates, -variance, candidates);

  add_outer_product(mean, -1, regression, coefficients_);
  mean.conservativeResize(count + 1, Eigen::NoChange);
  mean.row(count) = -coefficients_.transpose();
  add_outer_product(covariance, variance, regression, regression.conjugate());
  covariance.conservativeResize(count + 1, count + 1);
  covariance.col(count).head(count) = variance * regression;
  covariance.row(count).head(count) = variance * regression.adjoint();
  covariance(count, count) = variance;
  members.push_back({column, ratio});
  allow(index, false);
}

template <class E>
const Candidates& SupportPosterior<E>::candidates_without(Index member) {
  const double precision = 1 / variance_of(member);
  combine_overlaps(covariance.col(member));
  coefficients_ = mean.row(member).transpose() * precision;
  change_candidates(candidates, precision, spare_);
  return spare_;
}

template <class E>
void SupportPosterior<E>::remove(Index member) {
  energy += energy_explained_by(member);
  log_determinant -= std::log(members[member].ratio / variance_of(member));
  std::swap(candidates, spare_);
  revise(member, 0);
}

template <class E>
void SupportPosterior<E>::revise(Index member, double ratio) {
  const double change = ratio > 0 ? 1 / ratio - 1 / members[member].ratio : 0;
  const double weight =
      ratio > 0 ? change / (1 + change * variance_of(member)) : 1 / variance_of(member);
  const VectorOf<E> column = covariance.col(member);
  coefficients_ = mean.row(member).transpose() * weight;
  add_outer_product(mean, -1, column, coefficients_);
  add_outer_product(covariance, -weight, column, column.conjugate());
  members[member].ratio = ratio;
  if (ratio > 0) return;

  const Index last = size() - 1;
  allow(column_of(member), true);
  members[member] = members[last];
  members.pop_back();
  mean.row(member) = mean.row(last);
  mean.conservativeResize(last, Eigen::NoChange);
  covariance.row(member) = covariance.row(last);
  covariance.col(member) = covariance.col(last);
  covariance.conservativeResize(last, last);
}

template <class E>
void SupportPosterior<E>::combine_overlaps(const Eigen::Ref<const VectorOf<E>>& weights,
                                           const typename Dictionary<E>::Column* extra) {
  Scratch scratch;
  // Far columns of a banded matrix have weights that are lost in rounding.
  const double negligible = 1e-28 * weights.squaredNorm();
  auto* const terms = scratch.take<Term<double>>(kParts * weights.size() + 1);
  for (std::size_t part = 0; part < kParts; ++part) {
    std::size_t count = 0;
    if (extra != nullptr) terms[count++] = {1, extra->overlaps[part]};
    for (Index i = 0; i < weights.size(); ++i) {
      if (std::norm(weights[i]) <= negligible) continue;
      const Rows<double>& overlaps = members[i].column->overlaps;
      terms[count++] = {std::real(weights[i]), overlaps[part]};
      if (kParts == 2)
        terms[count++] = {part == 0 ? -std::imag(weights[i]) : std::imag(weights[i]),
                          overlaps[1 - part]};
    }
    weighted_sum<double>({terms, count}, dictionary_->size(), direction_[part]);
  }
}

template <class E>
void SupportPosterior<E>::change_candidates(const Candidates& from, double weight, Candidates& to) {
  double* const parts[] = {direction_[0], direction_[kParts - 1]};
  const RankOneChange change{parts, weight, reinterpret_cast<const double*>(coefficients_.data())};
  dispatch(active_isa(), [&](auto tag) { CandidateKernels<tag>::change(from, change, to); });
}

template <class E>
void SupportPosterior<E>::allow(Index column, bool allowed) {
  least_sparsity.data()[column] = allowed ? 1e-10 * dictionary_->energies[column] : HUGE_VAL;
}

template class SupportPosterior<double>;
template class SupportPosterior<std::complex<double>>;

}  // namespace unmix
