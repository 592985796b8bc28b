// The driver: checks a call, cuts it into tasks and hands them to the kernels.
#include <algorithm>
#include <atomic>

#include "core/checks.h"
#include "core/parallel.h"
#include "core/refuse.h"
#include "core/scratch.h"
#include "detect/device/streaming.h"
#include "detect/outputs.h"
#include "detect/passes.h"
#include "detect/validate.h"
#include "unmix/detect.h"

namespace unmix {
namespace {

using namespace detection;

template <class Element>
void check_output(const char* name, std::span<Element> output, std::size_t size,
                  const ArrayView& prior) {
  check_output_size(name, output.size(), size);
  const auto bytes = std::as_bytes(output);
  const std::less<> before;
  if (!before(prior.data(), bytes.data()) && before(prior.data(), bytes.data() + bytes.size())) {
    refuse("prior_llr lies in the output ", name, "; pass a copy");
  }
}

/// Returns whether any problem failed.
template <class T>
bool solve_on_threads(Isa isa, const Job& job, const Batch& batch, std::size_t problems,
                      const Execution& execution) {
  const std::size_t step = blocks_a_task<T>(isa, job, batch, thread_count(execution));
  std::atomic<bool> failed = false;
  const auto task = [&](std::size_t index) {
    Scratch scratch;
    const std::size_t first = index * step;
    if (run_task<T>(isa, job, batch, first, std::min(step, batch.blocks() - first), scratch))
      failed = true;
  };
  run_tasks(divide_up(batch.blocks(), step), problems, execution, std::cref(task));
  return failed;
}

}  // namespace

Detector::Detector(const std::vector<Constellation>& modulation, const DetectOptions& options)
    : plan_(std::make_shared<const Plan>(modulation, options)) {}

DetectionShape Detector::result_shape(const DetectProblem& problem) const {
  return validate(*plan_, problem);
}

template <Precision T>
std::size_t Detector::run(const DetectProblem& problem, const DetectionSpans<T>& out,
                          const Execution& execution) const {
  const DetectionShape shape = result_shape(problem);
  const std::size_t problems = shape.batch.elements();
  for_each_output(shape, out, out, [&](const char* name, std::size_t size, auto output, auto) {
    check_output(name, output, size, problem.prior_llr);
  });
  if (out.status.size() != problems) refuse("the output status is required");
  if (plan_->llr_scale == 0 && !(out.quantised_llr.empty() && out.quantised_extrinsic.empty()))
    refuse("the quantised outputs need llr_step");

  const Isa isa = active_isa();
  const Batch batch(problem, shape.batch, vector_bytes(isa) / sizeof(T));
  Job job = make_job(*plan_, problem, batch, out);
  if (plan_->device == Device::kCuda) {
    solve_on_device<T>(job, problem, shape.batch, execution);
  } else {
    preset_status<T>(job);
    if (!solve_on_threads<T>(isa, job, batch, problems, execution)) return 0;
  }
  return problems - static_cast<std::size_t>(std::ranges::count(out.status, Status::kOk));
}

template <Precision T>
void Detector::reserve(const DetectProblem& problem) const {
  const Isa isa = active_isa();
  const Batch batch(problem, result_shape(problem).batch, vector_bytes(isa) / sizeof(T));
  Scratch scratch;
  take_memory<T>(isa, make_job(*plan_, problem, batch, DetectionSpans<T>{}), batch, scratch);
}

template <Precision T>
std::size_t Detector::run(const DetectProblem& problem, Detection<T>& out,
                          const Execution& execution) const {
  out.shape = result_shape(problem);
  DetectionSpans<T> spans;
  for_each_output(
      out.shape, out, spans, [&](const char* name, std::size_t size, auto& owned, auto& span) {
        check_output(name, std::span(owned), owned.size(), problem.prior_llr);
        const bool is_quantised = std::is_same_v<decltype(owned), std::vector<std::int8_t>&>;
        const bool is_wanted = is_quantised ? plan_->llr_scale != 0
                                            : !owned.empty() || std::string_view(name) != "logits";
        owned.resize(is_wanted ? size : 0);
        span = owned;
      });
  return run(problem, spans, execution);
}

template std::size_t Detector::run(const DetectProblem&, const DetectionSpans<float>&,
                                   const Execution&) const;
template std::size_t Detector::run(const DetectProblem&, const DetectionSpans<double>&,
                                   const Execution&) const;
template std::size_t Detector::run(const DetectProblem&, Detection<float>&, const Execution&) const;
template std::size_t Detector::run(const DetectProblem&, Detection<double>&,
                                   const Execution&) const;

template void Detector::reserve<float>(const DetectProblem&) const;
template void Detector::reserve<double>(const DetectProblem&) const;

}  // namespace unmix
