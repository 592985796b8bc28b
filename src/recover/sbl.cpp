#include "recover/sbl.h"

#include "recover/support_average.h"
#include "recover/support_sampler.h"
#include "steps/relevance.h"
#include "unmix/ascent.h"

namespace unmix::recovery {
namespace {

template <class E>
std::shared_ptr<const Dictionary<E>> dictionary_of(const OperatorModel& a) {
  constexpr std::size_t kParts = Dictionary<E>::kParts;
  const LinearMap<double>& map = *a.plain<double>(kParts).map;
  const auto apply = [&map](const VectorOf<E>& vector, bool adjoint) -> VectorOf<E> {
    Scratch scratch;
    const RowList<double> in = take_rows<double>(scratch, 1, vector.size() * kParts);
    const RowList<double> out = take_rows<double>(scratch, 1, adjoint ? map.columns : map.rows);
    VectorOf<E>::Map(reinterpret_cast<E*>(in[0]), vector.size()) = vector;
    adjoint ? map.adjoint(in, out, {.maybe_sparse = true})
            : map.forward(in, out, {.maybe_sparse = true});
    return VectorOf<E>::Map(reinterpret_cast<const E*>(out[0]),
                            (adjoint ? map.columns : map.rows) / kParts);
  };
  return std::make_shared<const Dictionary<E>>(
      a.column_energies(),
      [=, size = a.columns()](Index j) { return apply(VectorOf<E>::Unit(size, j), false); },
      [=](const VectorOf<E>& vector) { return apply(vector, true); });
}

/// Orthonormal columns that span the rows of `y`, if there are fewer rows than snapshots.
template <class E>
MatrixOf<E> row_space(const MatrixOf<E>& y) {
  if (y.cols() <= y.rows()) return {};
  const Eigenpairs<E> pairs(lower_gram(y, Side::kPlain));
  // Very little noise would be distorted by the rounding of the Gram matrix.
  if (!(pairs.values[0] > 1e-8 * pairs.values.maxCoeff())) return {};
  return inner(y, pairs.vectors) * pairs.values.cwiseSqrt().cwiseInverse().asDiagonal();
}

template <class E>
class Sbl {
  static constexpr std::size_t kParts = Dictionary<E>::kParts;

 public:
  /// Variances are those of a whole element.
  struct Input {
    MatrixOf<E> y;
    std::optional<double> given_noise;
    double least_noise;
    double sign;
    int max_iter;
    double tol;
  };

  Sbl(const Dictionary<E>& dictionary, Input input)
      : input_(std::move(input)),
        rotation_(row_space(input_.y)),
        y_(rotation_.size() > 0 ? product(input_.y, rotation_) : input_.y),
        model_(ascend(dictionary)) {}

  template <class T>
  void answer(const Job<T>& job, Answer<T>& answer) {
    const SupportAverage<E> average = sample(answer);
    const MatrixOf<E> mean = rotation_.size() > 0 ? outer<E>(average.mean.transpose(), rotation_)
                                                  : average.mean.transpose();
    const Vector& active = average.active;
    const Vector variance = average.variance / (kParts * mean.cols());
    std::copy_n(reinterpret_cast<const double*>(mean.data()), job.columns(), answer.x.data());
    answer.noise = average.noise / kParts;
    const double density = std::clamp(active.mean(), 1e-9, 1 - 1e-9);
    const double power = mean.squaredNorm() / static_cast<double>(job.columns()) + variance.mean();
    answer.prior = {{{1 - density, 0, 0}, {density, 0, power / density + kLeastPower}}, {}};

    for (std::size_t i = 0; i < job.columns(); ++i) {
      const auto j = static_cast<Index>(job.layout.element_of(i));
      // Nothing is known of the element of a zero column but its prior.
      const bool is_measured = model_.posterior.dictionary().energies[j] > 0;
      answer.var.data()[i] = static_cast<T>(is_measured ? variance[j] : power);
      answer.active.data()[i] = static_cast<T>(is_measured ? active[j] : density);
    }

    // The degrees of freedom of a posterior mean are the variance of Ax over the noise.
    MatrixOf<E> residual = input_.y;
    for (Index j = 0; j < active.size(); ++j) {
      if (active[j] > 0)
        residual.noalias() -= model_.posterior.dictionary().column(j)->values * mean.row(j);
    }
    const double freedom = (average.misfit - residual.squaredNorm()) / (average.noise * samples());
    answer.left_out_error = residual.squaredNorm() /
                            (kParts * samples() * std::pow(std::clamp(1 - freedom, 0.05, 1.0), 2));
  }

 private:
  struct Effort {
    double first_share;  ///< See `RelevanceModel`
    /// States count in full down to this many nats below the best, times the root of its members.
    double depth;
    double fewest_chains;
    int sweeps;  ///< Of a chain. Fewer than half are its warm-up
  };

  /// A sign narrows the posterior and blocks some of the ways between its modes, so the ascent then
  /// lets more columns in before it prunes them, and more chains are run. Many snapshots leave
  /// little doubt of the support, and make each move dearer.
  Effort effort() const {
    if (input_.sign != 0) return {0.25, 1.5, 5.5, 5};
    return input_.y.cols() >= 8 ? Effort{0.5, 4, 1.5, 3} : Effort{0.5, 4, 2.5, 5};
  }

  double samples() const { return static_cast<double>(input_.y.size()); }

  /// A sweep costs N k^2 operations, and more members than measurements need several snapshots.
  Index most_members(const Dictionary<E>& dictionary) const {
    constexpr double kMostOperations = 0x1p30;
    const auto affordable = static_cast<Index>(
        std::sqrt(kMostOperations / static_cast<double>(kParts * kParts * dictionary.size())));
    return std::min(affordable, input_.y.rows() * std::min<Index>(input_.y.cols(), 2));
  }

  /// Step 1. The noise falls from the power of y as columns enter, but not below a given level.
  RelevanceModel<E> ascend(const Dictionary<E>& dictionary) const {
    const NoiseModel<E> noise{
        .samples = samples(),
        .least = std::max(input_.given_noise.value_or(0), input_.least_noise)};
    RelevanceModel<E> start({dictionary, y_, static_cast<double>(input_.y.cols())}, noise,
                            std::max(0.1 * input_.y.squaredNorm() / samples(), noise.least),
                            input_.sign);
    // Past this an ascent can fit anything, and the sampler would never leave such a start.
    start.most_members =
        std::min<Index>(most_members(dictionary),
                        1 + 2 * input_.y.rows() * std::min<Index>(input_.y.cols(), 2) / 5);
    start.first_share = effort().first_share;
    const auto snapshots = static_cast<double>(input_.y.cols());
    RelevanceModel<E> model =
        coordinate_ascent(start, {.max_iter = input_.max_iter, .tol = std::min(snapshots, 20.0)})
            .model;
    // So many snapshots make the modes too sharp for the sampler to pass between them.
    while (snapshots > 24 && model.regrow_a_pair()) heartbeat();
    return model;
  }

  /// Step 2. A chain can stay in one explanation for long, so several short ones start apart.
  template <class T>
  SupportAverage<E> sample(Answer<T>& answer) {
    // A given level is a prior on the noise that is worth many times the data.
    const double shape = input_.given_noise ? 100 * samples() : 0;
    const NoiseModel<E> noise{samples(), shape, shape * input_.given_noise.value_or(0),
                              input_.least_noise};
    SupportPosterior<E>& posterior = model_.posterior;
    const Index most = most_members(posterior.dictionary());
    SupportSampler<E> sampler(posterior, noise, input_.sign, most);
    const Effort effort = this->effort();
    std::vector<SupportAverage<E>> chains;
    std::vector<double> peaks;
    double peak = -HUGE_VAL;
    auto best_members = posterior.members;
    while (true) {
      for (int round = 0; round < effort.sweeps / 2; ++round) sampler.sweep([](bool) {});
      Chain<E> chain;
      for (int round = effort.sweeps / 2; round < effort.sweeps; ++round) {
        sampler.sweep([&](bool moved) {
          if (!moved) return chain.stay();
          chain.enter(posterior, sampler.noise(), sampler.log_posterior());
          if (chain.peak <= peak) return;
          peak = chain.peak;
          best_members = posterior.members;
        });
      }
      const double lowest =
          peak - effort.depth * std::sqrt(static_cast<double>(best_members.size()) + 1);
      chains.push_back(chain.average(y_.cols(), posterior.dictionary().energies.size(), lowest));
      peaks.push_back(chain.peak);
      Eigen::ArrayXd weights =
          (Eigen::ArrayXd::Map(peaks.data(), std::ssize(peaks)) - lowest).min(0).exp();
      for (Index c = 0; c < weights.size(); ++c) weights[c] *= chains[c].share_counted;
      const PooledChains<E> pooled(chains, weights / weights.sum());
      answer.iterations += effort.sweeps;
      answer.converged =
          posterior.size() < most || posterior.size() == posterior.dictionary().energies.size();
      if (!answer.converged || answer.iterations >= input_.max_iter ||
          (pooled.count > effort.fewest_chains &&
           pooled.sampling_error < input_.tol * pooled.average.variance.sum()))
        return pooled.average;
      sampler.restart_near(best_members);
    }
  }

  Input input_;
  MatrixOf<E> rotation_;  ///< From the snapshots to as many as there are rows, or empty
  MatrixOf<E> y_;
  RelevanceModel<E> model_;
};

template <class E, class T>
void solve_by_sbl(const Job<T>& job, const Dictionary<E>& dictionary,
                  std::span<const std::size_t> indices) {
  constexpr double kParts = Dictionary<E>::kParts;
  Signal<T> signal(job.rows(), job.columns());
  for (const std::size_t index : indices) {
    if (!job.load(index, signal)) continue;
    MatrixOf<E> y(job.a.rows(), job.layout.snapshots);
    std::copy_n(signal.y.data(), job.rows(), reinterpret_cast<double*>(y.data()));
    const double power = std::max(y.squaredNorm() / static_cast<double>(y.size()), kLeastPower);
    const Bounds& bounds = signal.bounds;
    const double sign = y.cols() > 1 ? 0 : bounds.lower == 0 ? 1 : bounds.upper == 0 ? -1 : 0;
    Sbl<E>(dictionary,
           {y, signal.given_noise ? std::optional(kParts * *signal.given_noise) : std::nullopt,
            std::max(kLeastNoise<T>, 1e-20) * power, sign,
            job.options.max_iter.value_or(kDefaultMaxIter),
            job.settings.tol.value_or(2 * kDefaultTol)})
        .answer(job, signal.answer);
    job.conclude(std::array{&signal});
  }
}

template <class E, class T>
std::function<void(std::span<const std::size_t>)> make_sbl_of(const Job<T>& job) {
  return [&job, dictionary = dictionary_of<E>(job.a)](auto indices) {
    solve_by_sbl(job, *dictionary, indices);
  };
}

}  // namespace

template <class T>
std::function<void(std::span<const std::size_t>)> make_sbl(const Job<T>& job) {
  return job.layout.parts == 1 ? make_sbl_of<double>(job) : make_sbl_of<std::complex<double>>(job);
}

template std::function<void(std::span<const std::size_t>)> make_sbl(const Job<float>&);
template std::function<void(std::span<const std::size_t>)> make_sbl(const Job<double>&);

}  // namespace unmix::recovery
