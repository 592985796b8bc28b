#include "model/prior/mixture.h"

#include <algorithm>
#include <cmath>

namespace unmix {
namespace {

void check(const Mixture& mixture, std::size_t elements, std::size_t parts) {
  const std::size_t count = mixture.components;
  if (count < 1 || count > Mixture::kMaxComponents)
    refuse("the prior has ", count, " components; it may have 1 to ", Mixture::kMaxComponents);
  for (const std::size_t size :
       {mixture.weights.size(), mixture.means.size(), mixture.variances.size()}) {
    if (size != count && size != count * elements)
      refuse("the prior has parameters for ", size / count, " elements, but x has ", elements);
    if (size != count && mixture.learn)
      refuse("a prior that differs between elements cannot be learned from one signal");
  }
  for (const auto& [name, values] :
       {std::pair{"weight", &mixture.weights}, {"variance", &mixture.variances}}) {
    for (const double value : *values) {
      if (!(value >= 0 && std::isfinite(value)))
        refuse("the prior has a ", name, " of ", value, "; it must be finite, and 0 or more");
    }
  }
  for (const auto& mean : mixture.means) {
    if (!std::isfinite(std::abs(mean)))
      refuse("the prior has a mean of ", mean, "; it must be finite");
    if (parts == 1 && mean.imag() != 0) refuse("the prior is complex, but the signal is real");
  }
  unmix::check(mixture.bounds, parts);
}

}  // namespace

template <class T>
MixturePrior<T>::MixturePrior(const Mixture& mixture, const Layout& layout)
    : PriorModel<T>(layout), learns_(mixture.learn) {
  const std::size_t size = layout.snapshot_size();
  const std::size_t parts = layout.parts;
  check(mixture, layout.elements, parts);
  const std::size_t distinct =
      std::max({mixture.weights.size(), mixture.means.size(), mixture.variances.size()}) /
      mixture.components;
  double power = 0;
  for (std::size_t i = 0; i < distinct; ++i) power += components_at(mixture, i, parts).power(parts);
  if (power == 0) refuse("the prior says that x is 0");
  const double unit = this->unit = std::sqrt(power / static_cast<double>(distinct));
  if (distinct == 1) shared = components_at(mixture, 0, parts);
  shared.rescale(1 / unit);
  shared.bounds = {mixture.bounds.lower / unit, mixture.bounds.upper / unit};
  if (distinct == 1) return;

  by_element.assign(mixture.components, {Padded<T>(size), Padded<T>(size), Padded<T>(size)});
  for (std::size_t i = 0; i < size; ++i) {
    Components here = components_at(mixture, i / parts, parts);
    here.rescale(1 / unit);
    for (std::size_t c = 0; c < mixture.components; ++c) {
      const Component& component = here.list[c];
      by_element[c].log_weight.data()[i] =
          static_cast<T>(std::max(std::log(component.weight), -1e30));
      by_element[c].mean.data()[i] =
          static_cast<T>(i % parts == 0 ? component.mean.real() : component.mean.imag());
      by_element[c].variance.data()[i] = static_cast<T>(component.variance);
    }
  }
}

template <class T>
void MixturePrior<T>::denoise(std::span<Denoising<T>> signals) const {
  for (Denoising<T>& signal : signals)
    dispatch(active_isa(), [&](auto tag) { MixtureKernels<T, tag>::denoise(*this, signal); });
}

template <class T>
double MixturePrior<T>::expect(const Components& components, const Noisy<T>& noisy,
                               MixtureSums* sums, std::span<T* const> element_sums) const {
  return dispatch(active_isa(), [&](auto tag) {
    return MixtureKernels<T, tag>::expect(*this, components, noisy, sums, element_sums);
  });
}

template <class T>
double MixturePrior<T>::pull_back(const Noisy<T>& noisy, double variance_adjoint,
                                  T* adjoint) const {
  return dispatch(active_isa(), [&](auto tag) {
    return MixtureKernels<T, tag>::pull_back(*this, noisy, variance_adjoint, adjoint);
  });
}

template <class T>
void MixturePrior<T>::draw(RandomStream& random, T* x) const {
  const std::size_t parts = this->layout.parts;
  for (std::size_t i = 0; i < this->layout.snapshot_size(); i += parts) {
    Component chosen;
    double rest = random.uniform();
    for (std::size_t c = 0; c < shared.list.size() && rest > 0; ++c, rest -= chosen.weight)
      chosen = shared.list[c];
    for (std::size_t c = 0; c < by_element.size() && rest > 0; ++c, rest -= chosen.weight) {
      const ElementComponent<T>& each = by_element[c];
      chosen = {std::exp(each.log_weight.data()[i]),
                {each.mean.data()[i], each.mean.data()[i + parts - 1]},
                each.variance.data()[i]};
    }
    for (std::size_t part = 0; part < parts; ++part) {
      const double mean = part == 0 ? chosen.mean.real() : chosen.mean.imag();
      x[i + part] = static_cast<T>(draw_within(shared.bounds, [&] {
        return chosen.variance == 0 ? mean : mean + std::sqrt(chosen.variance) * random.normal();
      }));
    }
  }
}

template class MixturePrior<float>;
template class MixturePrior<double>;

}  // namespace unmix
