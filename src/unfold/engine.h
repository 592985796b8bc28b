// A model packed for the product tile, and the memory of a pass through it.
#pragma once

#include "model/operator/linear_map.h"
#include "model/prior/mixture.h"
#include "unfold/model.h"

namespace unmix::unfolding {

template <class T>
struct Engine {
  explicit Engine(const Model& model);
  /// Takes new values of the scalars and, if it has them, of the matrices.
  void update(const Weights& weights, bool with_matrices);

  const LinearMap<T>& b(std::size_t layer) const { return *b_maps[b_maps.size() == 1 ? 0 : layer]; }

  NetworkOptions options;
  std::size_t parts;
  double noise;
  MapPointer<T> a;                    ///< For VAMP, S V'
  MapPointer<T> rotation;             ///< For VAMP
  std::vector<MapPointer<T>> b_maps;  ///< Of the transpose of B, which for VAMP is `a`
  Matrix scalars;
  Matrix mixing;

  std::optional<MixturePrior<T>> prior;
  Padded<T> start;  ///< The prior's mean
  double start_variance = 1;
  Padded<T> row_energy;                            ///< For VAMP
  double trace_z = 0, trace_zz = 0, trace_ww = 0;  ///< For TISTA, with Z = WA, each over N
};

/// What a layer keeps of one signal for its backward pass.
struct Note {
  double energy = 0;  ///< Of the residual
  double active = 0;  ///< The summed slope of the soft threshold
  double v1 = 0;
  double v2 = 0;
  double gain = 0;
  double variance = 0;  ///< The mean posterior variance
};

/// The vectors of some signals at each layer. Without `records`, layers reuse each other's.
template <class T>
class Tape {
 public:
  Tape(const Engine<T>& engine, std::size_t signals, bool records)
      : signals(signals),
        y(signals, engine.rotation ? engine.rotation->columns : engine.a->rows),
        target(signals, engine.a->rows),
        truth(records ? signals : 0, engine.a->columns),
        work(1, engine.a->columns),
        notes((engine.options.layers + 1) * signals) {
    const auto make = [&](std::vector<Rows<T>>& list, std::size_t reused, std::size_t size) {
      for (std::size_t i = 0; i < (records ? engine.options.layers + 1 : reused); ++i)
        list.emplace_back(signals, size);
    };
    make(x_, 3, engine.a->columns);
    make(r_, 1, engine.a->columns);
    make(out_, 1, engine.a->columns);
    make(weighted_, 2, engine.a->rows);
    make(residual_, 1, engine.a->rows);
    if (records) make(x_adjoint_, 0, engine.a->columns);
  }

  const Rows<T>& x(std::size_t layer) const { return x_[layer % x_.size()]; }
  const Rows<T>& residual(std::size_t layer) const { return residual_[layer % residual_.size()]; }
  const Rows<T>& weighted(std::size_t layer) const { return weighted_[layer % weighted_.size()]; }
  const Rows<T>& r(std::size_t layer) const { return r_[layer % r_.size()]; }
  const Rows<T>& out(std::size_t layer) const { return out_[layer % out_.size()]; }
  const Rows<T>& x_adjoint(std::size_t layer) const { return x_adjoint_[layer]; }
  Note& note(std::size_t layer, std::size_t signal) { return notes[layer * signals + signal]; }

  std::size_t signals;
  Rows<T> y;
  Rows<T> target;  ///< y, rotated for VAMP
  Rows<T> truth;
  Rows<T> work;
  std::vector<Note> notes;

 private:
  std::vector<Rows<T>> x_, residual_, weighted_, r_, out_, x_adjoint_;
};

template <class T, Isa kIsa>
struct Kernels {
  static void forward(const Engine<T>& engine, Tape<T>& tape, std::size_t count, std::size_t depth);
  static void backward(const Engine<T>& engine, Tape<T>& tape, std::size_t count, std::size_t depth,
                       Weights& gradient);
};

/// From `tape.y` to `tape.x(depth)`, for the first `count` signals.
template <class T>
void forward(const Engine<T>& engine, Tape<T>& tape, std::size_t count, std::size_t depth) {
  dispatch(active_isa(), [&](auto tag) { Kernels<T, tag>::forward(engine, tape, count, depth); });
}

/// Adds the gradient of |x(depth) - truth|^2 / 2, for the matrices too if `gradient` has them.
template <class T>
void backward(const Engine<T>& engine, Tape<T>& tape, std::size_t count, std::size_t depth,
              Weights& gradient) {
  dispatch(active_isa(),
           [&](auto tag) { Kernels<T, tag>::backward(engine, tape, count, depth, gradient); });
}

}  // namespace unmix::unfolding
