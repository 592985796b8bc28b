#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "unmix/execution.h"
#include "unmix/operator.h"
#include "unmix/prior.h"
#include "unmix/status.h"

namespace unmix {

enum class NetworkKind : std::uint8_t {
  kLista,  ///< x = soft(x + g B (y - Ax), t): learns g and t for each layer, and B
  kLamp,   ///< The same with AMP's Onsager term and a threshold that follows the residual
  kTista,  ///< A fixed pseudo-inverse and the prior's posterior mean: learns one step a layer
  kVamp,   ///< VAMP, with a scale on each variance and a damping for each layer
};

struct NetworkOptions {
  NetworkKind kind = NetworkKind::kTista;
  int layers = 12;
  /// For LISTA and LAMP: all layers share one B. Otherwise the model is `layers` times as large.
  bool tied = true;
  /// Mixes each layer's output with the two iterates before, by trained weights that start here.
  bool two_step = false;
  double omega = 1;
  double psi = 1;
  /// The beta of A'(AA' + beta I)^-1, for A with columns of unit mean energy. Unset, it is 0
  /// unless A is ill-conditioned.
  std::optional<double> ridge = std::nullopt;
  std::uint64_t seed = 0;
};

/// Give `prior` or `examples`, and `snr_db` or `noise`. Given both of the first pair, the signals
/// are the examples and the layers assume the prior.
struct TrainingData {
  std::optional<Prior> prior = std::nullopt;
  ArrayView examples = {};                      ///< [count, N]
  std::optional<double> snr_db = std::nullopt;  ///< E|Ax|^2 / E|w|^2
  std::optional<double> noise = std::nullopt;   ///< E|w|^2
};

struct TrainingOptions {
  /// Add one layer at a time, training all so far, as the papers do. It is slower, and seldom
  /// better.
  bool layerwise = false;
  int steps = 150;  ///< Of Adam, in a stage. Stages repeat while the validation error falls
  int batch_size = 72;
  double learning_rate = 0.04;  ///< For the scalars; B's is in proportion
  bool trains_matrices = true;
  /// Saved after each stage. If it is there, training resumes from it.
  std::filesystem::path checkpoint = {};
};

/// One step of training.
struct TrainingStep {
  double layers;
  double loss_db;  ///< The NMSE of its batch
  double omega;
  double psi;
  double validation_db;  ///< NaN, except at the end of a stage
};

namespace unfolding {
struct Model;
class Engines;
}  // namespace unfolding

/// A solver unrolled to a fixed depth. Threads may share it, except during `fit`.
/// A wrong call or a bad file throws `std::invalid_argument`.
class Unfolded {
 public:
  explicit Unfolded(const Operator& a, const NetworkOptions& options = {});

  /// The weights depend on the seed, and not on the number of threads. If `progress` throws, the
  /// finished stages are kept, and the same call again resumes.
  void fit(const TrainingData& data, const TrainingOptions& options = {},
           const Execution& execution = {});

  /// From y, [..., M], to x, [..., N], with complex parts interleaved. A signal that is not finite
  /// gives 0 and a status; the number of those is returned.
  template <Precision T>
  std::size_t predict(const ArrayView& y, std::span<T> x, std::span<Status> status,
                      const Execution& execution = {}) const;

  /// Writes a safetensors file atomically.
  void save(const std::filesystem::path& path) const;
  static Unfolded load(const std::filesystem::path& path);
  std::vector<std::byte> to_bytes() const;
  static Unfolded from_bytes(std::span<const std::byte> bytes);

  std::size_t rows() const;
  std::size_t columns() const;
  bool is_complex() const;
  /// With omega and psi as trained.
  NetworkOptions options() const;
  const std::vector<TrainingStep>& history() const;

 private:
  Unfolded() = default;
  void adopt(unfolding::Model model);
  const unfolding::Model& trained() const;

  std::shared_ptr<const unfolding::Model> model_;
  std::shared_ptr<unfolding::Engines> engines_;
};

}  // namespace unmix
