// The signals that a network trains on, and the weights that it starts from.
#pragma once

#include "unfold/engine.h"

namespace unmix::unfolding {

class TrainingSet {
 public:
  /// Checks the data, and gives `model` its units, noise and prior.
  TrainingSet(const TrainingData& data, Model& model);

  /// Fills the tape's y and truth. Batch 0 is for validation, and takes only held-out examples.
  void draw(std::uint32_t batch, std::size_t first, std::size_t count, Tape<float>& tape) const;

  /// Changes with any change in the data.
  std::string fingerprint() const { return fingerprint_; }

 private:
  void draw_signals(RandomStream& random, bool held_out, std::size_t first,
                    RowList<float> signals) const;
  Mixture layers_prior(const TrainingData& data, std::size_t parts) const;

  std::uint64_t seed_;
  std::size_t size_;
  double deviation_ = 0;  ///< Of the noise
  double prior_scale_ = 1;
  PriorPointer<float> prior_;
  Rows<float> examples_;  ///< Shuffled
  std::size_t held_out_ = 0;
  MapPointer<float> a_;
  std::string fingerprint_;
};

/// Sets `model.weights`, and the matrices that are fixed.
void initialise(Model& model);

}  // namespace unmix::unfolding
