// Moves a problem between the caller's arrays and working units.
#include "recover/job.h"

#include "core/broadcast.h"
#include "core/read.h"
#include "recover/check.h"

namespace unmix::recovery {
namespace {

/// A power of two near the mean size, so that dividing by it changes no other bit.
double binary_level(std::span<const double> values) {
  const double mean = Vector::Map(values.data(), std::ssize(values)).cwiseAbs().mean();
  return !std::isfinite(mean) ? NAN : mean < 1e-290 ? 0 : std::exp2(std::ilogb(mean));
}

/// The mean over a problem's snapshots, or NaN if any is not a variance.
double noise_of(const ArrayView& noise, std::size_t index, std::size_t snapshots) {
  if (noise.rank() == 0) return scalar_value(noise);
  double sum = 0;
  for (std::size_t i = index * snapshots; i < (index + 1) * snapshots; ++i) {
    const std::byte* entry =
        noise.data() + static_cast<std::ptrdiff_t>(i) * noise.byte_strides()[0];
    const double value = scalar_value({entry, noise.type(), {}, {}});
    sum += value >= 0 ? value : NAN;
  }
  return sum / static_cast<double>(snapshots);
}

template <class T>
PriorPointer<T> prior_for(const Call<T>& call, PriorForm form) {
  if (form == PriorForm::kGiven) return make_prior<T>(*call.options.prior, call.layout);
  Mixture learned = Mixture::bernoulli_gaussian(0.5);
  learned.learn = true;
  return make_prior<T>(learned, call.layout);
}

/// Drops the rows that the operator does not have, in place.
template <class T>
void keep_rows(const Job<T>& job, std::span<double> y) {
  const std::size_t parts = job.layout.parts;
  double* next = y.data();
  for (std::size_t first = 0; first < y.size(); first += y.size() / job.layout.snapshots) {
    for (const std::size_t row : job.kept_rows) {
      for (std::size_t part = 0; part < parts; ++part) *next++ = y[first + row * parts + part];
    }
  }
}

/// Takes from y the constant x that explains most of it, and returns that in the caller's units.
template <class E, class T>
std::complex<double> remove_offset(const Job<T>& job, std::span<double> y) {
  const Index size = std::ssize(y) * sizeof(double) / sizeof(E);
  VectorOf<E> ones(size);
  std::copy_n(job.image_of_ones.data(), y.size(), reinterpret_cast<double*>(ones.data()));
  auto measured = VectorOf<E>::Map(reinterpret_cast<E*>(y.data()), size);
  const E amount = ones.dot(measured) / (ones.squaredNorm() + 1e-12);
  measured -= amount * ones;
  return amount / job.gain;
}

template <class T>
bool load_start(const Job<T>& job, Signal<T>& signal) {
  const ArrayView& x0 = job.problem.x0;
  const Layout& layout = job.layout;
  if (signal.x0.empty()) signal.x0 = Padded<T>(job.columns());
  T* const start = signal.x0;
  T* const given = job.synthesis ? signal.answer.x.data() : start;
  for (std::size_t l = 0; l < layout.snapshots; ++l) {
    read_row(x0, (signal.index * layout.snapshots + l) % row_count(x0), layout.parts,
             1 / signal.unit, given + l * layout.snapshot_size());
  }
  if (job.synthesis) job.synthesis->adjoint({&given, 1}, {&start, 1});
  shift_elements(-signal.offset, layout, start);
  return VectorOf<T>::Map(start, job.columns()).allFinite();
}

/// The first part of each element, times `factor`.
template <class T>
void store_by_element(const T* values, std::size_t count, std::size_t parts, double factor,
                      T* out) {
  if (parts == 1) {
    for (std::size_t i = 0; i < count; ++i) out[i] = static_cast<T>(values[i] * factor);
  } else {
    for (std::size_t i = 0; i < count; ++i) out[i] = static_cast<T>(values[2 * i] * factor);
  }
}

}  // namespace

void read_measurements(const ArrayView& y, std::size_t index, const Layout& layout, double* out) {
  for (std::size_t l = 0; l < layout.snapshots; ++l)
    read_row(y, index * layout.snapshots + l, layout.parts, 1,
             out + l * y.shape().from_end(1) * layout.parts);
}

template <class T>
Job<T>::Job(const Call<T>& call, const AttemptSettings& settings)
    : Call<T>(call), settings(settings), prior(prior_for(call, settings.prior)) {
  const PlainForm<T>& plain = call.a.template plain<T>(call.layout.parts);
  map = block_diagonal(plain.map, call.layout.snapshots);
  synthesis = block_diagonal(plain.synthesis, call.layout.snapshots);
  gain = plain.gain;
  if (settings.prior != PriorForm::kOffset) return;
  Padded<T> ones(columns());
  shift_elements(1, call.layout, ones.data());
  image_of_ones = Padded<T>(rows());
  map->forward(std::array{ones.data()}, std::array{image_of_ones.data()});
}

template <class T>
bool Job<T>::load(std::size_t index, Signal<T>& signal) const {
  const Layout& layout = this->layout;
  Scratch scratch;
  const std::size_t given_size =
      layout.snapshots * layout.parts * this->problem.y.shape().from_end(1);
  const std::span<double> y(scratch.take<double>(given_size), rows());
  read_measurements(this->problem.y, index, layout, y.data());
  keep_rows(*this, {y.data(), given_size});
  std::complex<double> offset = 0;
  if (!image_of_ones.empty())
    offset = (layout.parts == 1 ? remove_offset<double, T>
                                : remove_offset<std::complex<double>, T>)(*this, y);

  const double level = binary_level(y);
  signal.index = index;
  signal.unit = prior->is_scale_free() && level > 0 ? level / gain : prior->unit;
  signal.offset = offset / signal.unit;
  signal.bounds = {this->options.bounds.lower / signal.unit,
                   this->options.bounds.upper / signal.unit};
  signal.finished = false;
  signal.answer.iterations = 0;
  const double scale = 1 / (signal.unit * gain);
  for (std::size_t k = 0; k < y.size(); ++k) signal.y.data()[k] = static_cast<T>(y[k] * scale);
  this->likelihood.observe(y, scale, signal.observed);
  bool valid = std::isfinite(level);
  if (this->problem.noise) {
    const double noise = noise_of(this->problem.noise, index, layout.snapshots);
    valid = valid && std::isfinite(noise);
    signal.given_noise = std::min(noise * scale * scale / static_cast<double>(layout.parts), 1e18);
  }
  if (valid && (!this->problem.x0 || load_start(*this, signal))) return true;
  store_nothing_known(signal);
  return false;
}

template <class T>
void Job<T>::conclude(std::span<Signal<T>* const> signals) const {
  // Some attempts work without the bounds. It is the answer within them that must pass the check.
  for (Signal<T>* signal : signals) {
    if (signal->bounds == Bounds{} || synthesis) continue;
    auto x = view(signal->answer.x.data(), columns());
    x = x.max(static_cast<T>(signal->bounds.lower - signal->offset.real()))
            .min(static_cast<T>(signal->bounds.upper - signal->offset.real()));
  }
  const std::vector<Findings> checked = check(*this, signals);
  const std::size_t snapshots = this->layout.snapshots;
  for (std::size_t i = 0; i < signals.size(); ++i) {
    Signal<T>& signal = *signals[i];
    const Findings& found = checked[i];
    Findings& best = this->findings[signal.index];
    const bool is_first = this->out.attempts[signal.index * snapshots].empty();
    for (std::size_t row = signal.index * snapshots; row < (signal.index + 1) * snapshots; ++row) {
      this->out.iterations[row] += signal.answer.iterations;
      this->out.attempts[row].push_back({settings.solver, settings.prior, found.status,
                                         signal.answer.iterations, std::exp(found.log_score)});
    }
    // Coherence belongs to the matrix, so it stands whichever answer is kept.
    const bool coherent = found.coherent || (!is_first && best.coherent);
    if (is_first || found.log_score < best.log_score) {
      best = found;
      store(signal, found.status);
    }
    best.coherent = coherent;
  }
}

/// The prior's moments. A prior that was to be learned is centred on 0, and of any size.
template <class T>
void Job<T>::store_nothing_known(Signal<T>& signal) const {
  Answer<T>& answer = signal.answer = Answer<T>(columns());
  answer.noise = NAN;
  answer.var.fill(std::numeric_limits<T>::infinity());
  answer.active.fill(1);
  if (prior->is_distribution() && !learns_prior())
    prior->moments({answer.x, answer.var, answer.active});
  signal.unit = prior->unit;
  signal.offset = 0;
  signal.given_noise.reset();
  this->findings[signal.index] = {Status::kInvalidInput};
  store(signal, Status::kInvalidInput);
}

template <class T>
void Job<T>::store(Signal<T>& signal, Status status) const {
  const auto [elements, parts, snapshots] = this->layout;
  Recovery<T>& out = this->out;
  Answer<T>& answer = signal.answer;
  const double squared_unit = signal.unit * signal.unit * static_cast<double>(parts);
  T* x = answer.x;
  T* const var = &out.var[signal.index * snapshots * elements];
  store_by_element<T>(answer.active, elements, parts, 1, &out.active[signal.index * elements]);
  store_by_element<T>(answer.var, snapshots * elements, parts, squared_unit, var);
  if (synthesis) {
    std::fill_n(var, snapshots * elements, VectorOf<T>::Map(var, snapshots * elements).mean());
    T* const coefficients = std::exchange(x, answer.var.data());
    synthesis->forward({&coefficients, 1}, {&x, 1});
  }
  shift_elements(signal.offset, this->layout, x);
  auto target = Eigen::ArrayX<T>::Map(&out.x[signal.index * columns()], columns());
  store_by_element(x, columns(), 1, signal.unit, target.data());
  if (std::isnan((target * T(0)).sum())) {
    status = this->findings[signal.index].status =
        Status::kInvalidInput;  // It does not fit the precision
    target.setZero();
    std::fill_n(var, snapshots * elements, std::numeric_limits<T>::infinity());
  }
  // The change of units may have rounded it past a bound.
  if (const Bounds& bounds = this->options.bounds; bounds != Bounds{} && !synthesis)
    target = target.max(static_cast<T>(bounds.lower)).min(static_cast<T>(bounds.upper));

  const double y_unit = signal.unit * gain;
  const double noise = this->proposes ? answer.noise : signal.given_noise.value_or(answer.noise);
  for (Component& component : answer.prior.list) component.mean += signal.offset;
  for (std::size_t row = signal.index * snapshots; row < (signal.index + 1) * snapshots; ++row) {
    out.status[row] = status;
    out.solver[row] = settings.solver;
    out.noise[row] = noise * squared_unit * gain * gain;
    out.lam[row] = answer.lam * y_unit * gain;
    out.objective[row] = answer.objective * y_unit * y_unit;
    out.gap[row] = answer.gap * y_unit * y_unit;
    if (out.prior.empty()) continue;
    out.prior[row] = answer.prior.in_units(signal.unit, parts);
    out.prior_is_scaled[row] = answer.prior_is_scaled;
  }
}

template struct Job<float>;
template struct Job<double>;

}  // namespace unmix::recovery
