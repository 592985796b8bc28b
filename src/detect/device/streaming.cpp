#include "detect/device/streaming.h"

#include <cstdlib>
#include <cstring>
#include <string_view>

#include "core/broadcast.h"
#include "core/parallel.h"
#include "core/refuse.h"
#include "detect/device/accelerator.h"
#include "detect/outputs.h"

namespace unmix::detection {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{1} << 26U;
constexpr std::size_t kMostWorkspaceBytes = std::size_t{1} << 30U;

std::unique_ptr<Accelerator> open_accelerator() {
  const char* choice = std::getenv("UNMIX_CUDA");
  if (choice != nullptr && std::string_view(choice) == "host") return open_host();
#ifdef UNMIX_HAS_CUDA
  return open_cuda();
#else
  refuse("device is 'cuda', but unmix was built without CUDA; build it with -DUNMIX_CUDA=ON");
#endif
}

/// Copies tables to the device, with all that they point to.
struct Mirror {
  template <class T>
  Table<T> operator()(const Table<T>& table) {
    if (table.empty()) return {};
    std::vector<T> values(table.begin(), table.end());
    for (T& value : values) relocate(value);
    std::byte* const copy = device.allocate(table.size_bytes());
    device.upload(copy, values.data(), table.size_bytes());
    return {reinterpret_cast<const T*>(copy), table.size()};
  }

  template <class... T>
  void relocate_all(Table<T>&... tables) {
    ((tables = (*this)(tables)), ...);
  }
  template <class T>
  requires std::is_trivially_copyable_v<T>
  void relocate(T&) {}
  template <class T>
  void relocate(Alphabet<T>& alphabet) {
    relocate_all(alphabet.points, alphabet.bit_position);
  }
  template <class T>
  void relocate(Modulation<T>& modulation) {
    relocate(modulation.plane);
    relocate_all(modulation.axes);
  }
  void relocate(Plan& plan) {
    relocate_all(plan.sharpness, plan.table_of_stream, std::get<0>(plan.tables),
                 std::get<1>(plan.tables));
  }

  Accelerator& device;
};

/// The inputs of a problem, packed one after another.
class Record {
 public:
  Record(const Job& job, const DetectProblem& problem, const Shape& batch)
      : sources_(job.inputs), views_(inputs_of(problem)), batch_(batch) {
    for (std::size_t operand = 0; operand < kResult; ++operand) {
      const MatrixLayout& source = sources_[operand];
      starts_[operand] = bytes_;
      if (source) bytes_ += round_up(source.rows * row_bytes(source), sizeof(double));
    }
  }

  std::size_t bytes() const { return bytes_; }

  std::array<MatrixLayout, kResult> layouts_at(const std::byte* record) const {
    std::array<MatrixLayout, kResult> layouts = sources_;
    for (std::size_t operand = 0; operand < kResult; ++operand) {
      MatrixLayout& layout = layouts[operand];
      if (!layout) continue;
      layout.data = record + starts_[operand];
      layout.row_stride = static_cast<std::ptrdiff_t>(row_bytes(layout));
      layout.column_stride = layout.element_bytes();
    }
    return layouts;
  }

  void pack(std::size_t problem, std::byte* record) const {
    for (std::size_t operand = 0; operand < kResult; ++operand) {
      const MatrixLayout& source = sources_[operand];
      if (!source) continue;
      const bool adjacent = source.column_stride == source.element_bytes();
      const std::size_t run = adjacent ? row_bytes(source) : source.element_bytes();
      const std::byte* row =
          source.data + broadcast_offset(*views_[operand], kOwnAxes[operand], batch_, problem);
      std::byte* next = record + starts_[operand];
      for (std::size_t i = 0; i < source.rows; ++i, row += source.row_stride) {
        const std::byte* const end = next + row_bytes(source);
        for (const std::byte* from = row; next != end; from += source.column_stride, next += run)
          std::memcpy(next, from, run);
      }
    }
  }

 private:
  static std::size_t row_bytes(const MatrixLayout& layout) {
    return layout.columns * layout.element_bytes();
  }

  std::array<MatrixLayout, kResult> sources_;
  std::array<const ArrayView*, kResult> views_;
  Shape batch_;
  std::array<std::size_t, kResult> starts_{};
  std::size_t bytes_ = 0;
};

}  // namespace

template <class T>
void solve_on_device(const Job& job, const DetectProblem& problem, const Shape& batch,
                     const Execution& execution) {
  const std::unique_ptr<Accelerator> device = open_accelerator();
  const std::size_t problems = batch.elements();
  if (problems == 0) return;
  const Record record(job, problem, batch);
  const std::size_t llr_bytes = job.streams * job.plan.bits_per_symbol * sizeof(T);
  const std::size_t chunk =
      std::clamp<std::size_t>(kChunkBytes / (record.bytes() + llr_bytes), 1, problems);

  const DetectionShape one{{}, job.streams, job.plan.bits_per_symbol};
  const auto& out = std::get<DetectionSpans<T>>(job.out);
  DetectionSpans<T> results;
  for_each_output(
      one, out, results,
      [&]<class E>(auto, std::size_t size, std::span<E> wanted, std::span<E>& result) {
        if (wanted.empty()) return;
        result = {reinterpret_cast<E*>(device->allocate(chunk * size * sizeof(E))), chunk * size};
      });

  std::vector<std::byte> packed(chunk * record.bytes());
  std::byte* const records = device->allocate(packed.size());
  const std::size_t workspace = workspace_bytes(job, true);
  const std::size_t threads =
      std::min({chunk, device->most_threads(), kMostWorkspaceBytes / workspace});
  Launch launch{.job = {.plan = Mirror{*device}(Table(std::vector{job.plan}))[0],
                        .antennas = job.antennas,
                        .streams = job.streams,
                        .shares_channels = false,
                        .is_real = job.is_real,
                        .inputs = record.layouts_at(records),
                        .out = results},
                .problems = 0,
                .record_bytes = record.bytes(),
                .workspace = device->allocate(threads * workspace),
                .workspace_bytes = workspace,
                .threads = threads,
                .in_double = false,
                .retries = false};

  for (std::size_t first = 0; first < problems; first += chunk) {
    launch.problems = std::min(chunk, problems - first);
    constexpr std::size_t kProblemsATask = 1024;
    run_tasks(divide_up(launch.problems, kProblemsATask), 0, {.threads = execution.threads},
              [&](std::size_t task) {
                const std::size_t end = std::min(launch.problems, (task + 1) * kProblemsATask);
                for (std::size_t i = task * kProblemsATask; i < end; ++i)
                  record.pack(first + i, &packed[i * record.bytes()]);
              });
    device->upload(records, packed.data(), launch.problems * record.bytes());
    launch.in_double = launch.retries = false;
    if constexpr (std::is_same_v<T, float>) {
      device->solve(job, launch);
      launch.retries = true;
    }
    launch.in_double = true;
    device->solve(job, launch);
    for_each_output(one, out, results, [&](auto, std::size_t size, auto wanted, auto result) {
      if (wanted.empty()) return;
      const auto part = wanted.subspan(first * size, launch.problems * size);
      device->download(part.data(), result.data(), part.size_bytes());
    });
    if (execution.progress) execution.progress(first + launch.problems, problems);
  }
}

template void solve_on_device<float>(const Job&, const DetectProblem&, const Shape&,
                                     const Execution&);
template void solve_on_device<double>(const Job&, const DetectProblem&, const Shape&,
                                      const Execution&);

}  // namespace unmix::detection
