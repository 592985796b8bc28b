// The list of priors, and their scalar steps, compiled once for each instruction set.
#include "model/prior/denoiser.h"
#include "model/prior/discrete.h"
#include "model/prior/laplace.h"
#include "model/prior/mixture_steps.h"
#include "model/prior/threshold.h"

namespace unmix {
namespace {

using namespace HWY_NAMESPACE;

// clang-format off
template <class T> MixturePrior<T> model_of(const Mixture&);
template <class T> LaplacePrior<T> model_of(const Laplace&);
template <class T> ThresholdPrior<T> model_of(const SoftThreshold&);
template <class T> DiscretePrior<T> model_of(const Constellation&);
template <class T> DenoiserPrior<T> model_of(const Denoiser&);
// clang-format on

}  // namespace

template <class T, Isa kIsa>
PriorPointer<T> PriorKernels<T, kIsa>::make(const Prior& prior, const Layout& layout) {
  return std::visit(
      [&](const auto& kind) -> PriorPointer<T> {
        return std::make_shared<decltype(model_of<T>(kind))>(kind, layout);
      },
      prior);
}

template <class T, Isa kIsa>
void MixtureKernels<T, kIsa>::denoise(const MixturePrior<T>& prior, Denoising<T>& signal) {
  const Components& components = signal.learned != nullptr ? *signal.learned : prior.shared;
  if (prior.layout.snapshots > 1)
    return denoise_snapshots<T>({prior, components}, prior.layout, signal);
  if (components.is_bernoulli_gaussian() && signal.noisy.variances == nullptr &&
      signal.log_evidence == nullptr)
    return denoise_bernoulli_gaussian(components.list[1], prior.layout, signal);
  denoise_mixture<T>({prior, components}, prior.layout, signal, {&signal.noisy.r, 1},
                     {&signal.estimate, 1});
}

template <class T, Isa kIsa>
double MixtureKernels<T, kIsa>::expect(const MixturePrior<T>& prior, const Components& components,
                                       const Noisy<T>& noisy, MixtureSums* sums,
                                       std::span<T* const> element_sums) {
  return expect_mixture<T>({prior, components}, prior.layout, noisy, sums, element_sums);
}

template <class T, Isa kIsa>
double MixtureKernels<T, kIsa>::pull_back(const MixturePrior<T>& prior, const Noisy<T>& noisy,
                                          double variance_adjoint, T* adjoint) {
  return pull_back_mixture<T>({prior, prior.shared}, prior.layout, noisy, variance_adjoint,
                              adjoint);
}

template struct PriorKernels<float, HWY_NAMESPACE::kIsa>;
template struct PriorKernels<double, HWY_NAMESPACE::kIsa>;
template struct MixtureKernels<float, HWY_NAMESPACE::kIsa>;
template struct MixtureKernels<double, HWY_NAMESPACE::kIsa>;

}  // namespace unmix
