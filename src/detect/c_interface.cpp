// Detection's part of unmix/unmix.h. All that can throw or allocate is done when a detector is
// made.
#include <algorithm>
#include <cmath>
#include <string>

#include "core/c_interface.h"
#include "detect/passes.h"
#include "detect/validate.h"
#include "unmix/unmix.h"

struct unmix_detector {  // NOLINT(readability-identifier-naming)
  unmix_config config;
  unmix::detection::Plan plan;
  unmix::Isa isa;
  std::size_t workspace_bytes = 0;
};

namespace unmix::detection {
namespace {

static_assert(UNMIX_STATUS_INVALID_INPUT == static_cast<int>(Status::kInvalidInput) &&
              UNMIX_STATUS_SINGULAR == static_cast<int>(Status::kSingular));

Plan plan_of(const unmix_config& config) {
  const int bits = config.bits_per_symbol;
  if (bits < 1 || bits > 12 || (bits > 1 && bits % 2 == 1))
    refuse("bits_per_symbol is ", bits, "; it must be 1, 2, 4, 6, 8, 10 or 12");
  if (config.antennas < 1 || config.layers < 1)
    refuse("antennas is ", config.antennas, " and layers is ", config.layers,
           "; both must be 1 or more");
  chosen("llr_sign", config.llr_sign, {false, true});
  DetectOptions options{.method = chosen("method", config.method,
                                         {DetectMethod::kAuto, DetectMethod::kLmmse,
                                          DetectMethod::kZf, DetectMethod::kEp}),
                        .demap = chosen("demap", config.demap, {Demap::kApp, Demap::kMaxLog})};
  if (config.effort != 0) options.effort = config.effort;
  if (config.llr_step != 0) options.llr_step = config.llr_step;
  return {{Constellation::named(bits == 1 ? "bpsk" : std::to_string(1 << bits) + "qam")}, options};
}

constexpr Number kNumbers[] = {Number::kFloat32, Number::kBfloat16, Number::kInt16};

/// A view has no 16-bit type, so it gives only the shape and the strides; `describe` gives the
/// rest.
ArrayView view_of(const unmix_samples& samples, const Shape& shape) {
  const std::ptrdiff_t bytes =
      number_bytes(kNumbers[samples.type]) * (samples.imaginary != nullptr ? 1 : 2);
  Shape strides{samples.symbol_stride * bytes, samples.subcarrier_stride * bytes,
                samples.antenna_stride * bytes};
  if (shape.rank() > strides.rank()) strides.push_back(samples.layer_stride * bytes);
  return {samples.data, ElementType::kComplex64, shape, strides};
}

void describe(const unmix_samples& samples, MatrixLayout& layout) {
  const auto address = [](const void* data) { return reinterpret_cast<std::intptr_t>(data); };
  layout.number = kNumbers[samples.type];
  layout.imaginary = samples.imaginary != nullptr
                         ? address(samples.imaginary) - address(samples.data)
                         : number_bytes(layout.number);
  layout.unit = samples.unit != 0 ? samples.unit : 1;
}

DetectProblem problem_of(const unmix_config& config, const unmix_slot& slot) {
  DetectProblem problem{
      .y = view_of(slot.y, {slot.symbols, slot.subcarriers, config.antennas}),
      .h = view_of(slot.h, {slot.symbols, slot.subcarriers, config.antennas, config.layers})};
  if (slot.noise_diag != nullptr) {
    problem.noise_diag = {slot.noise_diag, {config.antennas}};
  } else {
    problem.noise = slot.noise;
  }
  return problem;
}

DetectionSpans<float> outputs_of(const unmix_config& config, const unmix_slot& slot) {
  const std::size_t vectors = slot.symbols * slot.subcarriers;
  const std::size_t bits = vectors * config.layers * config.bits_per_symbol;
  DetectionSpans<float> out;
  if (config.llr_step != 0) {
    out.quantised_llr = {static_cast<std::int8_t*>(slot.llr), bits};
  } else {
    out.llr = {static_cast<float*>(slot.llr), bits};
  }
  if (slot.status != nullptr) out.status = {reinterpret_cast<Status*>(slot.status), vectors};
  return out;
}

std::size_t lanes_of(const unmix_detector& detector) {
  return vector_bytes(detector.isa) / sizeof(float);
}

/// Checks the sizes on a slot of one vector, and measures its passes. No value is read.
std::size_t measure_workspace(const unmix_detector& detector) {
  const unmix_samples any = unmix_interleaved(&detector, UNMIX_FLOAT32, 1, 1, 1, 1);
  const DetectProblem problem =
      problem_of(detector.config, {1, 1, any, any, 1, nullptr, nullptr, nullptr});
  const Batch batch(problem, validate(detector.plan, problem).batch, lanes_of(detector));
  Scratch scratch;
  take_memory<float>(detector.isa, make_job(detector.plan, problem, batch, DetectionSpans<float>{}),
                     batch, scratch);
  return scratch.most_taken();
}

unmix_result check(const unmix_slot& slot) {
  constexpr std::size_t kMostVectors = std::size_t{1} << 31U;
  if (slot.y.data == nullptr || slot.h.data == nullptr || slot.llr == nullptr)
    return UNMIX_ERROR_NULL_POINTER;
  if (std::max(number_in(slot.y.type), number_in(slot.h.type)) >= std::size(kNumbers))
    return UNMIX_ERROR_SAMPLE_TYPE;
  if (slot.noise_diag == nullptr && !(slot.noise >= 0 && std::isfinite(slot.noise)))
    return UNMIX_ERROR_NOISE;
  if (std::max({slot.symbols, slot.subcarriers, slot.symbols * slot.subcarriers}) > kMostVectors)
    return UNMIX_ERROR_SLOT_SIZE;
  return UNMIX_OK;
}

/// Returns whether any vector failed.
bool detect_slot(const unmix_detector& detector, const unmix_slot& slot, std::byte* workspace) {
  const DetectProblem problem = problem_of(detector.config, slot);
  const Batch batch(problem, {slot.symbols, slot.subcarriers}, lanes_of(detector));
  Job job = make_job(detector.plan, problem, batch, outputs_of(detector.config, slot));
  describe(slot.y, job.inputs[kY]);
  describe(slot.h, job.inputs[kH]);
  job.negates_llrs = detector.config.llr_sign == UNMIX_POSITIVE_IS_ZERO;
  preset_status<float>(job);

  Scratch scratch(workspace);
  const std::size_t step = blocks_a_task<float>(detector.isa, job, batch, 1);
  bool failed = false;
  for (std::size_t first = 0; first < batch.blocks(); first += step)
    failed |= run_task<float>(detector.isa, job, batch, first,
                              std::min(step, batch.blocks() - first), scratch);
  return failed;
}

unmix_samples with_strides(const void* data, unmix_sample_type type, std::size_t symbols,
                           std::size_t symbol, std::size_t subcarrier, std::size_t antenna,
                           std::size_t layer) {
  const auto stride = [](std::size_t count) { return static_cast<std::ptrdiff_t>(count); };
  return {data,
          nullptr,
          type,
          1,
          symbols > 1 ? stride(symbol) : 0,
          stride(subcarrier),
          stride(antenna),
          stride(layer)};
}

}  // namespace
}  // namespace unmix::detection

using namespace unmix;
using namespace unmix::detection;

unmix_samples unmix_interleaved(const void* data, unmix_sample_type type, size_t symbols,
                                size_t subcarriers, size_t antennas, size_t layers) noexcept {
  return with_strides(data, type, symbols, subcarriers * antennas * layers, antennas * layers,
                      layers, 1);
}

unmix_samples unmix_planar(const void* data, unmix_sample_type type, size_t symbols,
                           size_t subcarriers, size_t antennas, size_t /*layers*/) noexcept {
  return with_strides(data, type, symbols, subcarriers, 1, symbols * subcarriers,
                      antennas * symbols * subcarriers);
}

unmix_detector* unmix_detector_create(const unmix_config* config, char* error,
                                      size_t error_size) noexcept {
  return create_for_c(config, error, error_size, [](const unmix_config& given) {
    unmix_detector detector{given, plan_of(given), active_isa()};
    detector.workspace_bytes = measure_workspace(detector);
    return detector;
  });
}

void unmix_detector_destroy(unmix_detector* detector) noexcept { delete detector; }

size_t unmix_workspace_size(const unmix_detector* detector) noexcept {
  return detector != nullptr ? detector->workspace_bytes + Scratch::kAlignment : 0;
}

// NOLINTNEXTLINE(bugprone-exception-escape): `check` leaves nothing for a view to refuse
unmix_result unmix_detect(const unmix_detector* detector, const unmix_slot* slot, void* workspace,
                          size_t workspace_size) noexcept {
  if (detector == nullptr || slot == nullptr || workspace == nullptr)
    return UNMIX_ERROR_NULL_POINTER;
  if (workspace_size < unmix_workspace_size(detector)) return UNMIX_ERROR_WORKSPACE;
  if (slot->symbols == 0 || slot->subcarriers == 0) return UNMIX_OK;
  if (const unmix_result fault = check(*slot); fault != UNMIX_OK) return fault;
  return detect_slot(*detector, *slot, aligned(workspace, workspace_size)) ? UNMIX_SOME_FAILED
                                                                           : UNMIX_OK;
}
