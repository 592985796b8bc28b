// Learns one prior and one noise level for a whole batch, by EM over a sample of it.
#include "recover/call.h"

namespace unmix::recovery {
namespace {

/// The mixture whose components have the mean weights and moments of the signals' own.
Mixture average(const std::vector<Mixture>& priors, const Indices& indices) {
  Mixture pooled = priors[indices.front()];
  for (std::size_t c = 0; c < pooled.components; ++c) {
    double weight = 0;
    double energy = 0;
    std::complex<double> shift = 0;
    for (const std::size_t index : indices) {
      const Mixture& own = priors[index];
      weight += own.weights[c];
      shift += own.weights[c] * (own.means[c] - pooled.means[c]);
      energy += own.weights[c] * (own.variances[c] + std::norm(own.means[c] - pooled.means[c]));
    }
    pooled.weights[c] = weight / static_cast<double>(indices.size());
    pooled.variances[c] = std::max(energy / weight - std::norm(shift / weight), 0.0);
    pooled.means[c] += shift / weight;
  }
  return pooled;
}

/// The prior of the commonest form, averaged over the signals that learned one of that form.
Mixture commonest_prior(const std::vector<Mixture>& priors, Indices indices) {
  std::ranges::sort(indices, {},
                    [&](std::size_t index) { return std::pair(priors[index].components, index); });
  const std::size_t components = priors[indices[indices.size() / 2]].components;
  std::erase_if(indices, [&](std::size_t index) { return priors[index].components != components; });
  return average(priors, indices);
}

}  // namespace

template <class T>
void solve_pooled(const Call<T>& call, const Indices& indices) {
  constexpr std::size_t kSample = 1000;
  constexpr int kRounds = 12;
  Indices sample;
  for (std::size_t i = 0; i < indices.size(); i += divide_up(indices.size(), kSample))
    sample.push_back(indices[i]);
  solve(call, sample);  // EM starts from what the signals learn alone
  const bool learns_prior = !call.out.prior.empty();
  std::erase_if(sample, [&](std::size_t index) {
    return call.findings[index].status != Status::kOk ||
           (learns_prior && call.out.prior[index * call.layout.snapshots].components == 0);
  });
  Indices rows = sample;
  for (std::size_t& row : rows) row *= call.layout.snapshots;

  RecoverProblem problem = call.problem;
  RecoverOptions options = call.options;
  Call<T> pooled{problem,  call.a,        options,        call.layout,    call.likelihood,
                 call.out, call.findings, call.execution, call.kept_rows, true};
  for (int round = 0; round <= kRounds && !sample.empty(); ++round) {
    if (learns_prior) options.prior = commonest_prior(call.out.prior, rows);
    double noise = 0;
    for (const std::size_t row : rows)
      noise += call.out.noise[row] / static_cast<double>(rows.size());
    if (!call.problem.noise) problem.noise = noise;
    if (round < kRounds) solve(pooled, sample);
  }
  pooled.proposes = false;
  solve(pooled, indices);
}

template void solve_pooled(const Call<float>&, const Indices&);
template void solve_pooled(const Call<double>&, const Indices&);

}  // namespace unmix::recovery
