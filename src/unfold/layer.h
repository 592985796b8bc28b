// Every kind of layer has the same frame:
//
//   residual = y - A x;   weighted = weigh(residual);   r = x + B weighted;   out = shrink(r)
//
// A kind supplies the two steps for one signal, and their adjoints.
#pragma once

#include "simd/sweep.h"
#include "unfold/engine.h"

UNMIX_KERNEL_BEGIN

using namespace unfolding;

/// One signal at one layer.
struct Spot {
  std::size_t layer;
  std::size_t signal;
  bool last;
};

/// The derivatives of the loss for one signal, as the backward pass reaches them.
template <class T>
struct Adjoints {
  T* x;    ///< Of the layer's input; to be added to
  T* out;  ///< `shrink_back` turns it into that of r
  T* weighted;
  T* residual;  ///< Until `weigh_back` writes it, that of the next layer
  Note& note;
  double* scalars;  ///< This layer's, to be added to
};

template <class T>
class Layer {
 public:
  Layer(const Engine<T>& engine, Tape<T>& tape)
      : engine_(engine), tape_(tape), rows_(engine.a->rows), columns_(engine.a->columns) {}
  virtual ~Layer() = default;

  virtual void weigh(const Spot& spot) = 0;
  virtual void shrink(const Spot& spot) = 0;
  virtual void shrink_back(const Spot& spot, const Adjoints<T>& adjoint) = 0;
  virtual void weigh_back(const Spot& spot, const Adjoints<T>& adjoint) = 0;

 protected:
  double scalar(const Spot& spot, Scalar index) const {
    return engine_.scalars(index, static_cast<Index>(spot.layer));
  }
  double positive(const Spot& spot, Scalar index) const { return std::exp(scalar(spot, index)); }
  Note& note(const Spot& spot) const { return tape_.note(spot.layer, spot.signal); }
  T* residual(const Spot& spot) const { return tape_.residual(spot.layer)[spot.signal]; }
  T* weighted(const Spot& spot) const { return tape_.weighted(spot.layer)[spot.signal]; }
  T* r(const Spot& spot) const { return tape_.r(spot.layer)[spot.signal]; }
  T* out(const Spot& spot) const { return tape_.out(spot.layer)[spot.signal]; }

  const Engine<T>& engine_;
  Tape<T>& tape_;
  std::size_t rows_;
  std::size_t columns_;
};

UNMIX_KERNEL_END
