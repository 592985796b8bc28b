// Version 1 of the model format. docs/unfolding.md describes it.
#include <charconv>

#include "core/refuse.h"
#include "core/tensor_file.h"
#include "model/prior/mixture.h"
#include "unfold/model.h"

namespace unmix::unfolding {
namespace {

constexpr int kVersion = 1;
constexpr std::array<const char*, 4> kKinds = {"lista", "lamp", "tista", "vamp"};
constexpr std::string_view kSettingPrefix = "training.";
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Tensor tensor_of(const RowMajor& matrix) {
  return {{matrix.rows(), matrix.cols()}, {matrix.data(), matrix.data() + matrix.size()}};
}

class Reader {
 public:
  explicit Reader(std::span<const std::byte> bytes) : file(TensorFile::from_bytes(bytes)) {}

  const std::string& text(const std::string& key) const {
    if (!file.metadata.contains(key))
      refuse("it is not an unmix model: its metadata has no '", key, "'");
    return file.metadata.at(key);
  }

  template <class Number = int>
  Number number(const std::string& key) const {
    const std::string& digits = text(key);
    Number value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || end != digits.data() + digits.size())
      refuse("its '", key, "' is not a whole number");
    return value;
  }

  /// An extent of -1 may be anything.
  RowMajor matrix(const std::string& name, Index rows, Index columns, bool finite = true) const {
    if (!file.tensors.contains(name)) refuse("it has no tensor '", name, "'");
    const auto& [shape, values] = file.tensors.at(name);
    if (shape.rank() != 2 || (rows >= 0 && shape[0] != rows) ||
        (columns >= 0 && shape[1] != columns) || (finite && values.empty())) {
      refuse("its tensor '", name, "' has shape ", shape, ", which does not fit the rest");
    }
    RowMajor result = RowMajor::Map(values.data(), shape[0], shape[1]);
    if (finite && !result.allFinite()) refuse("its tensor '", name, "' holds a NaN or an infinity");
    return result;
  }

  const TensorFile file;
};

void put_prior(TensorFile& file, const Mixture& prior) {
  const auto put = [&](const char* name, const double* values, std::size_t size,
                       std::size_t parts) {
    file.tensors[name] = {{size / prior.components, prior.components * parts},
                          {values, values + size * parts}};
  };
  put("prior.weights", prior.weights.data(), prior.weights.size(), 1);
  put("prior.means", reinterpret_cast<const double*>(prior.means.data()), prior.means.size(), 2);
  put("prior.variances", prior.variances.data(), prior.variances.size(), 1);
}

Mixture get_prior(const Reader& reader) {
  const RowMajor weights = reader.matrix("prior.weights", -1, -1);
  const RowMajor means = reader.matrix("prior.means", -1, 2 * weights.cols());
  const RowMajor variances = reader.matrix("prior.variances", -1, weights.cols());
  const auto* first_mean = reinterpret_cast<const std::complex<double>*>(means.data());
  return {static_cast<std::size_t>(weights.cols()),
          {weights.data(), weights.data() + weights.size()},
          {first_mean, first_mean + means.size() / 2},
          {variances.data(), variances.data() + variances.size()}};
}

NetworkOptions get_options(const Reader& reader) {
  const auto* kind = std::find(kKinds.begin(), kKinds.end(), reader.text("kind"));
  if (kind == kKinds.end()) refuse("its kind of network is unknown");
  const RowMajor start = reader.matrix("start", 1, 3);
  NetworkOptions options{static_cast<NetworkKind>(kind - kKinds.begin()),
                         reader.number("layers"),
                         reader.number("tied") != 0,
                         reader.number("two_step") != 0,
                         start(0),
                         start(1)};
  if (start(2) >= 0) options.ridge = start(2);
  options.seed = reader.number<std::uint64_t>("seed");
  check(options);
  return options;
}

void get_weights(const Reader& reader, Model& model) {
  const NetworkOptions& options = model.options;
  model.weights.scalars = reader.matrix("scalars", options.layers, kScalarsALayer).transpose();
  model.weights.mixing = reader.matrix("mixing", 1, 2).transpose();
  if (options.kind == NetworkKind::kVamp) {
    model.rows = reader.matrix("rows", -1, model.a.cols());
    model.rotation = reader.matrix("rotation", model.rows.rows(), model.a.rows());
    if (model.rows.rows() > std::min(model.a.rows(), model.a.cols()))
      refuse("its tensor 'rows' has too many");
  }
  for (int index = 0;
       options.kind != NetworkKind::kVamp && index < (options.tied ? 1 : options.layers); ++index) {
    model.weights.matrices.emplace_back(
        reader.matrix("B." + std::to_string(index), model.a.cols(), model.a.rows()));
  }
  if (!model.uses_prior()) return;
  model.prior = get_prior(reader);
  const MixturePrior<float> checked(model.prior, {model.a.cols() / model.parts, model.parts});
}

}  // namespace

std::vector<std::byte> serialise(const Model& model) {
  const NetworkOptions& options = model.options;
  TensorFile file;
  file.metadata = {{"format", "unmix.unfolded"},
                   {"kind", kKinds[static_cast<std::size_t>(options.kind)]},
                   {"seed", std::to_string(options.seed)}};
  for (const auto& [key, value] : std::map<std::string, int>{{"version", kVersion},
                                                             {"layers", options.layers},
                                                             {"tied", options.tied},
                                                             {"two_step", options.two_step},
                                                             {"complex", model.parts == 2},
                                                             {"phase", model.phase},
                                                             {"stage", model.stage},
                                                             {"finished", model.finished}}) {
    file.metadata[key] = std::to_string(value);
  }
  for (const auto& [key, value] : model.settings)
    file.metadata[std::string(kSettingPrefix) + key] = value;
  file.tensors["A"] = tensor_of(model.a);
  file.tensors["units"] = {{1, 3}, {model.gain, model.unit, model.noise}};
  file.tensors["start"] = {{1, 3}, {options.omega, options.psi, options.ridge.value_or(-1)}};
  if (!model.is_trained()) return file.to_bytes();

  file.tensors["scalars"] = tensor_of(model.weights.scalars.transpose());
  file.tensors["mixing"] = tensor_of(model.weights.mixing.transpose());
  for (std::size_t index = 0; index < model.weights.matrices.size(); ++index)
    file.tensors["B." + std::to_string(index)] = tensor_of(model.weights.matrices[index]);
  if (options.kind == NetworkKind::kVamp) {
    file.tensors["rows"] = tensor_of(model.rows);
    file.tensors["rotation"] = tensor_of(model.rotation);
  }
  if (model.uses_prior()) put_prior(file, model.prior);
  Tensor& history = file.tensors["history"] = {{model.history.size(), 5}, {}};
  for (const auto& [layers, loss, omega, psi, validation] : model.history)
    history.values.insert(history.values.end(), {layers, loss, omega, psi, validation});
  return file.to_bytes();
}

Model deserialise(std::span<const std::byte> bytes) {
  const Reader reader(bytes);
  if (reader.text("format") != "unmix.unfolded") refuse("it is not an unmix model");
  if (const int version = reader.number("version"); version != kVersion) {
    refuse("it has format version ", version, ", and this unmix reads up to ", kVersion,
           "; upgrade unmix");
  }
  Model model;
  model.options = get_options(reader);
  model.parts = reader.number("complex") != 0 ? 2 : 1;
  model.a = reader.matrix("A", -1, -1);
  if (model.parts == 2 && (model.a.rows() % 2 != 0 || model.a.cols() % 2 != 0))
    refuse("its tensor 'A' is not complex");
  const RowMajor units = reader.matrix("units", 1, 3);
  if (units(0) <= 0 || units(1) <= 0 || units(2) < 0) refuse("its units are not positive");
  model.gain = units(0);
  model.unit = units(1);
  model.noise = units(2);
  if (!reader.file.tensors.contains("scalars")) return model;

  get_weights(reader, model);
  const RowMajor history = reader.matrix("history", -1, 5, false);
  for (const auto& row : history.rowwise())
    model.history.push_back({row[0], row[1], row[2], row[3], row[4]});
  for (const auto& [key, value] : reader.file.metadata) {
    if (key.starts_with(kSettingPrefix)) model.settings[key.substr(kSettingPrefix.size())] = value;
  }
  model.phase = reader.number<std::uint16_t>("phase");
  model.stage = reader.number<std::uint16_t>("stage");
  model.finished = reader.number("finished") != 0;
  return model;
}

}  // namespace unmix::unfolding
