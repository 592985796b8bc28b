// Adam on the logarithm of the batch's squared error, in stages that are kept only if they help.
#include "unfold/trainer.h"

#include <numbers>

namespace unmix::unfolding {
namespace {

/// A batch is cut into chunks of this size whatever the threads, and they are summed in order.
constexpr std::size_t kChunk = 36;
constexpr std::size_t kValidationSize = 28 * kChunk;
constexpr double kWorthwhileDb = 0.1;

/// Stages of one sort, repeated while they gain enough.
struct Phase {
  std::size_t depth;
  bool mixing;
  bool matrices;
  double rate;  ///< Relative to the learning rate
  int most_stages;
};

/// From omega = psi = 1 the plain network is trained first, so two steps can only improve on it.
std::vector<Phase> phases_of(const Model& model, const TrainingOptions& options) {
  const auto layers = static_cast<std::size_t>(model.options.layers);
  const bool mixes_at_once =
      model.options.two_step &&
      (options.layerwise || model.options.omega != 1 || model.options.psi != 1);
  const bool matrices = options.trains_matrices && !model.uses_prior();
  std::vector<Phase> phases;
  for (std::size_t depth = 1; options.layerwise && depth < layers; ++depth)
    phases.push_back({depth, mixes_at_once, false, 1, 1});
  phases.push_back({layers, mixes_at_once, false, 1, 6});
  if (matrices) phases.push_back({layers, mixes_at_once, true, 0.25, 30});
  if (model.options.two_step && !mixes_at_once) phases.push_back({layers, true, false, 1, 6});
  return phases;
}

class Adam {
 public:
  explicit Adam(const Weights& zeros) : first_(zeros), second_(zeros) {}

  void step(Weights& weights, Weights& gradient, double scale, const std::vector<double>& rates) {
    constexpr double kFirstDecay = 0.9;
    constexpr double kSecondDecay = 0.99;
    ++steps_;
    const double correction =
        std::sqrt(1 - std::pow(kSecondDecay, steps_)) / (1 - std::pow(kFirstDecay, steps_));
    for (std::size_t i = 0; i < gradient.count(); ++i) {
      first_[i] = kFirstDecay * first_[i] + (1 - kFirstDecay) * scale * gradient[i];
      second_[i] =
          kSecondDecay * second_[i] + (1 - kSecondDecay) * scale * scale * gradient[i].cwiseAbs2();
      weights[i].array() -=
          rates[i] * correction * first_[i].array() / (second_[i].array().sqrt() + 1e-12);
    }
  }

 private:
  Weights first_;
  Weights second_;
  int steps_ = 0;
};

struct Error {
  double squared = 0;
  double signal = 0;

  double db() const { return 10 * std::log10(squared / signal); }
};

class Trainer {
 public:
  Trainer(Model& model, const TrainingSet& data, const TrainingOptions& options,
          const Execution& execution)
      : model_(model),
        data_(data),
        options_(options),
        execution_(execution),
        engine_(model),
        phases_(phases_of(model, options)) {
    const std::size_t chunks =
        std::max(divide_up(options.batch_size, kChunk), thread_count(execution));
    for (std::size_t i = 0; i < chunks; ++i) tapes_.emplace_back(engine_, kChunk, true);
  }

  void run(const std::function<void()>& stage_done) {
    std::optional<double> best_db;
    while (model_.phase < std::ssize(phases_)) {
      const Phase& phase = phases_[model_.phase];
      if (!best_db || model_.stage == 0) best_db = validate(phase.depth);
      const Weights before = model_.weights;
      run_stage(phase);
      const double after_db = model_.history.back().validation_db = validate(phase.depth);
      const bool gained = after_db < *best_db - kWorthwhileDb || std::isnan(*best_db);
      if (after_db < *best_db || gained) {
        best_db = after_db;
      } else {
        engine_.update(model_.weights = before, phase.matrices);
      }
      // A first stage that fails may only have been too bold, so it gets one more, gentler try.
      if (++model_.stage == phase.most_stages || (!gained && model_.stage > 1)) {
        ++model_.phase;
        model_.stage = 0;
      }
      model_.finished = model_.phase == std::ssize(phases_);
      stage_done();
    }
  }

 private:
  /// Runs `size` signals of one batch through the network and, given somewhere to put it, back.
  Error pass(std::uint32_t batch, std::size_t size, std::size_t depth,
             std::vector<Weights>* gradients) {
    std::vector<Error> errors(divide_up(size, kChunk));
    const auto task = [&](std::size_t lane) {
      Tape<float>& tape = tapes_[lane];
      for (std::size_t chunk = lane; chunk < errors.size(); chunk += tapes_.size()) {
        const std::size_t count = std::min(kChunk, size - chunk * kChunk);
        data_.draw(batch, chunk * kChunk, count, tape);
        forward(engine_, tape, count, depth);
        for (std::size_t s = 0; s < count; ++s) {
          const auto truth = VectorOf<float>::Map(tape.truth[s], model_.a.cols());
          errors[chunk].squared +=
              (VectorOf<float>::Map(tape.x(depth)[s], truth.size()) - truth).squaredNorm();
          errors[chunk].signal += truth.squaredNorm();
        }
        if (gradients == nullptr) continue;
        for (std::size_t i = 0; i < (*gradients)[chunk].count(); ++i)
          (*gradients)[chunk][i].setZero();
        backward(engine_, tape, count, depth, (*gradients)[chunk]);
      }
    };
    run_tasks(std::min(errors.size(), tapes_.size()), 0, {.threads = execution_.threads},
              std::cref(task));
    Error sum;
    for (const Error& error : errors)
      sum = {sum.squared + error.squared, sum.signal + error.signal};
    return sum;
  }

  double validate(std::size_t depth) { return pass(0, kValidationSize, depth, nullptr).db(); }

  void run_stage(const Phase& phase) {
    Weights& weights = model_.weights;
    std::vector<Weights> gradients(divide_up(options_.batch_size, kChunk),
                                   weights.zeros(phase.matrices));
    Weights& gradient = gradients[0];
    Adam adam(gradient);
    Weights sound = weights;
    double rate = options_.learning_rate * phase.rate * (model_.stage == 0 ? 1 : 0.6);
    for (int step = 0; step < options_.steps; ++step) {
      report(step);
      const Error error = pass(static_cast<std::uint32_t>(model_.history.size() + 1),
                               options_.batch_size, phase.depth, &gradients);
      model_.history.push_back({static_cast<double>(phase.depth), error.db(), weights.mixing(0),
                                weights.mixing(1), NAN});
      bool finite = std::isfinite(error.squared);
      for (std::size_t i = 0; i < gradient.count(); ++i) {
        for (std::size_t chunk = 1; chunk < gradients.size(); ++chunk)
          gradient[i] += gradients[chunk][i];
        finite = finite && std::isfinite(gradient[i].sum());
      }
      if (finite) {
        for (std::size_t i = 0; i < gradient.count(); ++i) sound[i] = weights[i];
        const double decay = (1 + std::cos(std::numbers::pi * step / options_.steps)) / 2;
        adam.step(weights, gradient, 1 / (error.squared + 1e-30),
                  rates(phase, rate * decay, gradient.count()));
      } else {
        weights = sound;
        rate /= 2;
      }
      engine_.update(weights, phase.matrices);
    }
  }

  std::vector<double> rates(const Phase& phase, double rate, std::size_t count) const {
    // B's entries are about 1 / sqrt(M), and there are far too many to move as boldly as the
    // scalars.
    std::vector<double> result(count, rate * 0.05 / std::sqrt(model_.a.rows()));
    result[0] = rate;
    result[1] = phase.mixing ? rate / 4 : 0;
    return result;
  }

  /// Early stopping makes the length unknown, so the phases count equally.
  void report(int step) const {
    if (!execution_.progress) return;
    const double stages = model_.stage + static_cast<double>(step) / options_.steps;
    const double share = phases_[model_.phase].most_stages == 1 ? stages : stages / (stages + 1.5);
    execution_.progress(static_cast<std::size_t>(1000 * (model_.phase + share)),
                        1000 * phases_.size());
  }

  Model& model_;
  const TrainingSet& data_;
  const TrainingOptions& options_;
  const Execution& execution_;
  Engine<float> engine_;
  std::vector<Phase> phases_;
  std::vector<Tape<float>> tapes_;
};

}  // namespace

void train(Model& model, const TrainingSet& data, const TrainingOptions& options,
           const Execution& execution, const std::function<void()>& stage_done) {
  Trainer(model, data, options, execution).run(stage_done);
  if (execution.progress) execution.progress(1000, 1000);
}

}  // namespace unmix::unfolding
