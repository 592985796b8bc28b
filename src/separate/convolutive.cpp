// Independent vector analysis by auxiliary functions (AuxIVA: Ono 2011). Over frames that outlast a
// room's echo, the room mixes each frequency by a matrix. A source is Gaussian at each, with a
// variance that rises and falls at all of them together, which keeps the sources in one order.
//
//   1. y = Wz                            at each frequency and frame, for whitened spectra z
//   2. r_k = the loudness of source k    at each frame, from |y_k|^2
//   3. V_k = the mean of zz' / r_k       over the frames
//   4. w_k = (W V_k)^-1 e_k              for each source in turn
//   5. h_mk = (W^-1)_mk w_k'             the source as microphone m hears it
#include "unmix/convolutive.h"

#include <bit>
#include <numeric>

#include "core/large_memory.h"
#include "core/read.h"
#include "core/refuse.h"
#include "separate/iva.h"
#include "separate/stft.h"

namespace unmix {
namespace {

using namespace separation;
using Eigen::Index;

/// [samples, channels], with zeros where the data have no sample.
Eigen::ArrayXXd read_columns(const ArrayView& data, Index first, Index count) {
  Eigen::ArrayXXd columns = Eigen::ArrayXXd::Zero(count, data.shape()[1]);
  const Index begin = std::max<Index>(first, 0);
  const Index size = std::min(first + count, data.shape()[0]) - begin;
  const auto [row_stride, column_stride] =
      std::pair(data.byte_strides()[0], data.byte_strides()[1]);
  const ArrayView transposed(data.data() + begin * row_stride, data.type(), {columns.cols(), size},
                             {column_stride, row_stride});
  for (Index m = 0; m < columns.cols() && size > 0; ++m)
    read_row(transposed, m, 1, 1, &columns(begin - first, m));
  return columns;
}

void check(const ArrayView& data, const ConvolutiveOptions& options) {
  const Shape& shape = data.shape();
  if (shape.rank() != 2 || shape[1] < 2 || shape[1] > 8 || is_complex(data.type()))
    refuse("X has shape ", shape, "; it must be real, [samples, microphones], from 2 to 8 of them");
  if (const int wanted = options.components.value_or(1); wanted < 1 || wanted > shape[1])
    refuse("n_components is ", wanted, "; it must be from 1 to ", shape[1], ", the microphones");
  if (const int frame = options.frame.value_or(64);
      frame < 64 || frame > 65536 || !std::has_single_bit<unsigned>(frame))
    refuse("frame is ", frame, "; it must be a power of two from 64 to 65536");
  if (options.iterations < 1) refuse("n_iter is ", options.iterations, "; it must be positive");
  if (const Index least = 2 * shape[1] * options.frame.value_or(256); shape[0] < least)
    refuse("X has ", shape[0], " samples; it needs ", least, ", two frames for each microphone");
}

/// Longer frames hold more of the echo, but each frequency then has fewer samples for its matrix.
std::size_t frame_for(const Shape& shape) {
  const auto microphones = static_cast<double>(shape[1]);
  const double room = static_cast<double>(shape[0]) / (4 * microphones * std::sqrt(microphones));
  return std::clamp<std::size_t>(std::bit_floor(static_cast<std::size_t>(room)), 64,
                                 room < 65536 ? 8192 : 16384);
}

/// Each microphone's mean and deviation.
struct Levels {
  explicit Levels(const ArrayView& data) {
    constexpr Index kAtOnce = 4096;
    const Index samples = data.shape()[0];
    const Eigen::Array<double, 1, Eigen::Dynamic> first = read_columns(data, 0, 1);
    mean = deviation = 0 * first;
    for (Index next = 0; next < samples; next += kAtOnce) {
      const Eigen::ArrayXXd x =
          read_columns(data, next, std::min(kAtOnce, samples - next)).rowwise() - first;
      mean += x.colwise().sum() / samples;
      deviation += x.square().colwise().sum() / samples;
    }
    deviation = (deviation - mean.square()).sqrt();
    mean += first;
    for (Index m = 0; m < mean.size(); ++m) {
      if (!std::isfinite(deviation[m])) refuse("X contains NaN or infinity, in channel ", m);
      if (deviation[m] == 0) refuse("channel ", m, " of X is silent; leave it out");
    }
  }

  Eigen::Array<double, 1, Eigen::Dynamic> mean;
  Eigen::Array<double, 1, Eigen::Dynamic> deviation;
};

class Analysis {
 public:
  Analysis(const ArrayView& data, const ConvolutiveOptions& options, int threads)
      : microphones_(data.shape()[1]),
        sources_(microphones_),
        length_(options.frame.value_or(frame_for(data.shape()))),
        // More frames than this, spread over a long recording, add nothing that can be heard.
        frames_(std::min<std::size_t>(4 * data.shape()[0] / length_, 1024)),
        bands_(length_ / 2 / Band::kWidth),
        threads_(threads),
        levels_(data),
        spectra_(uninitialised<float>(bands_ * frames_ * microphones_ * Band::kEntry)),
        matrices_(3 * bands_ * microphones_ * microphones_ * Band::kEntry),
        powers_(frames_ * sources_, bands_) {
    transform(data);
    // Whitening must not raise what lies over 35 dB under the average to the level of a source.
    const auto floor = static_cast<float>(1e-4 * static_cast<double>(length_));
    for_bands([&](auto kernels, Index b) {
      kernels.whiten(band(b), floor);
      kernels.measure(band(b), &powers_(0, b));
    });
  }

  /// Eqs. 1 to 4. The `local` share of each source's loudness is that of the nearest bands.
  void iterate(float local) {
    const Eigen::ArrayXXf before = powers_;
    const Eigen::ArrayXf overall = envelopes().reshaped().array().square();
    constexpr float kFloor = 1e-4;  // Digital silence must not weigh infinitely
    constexpr Index kReach = 3;
    for_bands([&](auto kernels, Index b) {
      const Index first = std::max<Index>(b - kReach, 0);
      const Index count = std::min(b + kReach + 1, before.cols()) - first;
      Eigen::ArrayXf weights = 1 / (local * before.middleCols(first, count).rowwise().mean() +
                                    (1 - local) * overall + kFloor);
      kernels.update(band(b), weights.data());
      kernels.measure(band(b), &powers_(0, b));
    });
  }

  /// Whether the ratio of some two outputs' loudness has a standard deviation of 3 dB over time.
  /// Fitting to steady noise gives less.
  bool outputs_differ() const {
    const Eigen::ArrayXXf level_db = 20 * (envelopes().array() + 1e-3F).log10();
    // A microphone that copies another leaves an output with nothing in it.
    const auto is_live = (level_db.colwise().maxCoeff() > -30).eval();
    for (Index i = 0; i < level_db.cols(); ++i) {
      for (Index j = 0; j < i; ++j) {
        const Eigen::ArrayXf ratio = level_db.col(i) - level_db.col(j);
        if (is_live[i] && is_live[j] && (ratio - ratio.mean()).square().mean() > 9) return true;
      }
    }
    return false;
  }

  /// Keeps the `count` outputs whose loudness varies most and is least like the others', since with
  /// microphones to spare a source comes out several times. The rest become steady background.
  void keep_distinct(std::size_t count) {
    if (count == sources_) return;
    Eigen::MatrixXf rest = envelopes();
    rest.rowwise() -= rest.colwise().mean();
    for (std::size_t k = 0; k < count; ++k) {
      Index best = 0;
      rest.rightCols(sources_ - k).colwise().squaredNorm().maxCoeff(&best);
      best += k;
      const Eigen::VectorXf chosen = rest.col(best).normalized();
      rest.col(best).swap(rest.col(k));
      for (auto envelope : rest.colwise()) envelope -= chosen.dot(envelope) * chosen;
      for (std::size_t b = 0; b < bands_; ++b) band(b).swap_outputs(k, best);
    }
    sources_ = count;
    powers_.resize(frames_ * sources_, bands_);
    for_bands([&](auto kernels, Index b) { kernels.measure(band(b), &powers_(0, b)); });
  }

  /// Eq. 5, as filters in time.
  ConvolutiveSeparation result() const {
    const auto frequencies = static_cast<Index>(length_ / 2);
    Eigen::ArrayXXcd heard(frequencies, microphones_ * sources_);
    Eigen::ArrayXXcd unmixing(frequencies, microphones_ * sources_);
    for_bands([&](auto, Index b) {
      for (std::size_t f = 0; f < Band::kWidth; ++f)
        unwhiten(band(b), f, heard.row(b * Band::kWidth + f), unmixing.row(b * Band::kWidth + f));
    });
    // Each source has unit power in the frames, and Hann's window has a mean square of 3/8.
    Eigen::ArrayXXd levels =
        (heard.abs2().colwise().mean() / (0.375 * length_)).sqrt().reshaped(microphones_, sources_);
    levels.colwise() *= levels_.deviation.transpose();
    std::vector<std::size_t> order(sources_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](Index k) { return levels(0, k); });

    const std::size_t count = microphones_ * sources_ * microphones_;
    const auto sorted = levels(Eigen::all, order).reshaped<Eigen::RowMajor>().eval();
    ConvolutiveSeparation out{microphones_,
                              sources_,
                              length_,
                              std::vector<double>(count * length_),
                              {sorted.begin(), sorted.end()}};
    // A response known at separate frequencies wraps round in time. The taper fades out the seam.
    const Eigen::ArrayXd taper = hann(length_).sqrt() / length_;
    const auto add_filter = [&](std::size_t index) {
      const std::size_t to = index / (sources_ * microphones_);
      const std::size_t first = order[index / microphones_ % sources_] * microphones_;
      const std::size_t from = index % microphones_;
      Eigen::ArrayXcd response(frequencies + 1);
      response.head(frequencies) = heard.col(first + to) * unmixing.col(first + from);
      response[frequencies] = response[frequencies - 1].real();
      Eigen::ArrayXd wrapped(length_);
      inverse_real_fft(response.data(), length_, wrapped.data());
      auto taps = Eigen::ArrayXd::Map(out.filters.data() + index * length_, length_);
      taps << wrapped.tail(frequencies), wrapped.head(frequencies);
      taps *= taper * (levels_.deviation[to] / levels_.deviation[from]);
    };
    run_tasks(count, 0, {.threads = threads_}, std::cref(add_filter));
    return out;
  }

 private:
  /// [frames, sources]. Averaging magnitudes keeps one loud band from setting the loudness of all.
  Eigen::MatrixXf envelopes() const {
    return powers_.sqrt().rowwise().mean().reshaped(frames_, sources_);
  }

  Band band(std::size_t index) const {
    const std::size_t matrix = microphones_ * microphones_ * Band::kEntry;
    float* const own = const_cast<float*>(matrices_.data()) + 3 * index * matrix;
    return {microphones_,
            sources_,
            frames_,
            spectra_.get() + index * frames_ * microphones_ * Band::kEntry,
            own,
            own + matrix,
            own + 2 * matrix};
  }

  template <class Work>
  void for_bands(const Work& work) const {
    const auto task = [&](std::size_t index) {
      dispatch(active_isa(), [&](auto tag) { work(IvaKernels<tag>{}, static_cast<Index>(index)); });
    };
    run_tasks(bands_, 0, {.threads = threads_}, std::cref(task));
    heartbeat();
  }

  void transform(const ArrayView& data) {
    const Eigen::ArrayXd window = hann(length_);
    const auto add_frame = [&](std::size_t t) {
      const std::size_t first = t * (data.shape()[0] - length_) / (frames_ - 1);
      Eigen::ArrayXXd x = read_columns(data, first, length_);
      Eigen::ArrayXcd spectrum(length_ / 2 + 1);
      for (Index m = 0; m < x.cols(); ++m) {
        x.col(m) = (x.col(m) - levels_.mean[m]) * window * (1 / levels_.deviation[m]);
        real_fft(&x(0, m), length_, spectrum.data());
        for (std::size_t b = 0; b < bands_; ++b) {
          Eigen::Map<Eigen::Array<float, Band::kWidth, 2>> entry(
              band(b).spectra + (t * microphones_ + m) * Band::kEntry);
          const auto own = spectrum.segment<Band::kWidth>(b * Band::kWidth);
          entry << own.real().cast<float>(), own.imag().cast<float>();
        }
      }
    };
    run_tasks(frames_, 0, {.threads = threads_}, std::cref(add_frame));
  }

  /// At one frequency of a band, source by source: the columns of (WK)^-1 and the rows of WK.
  template <class Row>
  void unwhiten(const Band& own, std::size_t f, Row heard, Row unmixing) const {
    const auto entry = [&](const float* matrix, std::size_t row, std::size_t column) {
      return Band::read(matrix, row * microphones_ + column, f);
    };
    for (std::size_t k = 0; k < sources_; ++k) {
      const std::size_t first = k * microphones_;
      for (std::size_t m = 0; m < microphones_; ++m) {
        std::complex<double> rest = entry(own.mixing, m, k);
        for (std::size_t j = 0; j < m; ++j) rest -= entry(own.whitener, m, j) * heard[first + j];
        heard[first + m] = rest / entry(own.whitener, m, m).real();
        unmixing[first + m] = 0;
        for (std::size_t j = m; j < microphones_; ++j)
          unmixing[first + m] += entry(own.unmixing, k, j) * entry(own.whitener, j, m);
      }
    }
  }

  std::size_t microphones_;
  std::size_t sources_;
  std::size_t length_;
  std::size_t frames_;
  std::size_t bands_;
  int threads_;
  Levels levels_;
  Uninitialised<float> spectra_;
  Padded<float> matrices_;
  Eigen::ArrayXXf powers_;  ///< For each band, what `IvaKernels::measure` gives
};

}  // namespace

ConvolutiveSeparation separate_convolutive(const ArrayView& data, const ConvolutiveOptions& options,
                                           const Execution& execution) {
  check(data, options);
  ConvolutiveSeparation result;
  run_tasks(1, 1, execution, [&](std::size_t) {
    // One loudness for all frequencies first puts the sources in one order. A voice is not equally
    // loud at all of them, so letting each band follow its own then parts the sources further.
    constexpr float kLocalShare = 0.95;
    Analysis analysis(data, options, execution.threads);
    const int ordering = options.iterations - 2 * options.iterations / 5;
    for (int iteration = 0; iteration < ordering; ++iteration) analysis.iterate(0);
    const bool separated = analysis.outputs_differ();
    analysis.keep_distinct(options.components.value_or(data.shape()[1]));
    for (int iteration = ordering; iteration < options.iterations; ++iteration)
      analysis.iterate(kLocalShare);
    result = analysis.result();
    result.separated = separated;
  });
  return result;
}

/// Fast convolution, by overlap-save.
std::vector<double> apply_filters(const ArrayView& filters, const ArrayView& data,
                                  const Execution& execution) {
  const Shape& shape = filters.shape();
  if (shape.rank() != 3 || shape[2] < 2 || !std::has_single_bit<std::size_t>(shape[2]) ||
      is_complex(filters.type()))
    refuse("the filters have shape ", shape,
           "; they must be real, [outputs, inputs, a power of two]");
  if (data.rank() != 2 || data.shape()[1] != shape[1] || is_complex(data.type()))
    refuse("X has shape ", data.shape(), "; it must be real, [samples, ", shape[1], "]");
  const Index samples = data.shape()[0];
  const Index length = shape[2];
  const Index size = 4 * length;
  const Index hop = size - length;
  const auto spectra_of = [&](const Eigen::ArrayXXd& columns) {
    Eigen::ArrayXXcd spectra(size / 2 + 1, columns.cols());
    for (Index j = 0; j < columns.cols(); ++j) real_fft(&columns(0, j), size, &spectra(0, j));
    return spectra;
  };
  Eigen::ArrayXXd kernels = Eigen::ArrayXXd::Zero(size, shape[0] * shape[1]);
  for (Index j = 0; j < kernels.cols(); ++j) read_row(filters, j, 1, 1.0 / size, &kernels(0, j));
  const Eigen::ArrayXXcd responses = spectra_of(kernels);

  std::vector<double> result;
  resize_output(result, samples * shape[0]);
  auto out = Eigen::ArrayXXd::Map(result.data(), shape[0], samples);
  const auto filter_block = [&](std::size_t block) {
    const Index first = static_cast<Index>(block) * hop;
    const Eigen::ArrayXXd x = read_columns(data, first - length / 2, size);
    if (!x.allFinite()) refuse("X contains NaN or infinity");
    const Eigen::ArrayXXcd spectra = spectra_of(x);
    Eigen::ArrayXd y(size);
    const Index count = std::min(hop, samples - first);
    for (Index k = 0; k < out.rows(); ++k) {
      const Eigen::ArrayXcd sum =
          (responses.middleCols(k * x.cols(), x.cols()) * spectra).rowwise().sum();
      inverse_real_fft(sum.data(), size, y.data());
      out.row(k).segment(first, count) = y.segment(length, count);
    }
  };
  run_tasks(divide_up(samples, hop), samples, execution, std::cref(filter_block));
  return result;
}

std::vector<double> ConvolutiveSeparation::sources(const ArrayView& data,
                                                   const Execution& execution) const {
  return apply_filters({filters.data(), {components, microphones, taps}}, data, execution);
}

}  // namespace unmix
