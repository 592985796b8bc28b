#include "unfold/training_set.h"

#include <numeric>

#include "core/read.h"
#include "core/refuse.h"
#include "model/operator/spectral_form.h"

namespace unmix::unfolding {
namespace {

constexpr std::size_t kFewestExamples = 10;
constexpr std::size_t kProbes = 512;

void check(const TrainingData& data, std::size_t elements) {
  if (!data.prior && !data.examples) refuse("give a prior or examples x to train on");
  if (data.snr_db.has_value() == data.noise.has_value()) refuse("give either snr_db or noise");
  if (data.noise && !(*data.noise >= 0 && std::isfinite(*data.noise)))
    refuse("noise is ", *data.noise, "; it must be a finite variance, 0 or more (linear, not dB)");
  if (data.snr_db && !(*data.snr_db >= -50))
    refuse("snr_db is ", *data.snr_db, "; it must be -50 or more");
  const Shape& shape = data.examples.shape();
  if (data.examples && (shape.rank() != 2 || shape[1] != static_cast<Index>(elements) ||
                        shape[0] < static_cast<Index>(kFewestExamples))) {
    refuse("x has shape ", shape, "; it must be [count, ", elements, "], with at least ",
           kFewestExamples, " examples");
  }
}

/// FNV-1a.
std::uint64_t hash_of(const Rows<float>& rows, std::size_t size, std::uint64_t hash) {
  for (const float* row : rows.all()) {
    for (std::size_t i = 0; i < size; ++i)
      hash = (hash ^ std::bit_cast<std::uint32_t>(row[i])) * 0x100000001b3U;
  }
  return hash;
}

double energy_of(const Rows<float>& rows, std::size_t size) {
  double sum = 0;
  for (const float* row : rows.all())
    sum += VectorOf<float>::Map(row, static_cast<Index>(size)).squaredNorm();
  return sum / static_cast<double>(rows.all().size() * size);
}

/// A'(AA' + ridge I)^-1.
Matrix pseudo_inverse(const Model& model) {
  constexpr double kWorstCondition = 20;
  const auto [rows, rotation] = factorise(model.a, model.parts);
  const Eigen::ArrayXd energies = rows.rowwise().squaredNorm();
  const bool is_well_conditioned =
      energies.minCoeff() * kWorstCondition * kWorstCondition > energies.maxCoeff();
  // Otherwise the best linear step for when the error has come down 20 dB.
  const double ridge =
      model.options.ridge.value_or(is_well_conditioned ? 0 : 100 * model.noise) + 1e-9;
  return inner<double>((energies + ridge).inverse().matrix().asDiagonal() * rows, rotation);
}

}  // namespace

TrainingSet::TrainingSet(const TrainingData& data, Model& model) : seed_(model.options.seed) {
  check(data, model.a.cols() / model.parts);
  if (model.parts == 1 &&
      (is_complex(data.examples.type()) || (data.prior && is_complex(*data.prior)))) {
    model.a = as_real(ComplexMatrix(model.a.cast<std::complex<double>>()));
    model.parts = 2;
  }
  size_ = model.a.cols();
  a_ = make_map<float>(model.a);
  if (data.prior) prior_ = make_prior<float>(*data.prior, {size_ / model.parts, model.parts});
  model.unit = prior_ ? prior_->unit : level_of(data.examples);
  if (!(model.unit > 0)) refuse("the examples x are all 0, or hold a NaN or an infinity");
  if (data.examples) {
    std::vector<std::size_t> order(row_count(data.examples));
    std::iota(order.begin(), order.end(), 0);
    RandomStream random(seed_, 0, ~std::uint64_t{0});
    for (std::size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[random.below(i)]);
    examples_ = Rows<float>(order.size(), size_);
    for (std::size_t i = 0; i < order.size(); ++i)
      read_row(data.examples, order[i], model.parts, 1 / model.unit, examples_[i]);
    if (!std::isfinite(energy_of(examples_, size_)))
      refuse("the examples x hold a NaN or an infinity");
    held_out_ = std::min<std::size_t>(order.size() / kFewestExamples, 1000);
  }
  if (model.uses_prior()) {
    model.prior = layers_prior(data, model.parts);
    // The layers work in their prior's units.
    const double unit = MixturePrior<float>(model.prior, {size_ / model.parts, model.parts}).unit;
    prior_scale_ = model.unit / unit;
    model.unit = unit;
  }

  const Rows<float> signals(kProbes, size_);
  const Rows<float> measured(kProbes, a_->rows);
  RandomStream random(0);
  draw_signals(random, false, 0, signals.all());
  a_->forward(signals.all(), measured.all());
  const double y_unit = model.unit * model.gain;
  model.noise = data.noise ? *data.noise / (y_unit * y_unit * static_cast<double>(model.parts))
                           : energy_of(measured, a_->rows) * std::pow(10, -*data.snr_db / 10);
  model.noise = std::max(model.noise, 1e-11);
  deviation_ = std::sqrt(model.noise);
  fingerprint_ =
      std::to_string(hash_of(examples_, size_, hash_of(signals, size_, 0xcbf29ce484222325U)));
}

/// The layers differentiate mixtures without bounds; any other prior is fitted by one.
Mixture TrainingSet::layers_prior(const TrainingData& data, std::size_t parts) const {
  if (!data.prior) return fit_prior(data.examples);
  if (const auto* mixture = std::get_if<Mixture>(&*data.prior);
      mixture != nullptr && mixture->bounds == Bounds{})
    return *mixture;
  std::vector<double> values;
  Padded<float> x(size_);
  RandomStream random(0);
  while (values.size() < 100'000) {
    prior_->draw(random, x);
    for (std::size_t i = 0; i < size_; ++i) values.push_back(x.data()[i] * prior_->unit);
  }
  const Shape shape(values.size() / size_, size_ / parts);
  return fit_prior(
      parts == 1 ? ArrayView(values.data(), shape)
                 : ArrayView(reinterpret_cast<const std::complex<double>*>(values.data()), shape),
      {.per_element = false});
}

void TrainingSet::draw_signals(RandomStream& random, bool held_out, std::size_t first,
                               RowList<float> signals) const {
  for (float* x : signals) {
    if (held_out_ == 0) {
      prior_->draw(random, x);
    } else {
      const std::size_t index = held_out
                                    ? first++ % held_out_
                                    : held_out_ + random.below(examples_.all().size() - held_out_);
      std::copy_n(examples_[index], size_, x);
    }
    VectorOf<float>::Map(x, static_cast<Index>(size_)) *= static_cast<float>(prior_scale_);
  }
}

void TrainingSet::draw(std::uint32_t batch, std::size_t first, std::size_t count,
                       Tape<float>& tape) const {
  RandomStream random(seed_, batch, first);
  const RowList<float> signals = RowList<float>(tape.truth.all()).first(count);
  draw_signals(random, batch == 0, first, signals);
  a_->forward(signals, RowList<float>(tape.y.all()).first(count), {.maybe_sparse = true});
  VectorOf<float> noise(a_->rows);
  for (std::size_t s = 0; s < count; ++s) {
    random.fill_normal(noise.data(), a_->rows);
    VectorOf<float>::Map(tape.y[s], noise.size()) += static_cast<float>(deviation_) * noise;
  }
}

void initialise(Model& model) {
  const NetworkOptions& options = model.options;
  Weights& weights =
      model.weights = {Matrix::Zero(kScalarsALayer, options.layers), Matrix(2, 1), {}};
  weights.mixing << options.omega, options.psi;
  if (options.kind == NetworkKind::kVamp) {
    Factorisation factors = factorise(model.a, model.parts);
    model.rows = std::move(factors.rows);
    model.rotation = std::move(factors.rotation);
    return;
  }
  Matrix inverse = pseudo_inverse(model);
  const Eigen::ArrayXd diagonal = inverse.cwiseProduct(model.a.transpose()).rowwise().sum();
  if (options.kind == NetworkKind::kTista) {
    weights.scalars.row(kLogStep).setConstant(-std::log(diagonal.mean()));
    weights.matrices = {inverse};
    return;
  }
  // With diag(BA) = 1 the pseudo-data are unbiased from the start, which saves most of the
  // training.
  inverse = diagonal.max(1e-3).inverse().matrix().asDiagonal() * inverse;
  weights.matrices.assign(options.tied ? 1 : options.layers, inverse);
  for (int t = 0; t < options.layers; ++t) {
    const double falling = std::max(2.5 * std::pow(0.72, t), 2 * std::sqrt(model.noise));
    weights.scalars(kLogThreshold, t) =
        std::log(options.kind == NetworkKind::kLamp ? 1.5 : falling);
  }
}

}  // namespace unmix::unfolding
