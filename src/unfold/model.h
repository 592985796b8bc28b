// A network's weights, in working units: A has columns of unit mean energy, and x unit power.
// Complex matrices are held as real ones that act on interleaved parts.
#pragma once

#include <map>
#include <string>

#include "core/dense.h"
#include "unmix/unfolded.h"

namespace unmix::unfolding {

/// What a layer trains, besides B. Those that must be positive are held as logarithms.
enum Scalar : std::uint8_t {
  kLogStep = 0,
  kLogThreshold = 1,  // LISTA, and TISTA's step
  kLogBeta = 0,
  kLogAlpha = 1,  // LAMP
  kLogV1Scale = 0,
  kLogV2Scale = 1,
  kDamping = 2,  // VAMP
  kScalarsALayer = 3,
};

/// The trainable numbers, or a gradient, or Adam's moments.
struct Weights {
  Matrix scalars;                ///< kScalarsALayer x layers
  Matrix mixing;                 ///< omega and psi
  std::vector<Matrix> matrices;  ///< B, N x M: one, or one a layer. None for VAMP

  Weights zeros(bool with_matrices) const {
    Weights result{Matrix::Zero(scalars.rows(), scalars.cols()), Matrix::Zero(2, 1), {}};
    if (with_matrices)
      result.matrices.assign(matrices.size(), Matrix::Zero(matrices[0].rows(), matrices[0].cols()));
    return result;
  }
  /// Index 0 is the scalars, 1 the mixing, and the rest the matrices.
  std::size_t count() const { return 2 + matrices.size(); }
  Matrix& operator[](std::size_t index) {
    return index == 0 ? scalars : index == 1 ? mixing : matrices[index - 2];
  }
};

struct Model {
  bool is_trained() const { return weights.scalars.size() > 0; }
  bool uses_prior() const {
    return options.kind == NetworkKind::kTista || options.kind == NetworkKind::kVamp;
  }

  NetworkOptions options;
  std::size_t parts = 1;
  Matrix a;
  double gain = 1;   ///< The caller's A over ours
  double unit = 1;   ///< The caller's x over ours
  double noise = 0;  ///< Of one part
  Matrix rows;       ///< For VAMP, S V'
  Matrix rotation;   ///< For VAMP, U'
  Mixture prior;     ///< In the caller's units
  Weights weights;

  std::vector<TrainingStep> history;
  /// What the training was given, and how far it has come, so that it can resume.
  std::map<std::string, std::string> settings;
  int phase = 0;
  int stage = 0;
  bool finished = false;
};

std::vector<std::byte> serialise(const Model& model);
Model deserialise(std::span<const std::byte> bytes);
void check(const NetworkOptions& options);

}  // namespace unmix::unfolding
