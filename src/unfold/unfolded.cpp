#include "unmix/unfolded.h"

#include <iomanip>

#include "core/lazy.h"
#include "core/read.h"
#include "core/refuse.h"
#include "core/tensor_file.h"
#include "model/operator/operator_model.h"
#include "unfold/trainer.h"

namespace unmix {
namespace unfolding {

class Engines : public std::tuple<Lazy<Engine<float>>, Lazy<Engine<double>>> {};

void check(const NetworkOptions& options) {
  constexpr int kMostLayers = 200;
  if (options.layers < 1 || options.layers > kMostLayers)
    refuse("layers is ", options.layers, "; it must be from 1 to ", kMostLayers);
  if (!options.tied && options.kind != NetworkKind::kLista && options.kind != NetworkKind::kLamp)
    refuse("only 'lista' and 'lamp' can be untied");
  if (!std::isfinite(options.omega + options.psi)) refuse("omega and psi must be finite");
  if (options.ridge && !(*options.ridge >= 0 && std::isfinite(*options.ridge)))
    refuse("ridge is ", *options.ridge, "; it must be 0 or more");
}

}  // namespace unfolding

namespace {

using namespace unfolding;

std::map<std::string, std::string> settings_of(const Model& model, const TrainingSet& data,
                                               const TrainingOptions& options) {
  const auto text = [](const auto& value) {
    return (std::ostringstream() << std::setprecision(9) << value).str();
  };
  const NetworkOptions& network = model.options;
  return {
      {"kind", text(static_cast<int>(network.kind))},
      {"layers", text(network.layers)},
      {"tied", text(network.tied)},
      {"two_step", text(network.two_step) + ' ' + text(network.omega) + ' ' + text(network.psi)},
      {"ridge", text(network.ridge.value_or(-1))},
      {"seed", text(network.seed)},
      {"signals", data.fingerprint()},
      {"noise", (std::ostringstream() << std::setprecision(4) << model.noise).str()},
      {"layerwise", text(options.layerwise)},
      {"steps", text(options.steps)},
      {"batch_size", text(options.batch_size)},
      {"learning_rate", text(options.learning_rate)},
      {"train_matrices", text(options.trains_matrices)}};
}

/// The first respect in which `earlier` is not a stage of the same training.
std::optional<std::string> difference(const Model& earlier, const Model& model) {
  if (earlier.a.rows() != model.a.rows() || earlier.a.cols() != model.a.cols() ||
      !earlier.a.isApprox(model.a, 1e-12))
    return "A";
  // The noise is held in the signals' units, so it changes when they do.
  if (earlier.settings.contains("signals") &&
      earlier.settings.at("signals") != model.settings.at("signals"))
    return "signals";
  for (const auto& [name, value] : model.settings) {
    if (!earlier.settings.contains(name) || earlier.settings.at(name) != value) return name;
  }
  return std::nullopt;
}

}  // namespace

Unfolded::Unfolded(const Operator& a, const NetworkOptions& options) {
  constexpr std::size_t kMostEntries = std::size_t{1} << 27U;
  check(options);
  if (a.model().basis) refuse("a network takes A without a basis; train it on examples instead");
  if (a.rows() * a.columns() > kMostEntries / (options.tied ? 1 : options.layers)) {
    refuse("A has shape ", Shape(a.rows(), a.columns()),
           "; a network's matrices are dense, and may have ", kMostEntries, " entries in all");
  }
  Model model;
  model.options = options;
  model.parts = a.is_complex() ? 2 : 1;
  model.a = a.model().matrix(model.parts);
  model.gain = a.model().gain();
  adopt(std::move(model));
}

void Unfolded::adopt(Model model) {
  model_ = std::make_shared<const Model>(std::move(model));
  engines_ = std::make_shared<Engines>();
}

const Model& Unfolded::trained() const {
  if (!model_->is_trained()) refuse("the network is not trained; call fit first");
  return *model_;
}

void Unfolded::fit(const TrainingData& data, const TrainingOptions& options,
                   const Execution& execution) {
  if (options.steps < 1 || options.batch_size < 1 || !(options.learning_rate > 0))
    refuse("steps, batch_size and learning_rate must be positive");
  Model model;
  model.options = model_->options;
  model.parts = model_->parts;
  model.a = model_->a;
  model.gain = model_->gain;
  const TrainingSet set(data, model);
  model.settings = settings_of(model, set, options);

  if (!options.checkpoint.empty() && std::filesystem::exists(options.checkpoint)) {
    const Unfolded saved = load(options.checkpoint);
    if (const auto name = difference(*saved.model_, model)) {
      refuse("the checkpoint ", options.checkpoint, " is from a run that differs in its ", *name,
             "; remove it, or name another");
    }
    *this = saved;
    model = *model_;
  } else if (model_->is_trained() && !model_->finished && !difference(*model_, model)) {
    model = *model_;
  } else {
    initialise(model);
  }
  train(model, set, options, execution, [&] {
    adopt(model);
    if (!options.checkpoint.empty()) save(options.checkpoint);
  });
}

template <Precision T>
std::size_t Unfolded::predict(const ArrayView& y, std::span<T> x, std::span<Status> status,
                              const Execution& execution) const {
  constexpr std::size_t kBlock = 48;
  constexpr std::size_t kBlocksATask = 8;
  const Model& model = trained();
  if (y.rank() == 0 || y.shape().from_end(1) != static_cast<Index>(rows()))
    refuse("y has shape ", y.shape(), "; this network takes [..., ", rows(), "]");
  if (unmix::is_complex(y.type()) && !is_complex()) refuse("y is complex, but the network is real");
  const std::size_t signals = row_count(y);
  const auto size = static_cast<std::size_t>(model.a.cols());
  if (x.size() != signals * size || status.size() != signals)
    refuse("the outputs need ", signals * size, " and ", signals, " elements");
  const Engine<T>& engine =
      std::get<Lazy<Engine<T>>>(*engines_).get([&] { return Engine<T>(model); });

  const std::size_t share = std::clamp<std::size_t>(divide_up(signals, thread_count(execution)), 1,
                                                    kBlock * kBlocksATask);
  const auto task = [&](std::size_t index) {
    const std::size_t end = std::min(signals, (index + 1) * share);
    Tape<T> tape(engine, std::min(kBlock, share), false);
    for (std::size_t first = index * share; first < end; first += kBlock) {
      const std::size_t count = std::min(kBlock, end - first);
      for (std::size_t s = 0; s < count; ++s)
        read_row(y, first + s, model.parts, 1 / (model.unit * model.gain), tape.y[s]);
      forward(engine, tape, count, model.options.layers);
      for (std::size_t s = 0; s < count; ++s) {
        auto result = VectorOf<T>::Map(&x[(first + s) * size], model.a.cols());
        result = VectorOf<T>::Map(tape.x(model.options.layers)[s], result.size()) *
                 static_cast<T>(model.unit);
        const bool finite =
            std::isfinite(VectorOf<T>::Map(tape.y[s], model.a.rows()).sum() + result.sum());
        status[first + s] = finite ? Status::kOk : Status::kInvalidInput;
        if (!finite) result.setZero();
      }
      heartbeat();
    }
  };
  run_tasks(divide_up(signals, share), signals, execution, std::cref(task));
  return signals - static_cast<std::size_t>(std::ranges::count(status, Status::kOk));
}

template std::size_t Unfolded::predict(const ArrayView&, std::span<float>, std::span<Status>,
                                       const Execution&) const;
template std::size_t Unfolded::predict(const ArrayView&, std::span<double>, std::span<Status>,
                                       const Execution&) const;

std::vector<std::byte> Unfolded::to_bytes() const { return serialise(*model_); }

Unfolded Unfolded::from_bytes(std::span<const std::byte> bytes) {
  Unfolded network;
  network.adopt(deserialise(bytes));
  return network;
}

void Unfolded::save(const std::filesystem::path& path) const {
  write_atomically(path, serialise(trained()));
}

Unfolded Unfolded::load(const std::filesystem::path& path) {
  try {
    return from_bytes(read_file(path));
  } catch (const std::invalid_argument& error) {
    refuse("cannot load ", path, ": ", error.what());
  }
}

std::size_t Unfolded::rows() const { return model_->a.rows() / model_->parts; }
std::size_t Unfolded::columns() const { return model_->a.cols() / model_->parts; }
bool Unfolded::is_complex() const { return model_->parts == 2; }
const std::vector<TrainingStep>& Unfolded::history() const { return model_->history; }

NetworkOptions Unfolded::options() const {
  NetworkOptions options = model_->options;
  if (model_->is_trained()) {
    options.omega = model_->weights.mixing(0);
    options.psi = model_->weights.mixing(1);
  }
  return options;
}

}  // namespace unmix
