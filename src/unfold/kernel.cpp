// The passes through a network, compiled once for each instruction set.
#include "unfold/posterior_layers.h"
#include "unfold/threshold_layers.h"

UNMIX_KERNEL_BEGIN

template <class T>
class Pass {
 public:
  Pass(const Engine<T>& engine, Tape<T>& tape, std::size_t count, std::size_t depth)
      : engine_(engine),
        tape_(tape),
        count_(count),
        depth_(depth),
        rows_(engine.a->rows),
        columns_(engine.a->columns),
        layer_(make_layer()) {}

  void forward() {
    if (engine_.rotation) engine_.rotation->forward(used(tape_.y), used(tape_.target));
    const Rows<T>& y = engine_.rotation ? tape_.target : tape_.y;
    for (T* x : used(tape_.x(0))) std::copy_n(engine_.start.data(), columns_, x);
    for (std::size_t t = 0; t < depth_; ++t) {
      engine_.a->forward(used(tape_.x(t)), used(tape_.residual(t)),
                         {.maybe_sparse = t == 0 || !engine_.prior});
      for (std::size_t s = 0; s < count_; ++s) {
        combine<T>(1, y[s], -1, tape_.residual(t)[s], rows_, tape_.residual(t)[s]);
        layer_->weigh(spot(t, s));
      }
      engine_.b(t).adjoint(used(tape_.weighted(t)), used(tape_.r(t)));
      for (std::size_t s = 0; s < count_; ++s) {
        combine<T>(1, tape_.x(t)[s], 1, tape_.r(t)[s], columns_, tape_.r(t)[s]);
        layer_->shrink(spot(t, s));
        mix(t, s);
      }
    }
  }

  void backward(Weights& gradient) {
    const Rows<T> out(count_, columns_), weighted(count_, rows_), residual(count_, rows_);
    std::vector<Note> notes(count_);
    for (std::size_t s = 0; s < count_; ++s) {
      for (std::size_t t = 0; t < depth_; ++t) std::fill_n(tape_.x_adjoint(t)[s], columns_, 0);
      combine<T>(1, tape_.x(depth_)[s], -1, tape_.truth[s], columns_, tape_.x_adjoint(depth_)[s]);
    }
    Rows<T> matrix_sum(gradient.matrices.empty() ? 0 : rows_, columns_);
    for (std::size_t t = depth_; t-- > 0;) {
      const auto adjoints = [&](std::size_t s) HWY_ATTR {
        return Adjoints<T>{
            tape_.x_adjoint(t)[s], out[s],   weighted[s],
            residual[s],           notes[s], &gradient.scalars(0, static_cast<Index>(t))};
      };
      for (std::size_t s = 0; s < count_; ++s) {
        mix_back(t, s, out[s], gradient.mixing);
        layer_->shrink_back(spot(t, s), adjoints(s));
        combine<T>(1, tape_.x_adjoint(t)[s], 1, out[s], columns_, tape_.x_adjoint(t)[s]);
      }
      if (!gradient.matrices.empty()) add_matrix_gradient(t, out, matrix_sum, gradient);
      engine_.b(t).forward(out.all(), weighted.all(), {.maybe_sparse = !engine_.prior});
      for (std::size_t s = 0; s < count_; ++s) layer_->weigh_back(spot(t, s), adjoints(s));
      if (t == 0) break;
      engine_.a->adjoint(residual.all(), out.all());
      for (std::size_t s = 0; s < count_; ++s)
        combine<T>(1, tape_.x_adjoint(t)[s], -1, out[s], columns_, tape_.x_adjoint(t)[s]);
    }
  }

 private:
  std::unique_ptr<Layer<T>> make_layer() const {
    switch (engine_.options.kind) {
      case NetworkKind::kLista:
        return std::make_unique<ListaLayer<T>>(engine_, tape_);
      case NetworkKind::kLamp:
        return std::make_unique<LampLayer<T>>(engine_, tape_);
      case NetworkKind::kTista:
        return std::make_unique<TistaLayer<T>>(engine_, tape_);
      default:
        return std::make_unique<VampLayer<T>>(engine_, tape_);
    }
  }

  RowList<T> used(const Rows<T>& rows) const { return RowList<T>(rows.all()).first(count_); }
  Spot spot(std::size_t t, std::size_t s) const { return {t, s, t + 1 == depth_}; }

  /// VAMP's last output is not of the same sort as its iterates.
  bool mixes(std::size_t t) const {
    return engine_.options.two_step && !(engine_.rotation && t + 1 == depth_);
  }

  /// The two-step form: next = (1 - omega) before + (omega - psi) x + psi out.
  void mix(std::size_t t, std::size_t s) const {
    const T* const out = tape_.out(t)[s];
    T* const next = tape_.x(t + 1)[s];
    if (!mixes(t)) return static_cast<void>(std::copy_n(out, columns_, next));
    const double omega = engine_.mixing(0), psi = engine_.mixing(1);
    const T* const before = tape_.x(t == 0 ? 0 : t - 1)[s];
    const T* const x = tape_.x(t)[s];
    for (const auto at : sweep<T>(columns_))
      at.put(next, mul_add(at(out), psi, mul_add(at(x), omega - psi, at(before) * (1 - omega))));
  }

  void mix_back(std::size_t t, std::size_t s, T* out_adjoint, Matrix& gradient) const {
    const T* const next = tape_.x_adjoint(t + 1)[s];
    if (!mixes(t)) return static_cast<void>(std::copy_n(next, columns_, out_adjoint));
    const double omega = engine_.mixing(0), psi = engine_.mixing(1);
    const std::size_t before = t == 0 ? 0 : t - 1;
    Wide<T> omega_adjoint = 0, psi_adjoint = 0;
    for (const auto at : sweep<T>(columns_)) {
      const Wide<T> x = at(tape_.x(t)[s]);
      omega_adjoint += at.only(at(next) * (x - at(tape_.x(before)[s])));
      psi_adjoint += at.only(at(next) * (at(tape_.out(t)[s]) - x));
    }
    gradient(0) += total(omega_adjoint);
    gradient(1) += total(psi_adjoint);
    combine<T>(1, tape_.x_adjoint(before)[s], 1 - omega, next, columns_,
               tape_.x_adjoint(before)[s]);
    combine<T>(1, tape_.x_adjoint(t)[s], omega - psi, next, columns_, tape_.x_adjoint(t)[s]);
    scale<T>(psi, next, columns_, out_adjoint);
  }

  /// Sums r's adjoint times the weighted residual over the signals, and over the layers if tied.
  void add_matrix_gradient(std::size_t t, const Rows<T>& r_adjoint, const Rows<T>& sum,
                           Weights& gradient) const {
    const bool tied = gradient.matrices.size() == 1;
    std::vector<T*> by_measurement(rows_);
    for (std::size_t m = 0; m < rows_; ++m) by_measurement[m] = tape_.weighted(t)[0] + m;
    multiply<T>(by_measurement, {r_adjoint[0], count_, columns_, r_adjoint.stride()}, sum.all(),
                {.left_step = tape_.weighted(t).stride(), .accumulate = tied});
    if (tied && t > 0) return;
    double* total = gradient.matrices[tied ? 0 : t].data();
    for (const T* row : sum.all()) {
      for (std::size_t n = 0; n < columns_; ++n) *total++ += row[n];
    }
  }

  const Engine<T>& engine_;
  Tape<T>& tape_;
  std::size_t count_;
  std::size_t depth_;
  std::size_t rows_;
  std::size_t columns_;
  std::unique_ptr<Layer<T>> layer_;
};

UNMIX_KERNEL_END

namespace unmix::unfolding {

template <class T, Isa kIsa>
void Kernels<T, kIsa>::forward(const Engine<T>& engine, Tape<T>& tape, std::size_t count,
                               std::size_t depth) {
  HWY_NAMESPACE::Pass<T>(engine, tape, count, depth).forward();
}

template <class T, Isa kIsa>
void Kernels<T, kIsa>::backward(const Engine<T>& engine, Tape<T>& tape, std::size_t count,
                                std::size_t depth, Weights& gradient) {
  HWY_NAMESPACE::Pass<T>(engine, tape, count, depth).backward(gradient);
}

template struct Kernels<float, HWY_NAMESPACE::kIsa>;
template struct Kernels<double, HWY_NAMESPACE::kIsa>;

}  // namespace unmix::unfolding
