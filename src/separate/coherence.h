// However independent real sources are mixed in an instant, their cross-spectra stay real (Nolte
// and others 2004). An imaginary part between two outputs is therefore a delay or an echo, which no
// matrix can undo.
#pragma once

#include "separate/recording.h"
#include "separate/stft.h"

namespace unmix::separation {

/// Short-time spectra of the outputs, from frames spread evenly over the recording.
class OutputSpectra {
 public:
  OutputSpectra(const Recording& recording, const Matrix& w, std::size_t length, Index frames)
      : table_(recording.table()),
        real_(w.rows(), Eigen::ArrayXXf(length / 2 + 1 - kLowest, frames)),
        imaginary_(real_),
        power_(length / 2 + 1 - kLowest, w.rows()) {
    // Scaled so that eighth powers of the spectra stay within single precision.
    const Eigen::ArrayXd window = hann(length) / std::sqrt(length * frames);
    const auto add_frame = [&](std::size_t index) {
      const std::size_t first = index * (table_.samples() - length) / (frames - 1);
      Matrix u = recording.outputs(w, {first, length});
      u.array().colwise() *= window;
      Eigen::ArrayXcd spectrum(length / 2 + 1);
      for (Index i = 0; i < w.rows(); ++i) {
        real_fft(&u(0, i), length, spectrum.data());
        real_[i].col(static_cast<Index>(index)) = spectrum.tail(power_.rows()).real().cast<float>();
        imaginary_[i].col(static_cast<Index>(index)) =
            spectrum.tail(power_.rows()).imag().cast<float>();
      }
    };
    run_tasks(frames, 0, execution(), std::cref(add_frame));
    for (Index i = 0; i < w.rows(); ++i)
      power_.col(i) = (real_[i].square() + imaginary_[i].square()).rowwise().sum();
  }

  /// Whether each output's power is spread as white noise's is, within chance.
  bool are_flat() const {
    const auto frames = static_cast<float>(real_[0].cols());
    const auto peakiness = power_.square().colwise().mean() / power_.colwise().mean().square();
    return (peakiness < 1.2F + 3 / frames).all();
  }

  /// For each source, the most that it shares with another.
  Eigen::ArrayXd lagged_coherence() const {
    const auto parts = static_cast<Index>(table_.parts());
    const Index rows = power_.cols();
    Eigen::ArrayXXd shared = Eigen::ArrayXXd::Zero(rows, rows);
    const auto add_row = [&](std::size_t index) {
      const auto i = static_cast<Index>(index);
      Sums sums{power_.col(0), power_.col(0), power_.col(0), power_.col(0), power_.col(0)};
      for (Index j = 0; j < i - i % parts; ++j) shared(j, i) = shared(i, j) = between(i, j, sums);
    };
    run_tasks(rows, 0, execution(), std::cref(add_row));
    return shared.reshaped(rows * parts, rows / parts).colwise().maxCoeff();
  }

 private:
  /// Below this many cycles a frame lies drift, which carries over from one frame to the next.
  static constexpr std::size_t kLowest = 3;

  /// Working space, a value for each frequency.
  struct Sums {
    Eigen::ArrayXf cross;
    Eigen::ArrayXf sum;
    Eigen::ArrayXf squares;
    Eigen::ArrayXf fourths;
    Eigen::ArrayXf weight;
  };

  Execution execution() const {
    return {.threads = real_[0].size() * power_.cols() < 50'000 ? 1 : table_.threads};
  }

  /// The share of the power of row i or j that the other predicts, whichever is less, or 0 if
  /// chance could give it.
  double between(Index i, Index j, Sums& sums) const {
    constexpr double kStandardErrors = 4;
    constexpr double kSlight =
        0.02;  // Periodic signals, such as textures, share this much by chance
    auto& [cross, sum, squares, fourths, weight] = sums;
    sum.setZero();
    squares.setZero();
    fourths.setZero();
    for (Index t = 0; t < real_[i].cols(); ++t) {
      cross = imaginary_[i].col(t) * real_[j].col(t) - real_[i].col(t) * imaginary_[j].col(t);
      sum += cross;
      squares += cross.square();
      fourths += cross.square().square();
    }
    // A complex gain gives an imaginary part too. Counting both powers keeps the small leaks of
    // a complex fit at their true size.
    const float own_share = table_.parts() == 2 ? 1 : 0;
    double least = 1;
    for (const auto& [predicted, from] : {std::pair{i, j}, {j, i}}) {
      const float total = power_.col(predicted).sum();
      // The real part holds as much again, so the imaginary one counts twice.
      weight = 2 / total /
               (power_.col(from) + own_share * power_.col(predicted) +
                1e-3F * total / static_cast<float>(sum.size()));
      // Without each frame's product with itself, the sum has a mean of 0 for independent outputs.
      const double share = (weight * (sum.square() - squares)).sum();
      // The window ties neighbouring frequencies, which doubles the variance.
      const double variance = 4 * (weight.square() * (squares.square() - fourths)).sum();
      if (!(share > kStandardErrors * std::sqrt(std::max(variance, 0.0)))) return 0;
      least = std::min(least, share);
    }
    return least > kSlight ? least : 0;
  }

  const Table& table_;
  std::vector<Eigen::ArrayXXf> real_;  ///< For each row of W, [frequencies, frames]
  std::vector<Eigen::ArrayXXf> imaginary_;
  Eigen::ArrayXXf power_;  ///< [frequencies, rows]
};

/// White outputs are cleared by a glance at a few short frames. Others take long frames, and many.
inline Eigen::ArrayXd lagged_coherence(const Recording& recording, const Matrix& w) {
  constexpr std::size_t kLeastFrames = 32;
  constexpr std::size_t kShortest = 16;
  const std::size_t samples = recording.table().samples();
  const std::size_t longest = std::min<std::size_t>(std::bit_floor(samples / kLeastFrames), 1024);
  Eigen::ArrayXd none =
      Eigen::ArrayXd::Zero(w.rows() / static_cast<Index>(recording.table().parts()));
  if (longest < kShortest) return none;
  const OutputSpectra glance(recording, w, std::max(longest / 8, 2 * kShortest), kLeastFrames / 2);
  if (glance.are_flat() && (glance.lagged_coherence() == 0).all()) return none;
  const Index most = std::clamp<Index>(4096 / w.rows(), kLeastFrames, 256);
  return OutputSpectra(recording, w, longest, std::min(static_cast<Index>(samples / longest), most))
      .lagged_coherence();
}

}  // namespace unmix::separation
