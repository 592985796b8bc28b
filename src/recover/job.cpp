// Moves a signal between the caller's arrays and working units.
#include "recover/job.h"

#include "core/broadcast.h"
#include "core/read.h"
#include "core/scratch.h"

namespace unmix::recovery {
namespace {

/// A power of two near the root mean square, so that dividing by it changes no other bit.
double binary_level(const double* values, std::size_t size) {
  const auto vector = Vector::Map(values, static_cast<Index>(size));
  const double mean = vector.cwiseAbs().sum() / static_cast<double>(size);
  return !std::isfinite(mean) ? NAN : mean < 1e-290 ? 0 : std::exp2(std::ilogb(mean));
}

double entry_of(const ArrayView& values, std::size_t index) {
  if (values.rank() == 0) return scalar_value(values);
  const std::byte* entry =
      values.data() + static_cast<std::ptrdiff_t>(index) * values.byte_strides()[0];
  return scalar_value({entry, values.type(), {}, {}});
}

template <class T>
bool load_start(const Job<T>& job, Signal<T>& signal) {
  const ArrayView& x0 = job.problem.x0;
  T* const x = signal.x;
  T* const given = job.plain.synthesis ? signal.var.data() : x;
  read_row(x0, signal.index % row_count(x0), job.prior.parts, 1 / signal.unit, given);
  if (job.plain.synthesis) job.plain.synthesis->adjoint({&given, 1}, {&x, 1});
  auto start = VectorOf<T>::Map(x, job.columns());
  if (job.column_scale() != nullptr)
    start.array() *= VectorOf<T>::Map(job.column_scale(), job.columns()).array();
  return start.allFinite();
}

/// The prior's moments. A prior that was to be learned is centred on 0, and of any size.
template <class T>
void know_nothing(const Job<T>& job, Signal<T>& signal) {
  signal.x.fill(0);
  signal.var.fill(std::numeric_limits<T>::infinity());
  signal.unit = job.prior.unit;
  if (job.learns_prior() || !job.prior.is_distribution()) return;
  const Padded<T> zeros(job.columns());
  job.prior.denoise(job.prior.shared, {zeros, 1e12, nullptr, job.columns(), job.prior.parts},
                    {signal.x, signal.var});
}

template <class T>
void undo_column_scale(const Job<T>& job, Signal<T>& signal) {
  constexpr double kFaint = 0.03;
  const T* const scale = job.column_scale();
  if (scale == nullptr) return;
  std::optional<Signal<T>> unmeasured;
  T* const x = signal.x;
  T* const var = signal.var;
  const std::size_t parts = job.prior.parts;
  for (std::size_t i = 0; i < job.columns(); i += parts) {
    auto value = VectorOf<T>::Map(x + i, parts);
    auto variance = VectorOf<T>::Map(var + i, parts);
    // A prior learned on equal columns leaves some noise in each, which a faint one would magnify.
    if (scale[i] < kFaint && !job.options.prior && value.squaredNorm() < 16 * variance.sum()) {
      variance += value.cwiseAbs2();
      value.setZero();
    }
    value /= scale[i];
    variance /= scale[i] * scale[i];
    if (scale[i] != kZeroColumnScale) continue;
    if (!unmeasured) know_nothing(job, unmeasured.emplace(job.rows(), job.columns()));
    std::copy_n(unmeasured->x.data() + i, parts, x + i);
    std::copy_n(unmeasured->var.data() + i, parts, var + i);
  }
}

}  // namespace

template <class T>
bool Job<T>::load(std::size_t index, Signal<T>& signal) const {
  Scratch scratch;
  auto* const y = scratch.take<double>(rows());
  read_row(problem.y, index, prior.parts, 1, y);
  const double level = binary_level(y, rows());
  const bool unit_from_y = learns_prior() || std::holds_alternative<SoftThreshold>(prior.prior);
  signal.index = index;
  signal.unit = unit_from_y && level > 0 ? level / plain.gain : prior.unit;
  signal.finished = false;
  signal.status = Status::kOk;
  signal.iterations = 0;
  signal.prior.list.clear();
  const double scale = 1 / (signal.unit * plain.gain);
  for (std::size_t k = 0; k < rows(); ++k) signal.y.data()[k] = static_cast<T>(y[k] * scale);
  if (options.quantiser && signal.lower.empty()) signal.lower = signal.upper = Padded<T>(rows());
  for (std::size_t k = 0; options.quantiser && k < rows(); ++k) {
    const Bounds cell = cell_of(*options.quantiser, y[k]);
    signal.lower.data()[k] = static_cast<T>(cell.lower * scale);
    signal.upper.data()[k] = static_cast<T>(cell.upper * scale);
  }
  bool valid = std::isfinite(level);
  if (problem.noise) {
    const double noise = entry_of(problem.noise, index);
    valid = valid && noise >= 0 && std::isfinite(noise);
    signal.given_noise = std::min(noise * scale * scale / static_cast<double>(prior.parts), 1e18);
  }
  if (valid && (!problem.x0 || load_start(*this, signal))) return true;

  signal.status = Status::kInvalidInput;
  signal.noise = signal.lam = signal.objective = signal.gap = NAN;
  know_nothing(*this, signal);
  store(signal);
  return false;
}

template <class T>
void Job<T>::store(Signal<T>& signal) const {
  const std::size_t parts = prior.parts;
  const std::size_t elements = columns() / parts;
  const std::size_t index = signal.index;
  if (signal.status != Status::kInvalidInput) undo_column_scale(*this, signal);
  const double squared_unit = signal.unit * signal.unit * static_cast<double>(parts);
  T* x = signal.x;
  T* const var = &out.var[index * elements];
  if (plain.synthesis) {
    std::fill_n(var, elements,
                static_cast<T>(VectorOf<T>::Map(signal.var, columns()).mean() * squared_unit));
    T* const coefficients = std::exchange(x, signal.var.data());
    plain.synthesis->forward({&coefficients, 1}, {&x, 1});
  } else {
    for (std::size_t i = 0; i < elements; ++i)
      var[i] = static_cast<T>(signal.var.data()[i * parts] * squared_unit);
  }
  T* const target = &out.x[index * columns()];
  for (std::size_t i = 0; i < columns(); ++i) target[i] = static_cast<T>(x[i] * signal.unit);
  if (std::isnan((VectorOf<T>::Map(target, columns()) * T(0)).sum())) {
    signal.status = Status::kInvalidInput;  // The answer does not fit the precision
    std::fill_n(target, columns(), 0);
    std::fill_n(var, elements, std::numeric_limits<T>::infinity());
  }

  const double y_unit = signal.unit * plain.gain;
  out.status[index] = signal.status;
  out.iterations[index] += signal.iterations;
  out.solver[index] = solver;
  out.noise[index] = signal.noise * squared_unit * plain.gain * plain.gain;
  out.lam[index] = signal.lam * y_unit * plain.gain;
  out.objective[index] = signal.objective * y_unit * y_unit;
  out.gap[index] = signal.gap * y_unit * y_unit;
  if (!out.prior.empty()) out.prior[index] = signal.prior.in_units(signal.unit, parts);
}

template struct Job<float>;
template struct Job<double>;

}  // namespace unmix::recovery
