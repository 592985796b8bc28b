#include "unfold/engine.h"

namespace unmix::unfolding {

template <class T>
Engine<T>::Engine(const Model& model)
    : options(model.options), parts(model.parts), noise(model.noise), start(model.a.cols()) {
  const auto size = static_cast<std::size_t>(model.a.cols());
  if (options.kind == NetworkKind::kVamp) {
    a = make_map<T>(model.rows);
    b_maps = {a};
    rotation = make_map<T>(model.rotation);
    row_energy = Padded<T>(a->rows);
    VectorOf<T>::Map(row_energy, model.rows.rows()) = model.rows.rowwise().squaredNorm().cast<T>();
  } else {
    a = make_map<T>(model.a);
  }
  update(model.weights, true);
  if (options.kind == NetworkKind::kTista) {
    const Matrix& w = model.weights.matrices[0];
    const auto n = static_cast<double>(size);
    trace_z = w.cwiseProduct(model.a.transpose()).sum() / n;
    trace_zz =
        (model.a.rows() <= model.a.cols() ? inner(w, w).cwiseProduct(outer(model.a, model.a)).sum()
                                          : product(w, model.a).squaredNorm()) /
        n;
    trace_ww = w.squaredNorm() / n;
  }
  if (!model.uses_prior()) return;
  prior.emplace(model.prior, Layout{size / parts, parts});
  Padded<T> variances(size);
  start_variance = prior->moments({start, variances});
}

template <class T>
void Engine<T>::update(const Weights& weights, bool with_matrices) {
  scalars = weights.scalars;
  mixing = weights.mixing;
  if (!with_matrices || weights.matrices.empty()) return;
  b_maps.clear();
  for (const Matrix& matrix : weights.matrices) b_maps.push_back(make_map<T>(matrix.transpose()));
}

template struct Engine<float>;
template struct Engine<double>;

}  // namespace unmix::unfolding
