// Fits a mixture to examples with the EM of recovery, taking them as x plus very little noise.
#include "core/read.h"
#include "core/refuse.h"
#include "model/prior/mixture.h"

namespace unmix {
namespace {

/// Relative to the examples' power. It is what lets a spike explain exact zeros.
constexpr double kBlur = 1e-4;
constexpr std::size_t kMostPooledValues = std::size_t{1} << 17U;

struct Candidate {
  Components prior;
  bool moves_means;
  double score = 0;  ///< The log-likelihood, less Schwarz's penalty
};

/// A spike, and Gaussians that share out the other values by size or, with `moves_means`, by rank.
Candidate candidate(std::vector<double> values, std::size_t gaussians, bool moves_means) {
  const auto all = static_cast<double>(values.size());
  std::erase_if(values, [](double value) { return value * value < 9 * kBlur; });
  std::ranges::sort(values, {},
                    [&](double value) { return moves_means ? value : std::abs(value); });
  const double density = std::clamp(static_cast<double>(values.size()) / all, 1 / all, 1 - 1 / all);
  Candidate result{{{{1 - density, 0, 0}}, {}}, moves_means};
  for (std::size_t c = 0; c < gaussians; ++c) {
    double sum = 0;
    double energy = 0;
    const std::size_t first = c * values.size() / gaussians;
    const std::size_t count = (c + 1) * values.size() / gaussians - first;
    for (const double value : std::span(values).subspan(first, count)) {
      sum += value / static_cast<double>(count);
      energy += value * value / static_cast<double>(count);
    }
    const double mean = moves_means ? sum : 0;
    result.prior.list.push_back(
        {density / static_cast<double>(gaussians), mean, energy - mean * mean + kBlur});
  }
  return result;
}

Candidate fit_shared(const std::vector<double>& values, std::size_t parts,
                     std::optional<int> gaussians) {
  const MixturePrior<float> model(Mixture{}, {values.size() / parts, parts});
  Padded<float> r(values.size());
  std::ranges::copy(values, r.data());
  const double penalty = std::log(values.size()) / 2;
  std::optional<Candidate> best;
  for (const int count : gaussians ? std::vector{*gaussians} : std::vector{1, 2, 4, 7}) {
    for (const bool moves_means : {false, true}) {
      if (moves_means && parts == 2) continue;
      Candidate trial = candidate(values, count, moves_means);
      for (int round = 0; round < 200; ++round) {
        heartbeat();
        MixtureSums sums;
        const double before = trial.score;
        trial.score = model.expect(trial.prior, {r, kBlur}, &sums, {}) -
                      penalty * count * (moves_means ? 3 : 2);
        trial.prior.learn(sums, moves_means);
        if (std::abs(trial.score - before) < 1e-5 * static_cast<double>(values.size())) break;
      }
      if (!best || trial.score > best->score) best = trial;
    }
  }
  return *best;
}

Mixture joined(const std::vector<Components>& elements, double unit, std::size_t parts) {
  Mixture result{elements[0].list.size(), {}, {}, {}};
  for (const Components& element : elements) {
    const Mixture own = element.in_units(unit, parts);
    result.weights.insert(result.weights.end(), own.weights.begin(), own.weights.end());
    result.means.insert(result.means.end(), own.means.begin(), own.means.end());
    result.variances.insert(result.variances.end(), own.variances.begin(), own.variances.end());
  }
  return result;
}

/// One step of EM for each element, which leans on the shared prior where its data are few.
/// Returns the log-likelihood from before the step.
double refine(const ArrayView& examples, double unit, std::size_t parts, const Candidate& shared,
              std::vector<Components>& elements) {
  constexpr double kBorrowedExamples = 8;
  const std::size_t size = elements.size() * parts;
  const MixturePrior<double> model(joined(elements, 1, parts), {elements.size(), parts});
  const Rows<double> sums(3 * shared.prior.list.size(), size);
  Padded<double> r(size);
  double likelihood = 0;
  for (std::size_t row = 0; row < row_count(examples); ++row) {
    heartbeat();
    read_row(examples, row, parts, 1 / (unit * model.unit), r.data());
    likelihood +=
        model.expect(model.shared, {r, kBlur / (model.unit * model.unit)}, nullptr, sums.all()) -
        static_cast<double>(size) * std::log(model.unit);
  }
  for (std::size_t i = 0; i < size; i += parts) {
    Components& own = elements[i / parts];
    MixtureSums total;
    for (std::size_t c = 0; c < own.list.size(); ++c) {
      const Component& lent = shared.prior.list[c];
      const double count = kBorrowedExamples * lent.weight;
      const double shift = (lent.mean - own.list[c].mean).real();
      total[c] = {count, count * shift, count * (lent.variance + shift * shift)};
      for (std::size_t j = i; j < i + parts; ++j) {
        total[c].count += sums[3 * c][j];
        total[c].first += sums[3 * c + 1][j] * model.unit;
        total[c].second += sums[3 * c + 2][j] * model.unit * model.unit;
      }
    }
    own.learn(total, shared.moves_means);
  }
  return likelihood;
}

Mixture fit(const ArrayView& examples, const PriorFitOptions& options) {
  const std::size_t parts = is_complex(examples.type()) ? 2 : 1;
  const std::size_t rows = row_count(examples);
  const auto elements = static_cast<std::size_t>(examples.shape()[1]);
  const double unit = level_of(examples);
  if (!(unit > 0)) refuse("the examples are all 0, or hold a NaN or an infinity");
  std::vector<double> pooled;
  for (std::size_t row = 0; row < rows; row += divide_up(rows * elements, kMostPooledValues)) {
    pooled.resize(pooled.size() + elements * parts);
    read_row(examples, row, parts, 1 / unit, &pooled[pooled.size() - elements * parts]);
  }
  const Candidate shared = fit_shared(pooled, parts, options.gaussians);
  if (!options.per_element.value_or(rows >= 30)) return shared.prior.in_units(unit, parts);

  std::vector<Components> by_element(elements, shared.prior);
  const double before = refine(examples, unit, parts, shared, by_element);
  double after = before;
  for (int round = 0; round < 6; ++round) after = refine(examples, unit, parts, shared, by_element);
  const auto parameters =
      static_cast<double>(elements * (shared.prior.list.size() - 1) * (shared.moves_means ? 3 : 2));
  return options.per_element.value_or(after - before > parameters)
             ? joined(by_element, unit, parts)
             : shared.prior.in_units(unit, parts);
}

}  // namespace

Mixture fit_prior(const ArrayView& examples, const PriorFitOptions& options,
                  const Execution& execution) {
  if (examples.rank() != 2 || examples.shape().elements() < 2)
    refuse("the examples have shape ", examples.shape(), "; it must be [count, N]");
  if (const int count = options.gaussians.value_or(1);
      count < 1 || count >= static_cast<int>(Mixture::kMaxComponents)) {
    refuse("gaussians is ", count, "; it must be from 1 to ", Mixture::kMaxComponents - 1);
  }
  Mixture result;
  run_tasks(1, 1, execution, [&](std::size_t) { result = fit(examples, options); });
  return result;
}

}  // namespace unmix
