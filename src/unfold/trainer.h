#pragma once

#include <functional>

#include "unfold/training_set.h"

namespace unmix::unfolding {

/// Trains from where `model` stands, and calls `stage_done` with it after each stage.
void train(Model& model, const TrainingSet& data, const TrainingOptions& options,
           const Execution& execution, const std::function<void()>& stage_done);

}  // namespace unmix::unfolding
