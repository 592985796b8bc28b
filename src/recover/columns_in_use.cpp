#include "recover/columns_in_use.h"

#include <numeric>

namespace unmix::recovery {
namespace {

double inflation(double coherence) { return 1 / std::max(1 - coherence, 1e-12); }

template <class T>
bool assumes_orthogonal_columns(const Job<T>& job) {
  if (job.settings.solver == Solver::kEp || job.settings.solver == Solver::kSbl) return false;
  // A Gaussian prior or a denoiser does not try to tell neighbours apart, and with a basis only the
  // mean of the error bars is reported.
  const auto* mixture = job.options.prior ? std::get_if<Mixture>(&*job.options.prior) : nullptr;
  const bool is_gaussian =
      mixture != nullptr && mixture->components == 1 && mixture->bounds == Bounds{};
  return !is_gaussian && !job.prior->calls_back() && !job.a.samples_transform_in_basis();
}

}  // namespace

template <class T>
ColumnsInUse<T>::ColumnsInUse(const Job<T>& job, const T* x, const T* var) : job_(job) {
  constexpr std::size_t kMostOperations = std::size_t{1} << 29U;
  if (!assumes_orthogonal_columns(job)) return;
  const Layout& layout = job.layout;
  const Eigen::ArrayX<T> energy = sum_by_element(view(x, job.columns()).square(), layout);
  // Where no element stands clear, those that come nearest carry the answer.
  const T spread = var == nullptr ? 0 : sum_by_element(view(var, job.columns()), layout).maxCoeff();
  const T least = std::min(spread, energy.maxCoeff()) / 4;
  columns_.resize(layout.elements);
  std::size_t count = 0;
  for (std::size_t j = 0; j < layout.elements; ++j) {
    columns_[count] = j;
    count += energy[j] > least;
  }
  columns_.resize(count);
  if (const std::size_t most = 1 + kMostOperations / (job.a.rows() * layout.elements);
      count > most) {
    std::ranges::nth_element(columns_, columns_.begin() + static_cast<Index>(most), std::greater(),
                             [&](std::size_t j) { return energy[j]; });
    columns_.resize(most);
  }
  coherence_ = job.a.template coherence<T>(columns_, layout.parts);
}

template <class T>
ColumnsInUse<T>::ColumnsInUse(const Job<T>& job, const T* x) : job_(job) {
  if (!assumes_orthogonal_columns(job)) return;
  const T* const end = x + job.layout.snapshot_size();
  const T largest = view(x, job.layout.snapshot_size()).abs().maxCoeff();
  const T* const found = std::find_if(x, end, [=](T value) { return std::abs(value) == largest; });
  if (found == end) return;
  columns_ = {(found - x) / job.layout.parts};
  coherence_ = job.a.template coherence<T>(columns_, job.layout.parts);
}

template <class T>
double ColumnsInUse<T>::worst_inflation() const {
  return empty() ? 1 : inflation(std::ranges::max(coherence_));
}

template <class T>
void ColumnsInUse<T>::widen_error_bars(Answer<T>& answer) const {
  const Layout& layout = job_.layout;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    for (std::size_t first = columns_[i] * layout.parts; first < layout.size();
         first += layout.snapshot_size()) {
      auto var = view(answer.var.data() + first, layout.parts);
      // At worst the whole of the element belongs to its neighbour.
      var = (var * static_cast<T>(inflation(coherence_[i])))
                .min(var + view(answer.x.data() + first, layout.parts).square().mean());
    }
  }
}

template <class T>
bool ColumnsInUse<T>::crowd_some_rows(const T* active, double non_zeros) const {
  const OperatorModel& a = job_.a;
  if (empty() || !a.can_factorise() || a.source->storage == OperatorModel::Storage::kTransform)
    return false;
  // Columns that share n rows have a coherence of 2 ln N / n by chance, which rules most cases out.
  const double mean_coherence =
      std::reduce(coherence_.begin(), coherence_.end()) / static_cast<double>(coherence_.size());
  const double shared_rows =
      2 * std::log(a.columns()) / (mean_coherence * static_cast<double>(job_.layout.parts));
  if (!(shared_rows < static_cast<double>(a.rows()) && non_zeros > kCrowded / 2 * shared_rows))
    return false;

  const Matrix& footprints = a.footprints();
  Vector load = Vector::Zero(footprints.rows());
  double own = 0;
  for (Index j = 0; j < footprints.cols(); ++j) {
    if (active[j * job_.layout.parts] < 0.5) continue;
    load += footprints.col(j);
    own += footprints.col(j).squaredNorm();
  }
  const double others_a_row = (load.squaredNorm() - own) / load.sum();
  return others_a_row > std::max(kCrowded / 2, 1.25 * load.mean());
}

template class ColumnsInUse<float>;
template class ColumnsInUse<double>;

}  // namespace unmix::recovery
