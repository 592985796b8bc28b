// A fit from start to finish: which rows it sees, where it starts, and how it is judged.
#pragma once

#include "separate/adaptive.h"
#include "separate/diagnostics.h"
#include "separate/glitches.h"
#include "simd/random.h"

namespace unmix::separation {

inline Matrix random_start(Index size, std::size_t parts, std::uint64_t seed,
                           std::uint32_t restart) {
  Matrix start(size, size);
  RandomStream(seed, restart).fill_normal(start.data(), start.size());
  return parts == 2 ? as_real(as_complex(start)) : start;
}

inline Matrix given_start(const SeparateOptions& options, Index size, std::size_t parts) {
  const Index count = size / static_cast<Index>(parts);
  const Index given = std::ssize(options.start);
  if (given < count * count || (options.keeps_order && given != count * count))
    refuse("w_init must have shape ", Shape(count, count), ", since X has that many components");
  const Matrix start = Matrix::Map(options.start.data(), count, count).transpose();
  if (!inverse_factor(outer(start, start))) refuse("w_init must be finite and of full rank");
  return parts == 2 ? as_real(ComplexMatrix(start.cast<std::complex<double>>())) : start;
}

inline Matrix start_for(const WhiteData& data, const SeparateOptions& options, int restart = 0) {
  const Index size = data.basis.to_white.rows();
  return options.start.empty() || restart > 0
             ? random_start(size, data.parts(), options.seed, restart)
             : given_start(options, size, data.parts());
}

/// One fit to the rows that `data` has.
struct Fit {
  Fit(const WhiteData& data, const SeparateOptions& options)
      : score{options.score                    ? Score::kCallers
              : !data.recording->is_circular() ? Score::kCube
                                               : static_cast<Score::Shape>(options.contrast),
              options.alpha},
        found(search(data, score, start_for(data, options), options)),
        adapted(options.adaptive ? refine_with_own_scores(data, score, found.w) : std::nullopt),
        diagnosis(diagnose(data, score, found, adapted)) {}

  const Matrix& w() const { return adapted ? adapted->w : found.w; }

  Score score;
  Solution found;
  std::optional<Iterate> adapted;
  Diagnosis diagnosis;
};

/// Leaves out glitches, the largest first, and fits again if the fit shows some to be signal.
class RobustFitter {
 public:
  RobustFitter(const ArrayView& table, const SeparateOptions& options, int threads)
      : table_(table),
        options_(options),
        threads_(threads),
        data_(table, {}, options, threads),
        missing_(data_.left_out) {}

  Fit run() {
    const Index full_rank = data_.rank;
    if (options_.robust.value_or(options_.algorithm == IcaAlgorithm::kAuto)) peel_glitches();
    Fit fit(data_, options_);
    const auto take_back = [&](const auto& is_wanted) {
      if (std::erase_if(glitches_, is_wanted) == 0) return;
      whiten_without_glitches();
      fit = Fit(data_, options_);
    };
    take_back([&](const Glitch& each) {
      return is_signal(each, data_, fit.w(), fit.diagnosis.identifiable, data_.rank < full_rank);
    });
    // If only Gaussian noise is left without them, they were all the signal there is.
    take_back([&](const Glitch&) {
      return !fit.diagnosis.separated && !fit.diagnosis.identifiable.any();
    });
    return fit;
  }

  const WhiteData& data() const { return data_; }

  std::vector<std::size_t> glitch_rows() const {
    std::vector<std::size_t> rows;
    std::ranges::set_difference(data_.left_out, missing_, std::back_inserter(rows));
    return rows;
  }

 private:
  void peel_glitches() {
    constexpr int kMostRounds = 20;
    for (int round = 0; round < kMostRounds && options_.whiten; ++round) {
      const std::vector<Glitch> found = find_glitches(data_);
      if (found.empty()) return;
      glitches_.insert(glitches_.end(), found.begin(), found.end());
      try {
        whiten_without_glitches();
      } catch (const std::invalid_argument&) {  // Nothing else varies
        glitches_.clear();
        return whiten_without_glitches();
      }
    }
  }

  void whiten_without_glitches() {
    std::vector<std::size_t> rows = missing_;
    for (const Glitch& glitch : glitches_)
      rows.insert(rows.end(), glitch.rows.begin(), glitch.rows.end());
    std::ranges::sort(rows);
    rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
    data_.recording.reset();  // So that only one copy of the data is ever held
    data_ = WhiteData(table_, std::move(rows), options_, threads_);
  }

  const ArrayView& table_;
  const SeparateOptions& options_;
  int threads_;
  WhiteData data_;
  std::vector<std::size_t> missing_;  ///< The rows that hold a NaN
  std::vector<Glitch> glitches_;
};

}  // namespace unmix::separation
