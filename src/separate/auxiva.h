// Independent vector analysis by auxiliary functions (AuxIVA: Ono 2011). Over frames that outlast a
// room's echo, the room mixes each frequency by a matrix. A source is Gaussian at each, with a
// variance that rises and falls at all of them together, which keeps the sources in one order.
//
//   1. y = Wz                            at each frequency and frame, for whitened spectra z
//   2. r_k = the loudness of source k    at each frame, from |y_k|^2
//   3. V_k = the mean of zz' / r_k       over the frames
//   4. w_k = (W V_k)^-1 e_k              for each source in turn
//   5. h_mk = (W^-1)_mk w_k'             the source as microphone m hears it
#pragma once

#include <numeric>

#include "core/large_memory.h"
#include "core/refuse.h"
#include "separate/iva.h"
#include "separate/stft.h"
#include "unmix/convolutive.h"

namespace unmix::separation {

/// Each microphone's mean and deviation.
struct InputLevels {
  explicit InputLevels(const ArrayView& data) {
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

class AuxIva {
 public:
  AuxIva(const ArrayView& data, Index length, int threads)
      : microphones_(data.shape()[1]),
        sources_(microphones_),
        length_(length),
        // More frames than this, spread over a long recording, add nothing that can be heard.
        frames_(std::min<Index>(4 * data.shape()[0] / length_, 1024)),
        bands_(length_ / 2 / kWidth),
        threads_(threads),
        inputs_(data),
        spectra_(uninitialised<float>(bands_ * frames_ * microphones_ * kEntry)),
        matrices_(uninitialised<float>(3 * bands_ * microphones_ * microphones_ * kEntry)),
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

  /// Whether there was anything to go by: two outputs, and a band in which the power of one varies
  /// by more than its mean. Fitting to steady noise gives less.
  bool has_unsteady_output() const {
    Index live = 0;
    bool varies = false;
    for (Index k = 0; k < sources_; ++k) {
      const auto own = powers_.middleRows(k * frames_, frames_);
      const Eigen::ArrayXf mean = own.colwise().mean();
      // A microphone that copies another leaves an output with nothing in it.
      const auto is_live = mean > 0.1F;
      live += is_live.any() ? 1 : 0;
      varies = varies ||
               (is_live && own.square().colwise().mean().transpose() > 2 * mean.square()).any();
    }
    return live > 1 && varies;
  }

  /// Keeps the `count` outputs whose loudness varies most and is least like the others', since with
  /// microphones to spare a source comes out several times. The rest become steady background.
  void keep_distinct(Index count) {
    if (count == sources_) return;
    Eigen::MatrixXf rest = envelopes();
    rest.rowwise() -= rest.colwise().mean();
    for (Index k = 0; k < count; ++k) {
      Index best = 0;
      rest.rightCols(sources_ - k).colwise().squaredNorm().maxCoeff(&best);
      best += k;
      const Eigen::VectorXf chosen = rest.col(best).normalized();
      rest.col(best).swap(rest.col(k));
      for (auto envelope : rest.colwise()) envelope -= chosen.dot(envelope) * chosen;
      for (Index b = 0; b < bands_; ++b) band(b).swap_outputs(k, best);
    }
    sources_ = count;
    powers_.resize(frames_ * sources_, bands_);
    for_bands([&](auto kernels, Index b) { kernels.measure(band(b), &powers_(0, b)); });
  }

  /// Eq. 5, as filters in time.
  ConvolutiveSeparation result() const {
    const auto frequencies = length_ / 2;
    Eigen::ArrayXXcd heard(frequencies, microphones_ * sources_);
    Eigen::ArrayXXcd unmixing(frequencies, microphones_ * sources_);
    for_bands([&](auto, Index b) {
      for (Index f = 0; f < kWidth; ++f)
        unwhiten(band(b), f, heard.row(b * kWidth + f), unmixing.row(b * kWidth + f));
    });
    // Each source has unit power in the frames, and Hann's window has a mean square of 3/8.
    Eigen::ArrayXXd levels =
        (heard.abs2().colwise().mean() / (0.375 * static_cast<double>(length_)))
            .sqrt()
            .reshaped(microphones_, sources_);
    levels.colwise() *= inputs_.deviation.transpose();
    std::vector<Index> order(sources_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](Index k) { return levels(0, k); });

    const Index count = microphones_ * sources_ * microphones_;
    const auto sorted = levels(Eigen::all, order).reshaped<Eigen::RowMajor>().eval();
    ConvolutiveSeparation out;
    out.microphones = microphones_;
    out.components = sources_;
    out.taps = length_;
    out.filters.resize(count * length_);
    out.levels.assign(sorted.begin(), sorted.end());
    // A response known at separate frequencies wraps round in time. The taper fades out the seam.
    const Eigen::ArrayXd taper = hann(length_).sqrt() / length_;
    const auto add_filter = [&](Index index) {
      const Index to = index / (sources_ * microphones_);
      const Index first = order[index / microphones_ % sources_] * microphones_;
      const Index from = index % microphones_;
      Eigen::ArrayXcd response(frequencies + 1);
      response.head(frequencies) = heard.col(first + to) * unmixing.col(first + from);
      response[frequencies] = response[frequencies - 1].real();
      Eigen::ArrayXd wrapped(length_);
      inverse_real_fft(response.data(), length_, wrapped.data());
      auto taps = Eigen::ArrayXd::Map(out.filters.data() + index * length_, length_);
      taps << wrapped.tail(frequencies), wrapped.head(frequencies);
      taps *= taper * (inputs_.deviation[to] / inputs_.deviation[from]);
    };
    run_tasks(count, 0, {.threads = threads_}, std::cref(add_filter));
    return out;
  }

 private:
  static constexpr Index kWidth = Band::kWidth;
  static constexpr Index kEntry = Band::kEntry;

  /// [frames, sources]. Averaging magnitudes keeps one loud band from setting the loudness of all.
  Eigen::MatrixXf envelopes() const {
    return powers_.sqrt().rowwise().mean().reshaped(frames_, sources_);
  }

  Band band(Index index) const {
    const Index matrix = microphones_ * microphones_ * kEntry;
    float* const own = matrices_.get() + 3 * index * matrix;
    const auto count = [](Index value) { return static_cast<std::size_t>(value); };
    return {count(microphones_),
            count(sources_),
            count(frames_),
            spectra_.get() + index * frames_ * microphones_ * kEntry,
            own,
            own + matrix,
            own + 2 * matrix};
  }

  template <class Work>
  void for_bands(const Work& work) const {
    const auto task = [&](Index index) {
      dispatch(active_isa(), [&](auto tag) { work(IvaKernels<tag>{}, index); });
    };
    run_tasks(bands_, 0, {.threads = threads_}, std::cref(task));
    heartbeat();
  }

  void transform(const ArrayView& data) {
    const Eigen::ArrayXd window = hann(length_);
    const auto add_frame = [&](Index t) {
      const Index first = t * (data.shape()[0] - length_) / (frames_ - 1);
      Eigen::ArrayXXd x = read_columns(data, first, length_);
      Eigen::ArrayXcd spectrum(length_ / 2 + 1);
      for (Index m = 0; m < x.cols(); ++m) {
        x.col(m) = (x.col(m) - inputs_.mean[m]) * window * (1 / inputs_.deviation[m]);
        real_fft(&x(0, m), length_, spectrum.data());
        for (Index b = 0; b < bands_; ++b) {
          Eigen::Map<Eigen::Array<float, kWidth, 2>> entry(band(b).spectra +
                                                           (t * microphones_ + m) * kEntry);
          const auto own = spectrum.segment<kWidth>(b * kWidth);
          entry << own.real().cast<float>(), own.imag().cast<float>();
        }
      }
    };
    run_tasks(frames_, 0, {.threads = threads_}, std::cref(add_frame));
  }

  /// At one frequency of a band, source by source: the columns of (WK)^-1 and the rows of WK.
  template <class Row>
  void unwhiten(const Band& own, Index f, Row heard, Row unmixing) const {
    const auto entry = [&](const float* matrix, Index row, Index column) {
      return Band::read(matrix, row * microphones_ + column, f);
    };
    for (Index k = 0; k < sources_; ++k) {
      const Index first = k * microphones_;
      for (Index m = 0; m < microphones_; ++m) {
        std::complex<double> rest = entry(own.mixing, m, k);
        for (Index j = 0; j < m; ++j) rest -= entry(own.whitener, m, j) * heard[first + j];
        heard[first + m] = rest / entry(own.whitener, m, m).real();
        unmixing[first + m] = 0;
        for (Index j = m; j < microphones_; ++j)
          unmixing[first + m] += entry(own.unmixing, k, j) * entry(own.whitener, j, m);
      }
    }
  }

  Index microphones_;
  Index sources_;
  Index length_;
  Index frames_;
  Index bands_;
  int threads_;
  InputLevels inputs_;
  Uninitialised<float> spectra_;
  Uninitialised<float> matrices_;
  Eigen::ArrayXXf powers_;  ///< For each band, what `IvaKernels::measure` gives
};

}  // namespace unmix::separation
