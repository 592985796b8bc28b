// Adds a model to the variational driver: a robust mean, under Student's t with three degrees of
// freedom. Each sample has a hidden precision, with a Gamma factor; the mean and variance are
// fitted.
#include <unmix/ascent.h>

#include <iostream>
#include <numbers>

class RobustMean {
 public:
  explicit RobustMean(std::vector<double> data)
      : data_(std::move(data)), precision_(data_.size()) {}

  void initialise(int restart) { mean = data_[restart % data_.size()]; }

  void update_factors() {
    for (std::size_t i = 0; i < data_.size(); ++i) precision_[i] = 4 / (3 + distance(data_[i]));
  }

  void maximise() {
    double weight = 0, sum = 0, spread = 0;
    for (std::size_t i = 0; i < data_.size(); ++i) {
      weight += precision_[i];
      sum += precision_[i] * data_[i];
    }
    mean = sum / weight;
    for (std::size_t i = 0; i < data_.size(); ++i)
      spread += precision_[i] * std::pow(data_[i] - mean, 2);
    variance_ = spread / static_cast<double>(data_.size());
  }

  /// The factors are exact, so at their optimum the bound is the log-likelihood.
  double elbo() const {
    double sum = 0;
    for (const double value : data_)
      sum += std::log(2 / (std::numbers::pi * std::sqrt(3 * variance_))) -
             2 * std::log1p(distance(value) / 3);
    return sum;
  }

  double mean = 0;

 private:
  double distance(double value) const { return std::pow(value - mean, 2) / variance_; }

  std::vector<double> data_;
  std::vector<double> precision_;
  double variance_ = 1;
};

int main() try {
  const auto ascent =
      unmix::coordinate_ascent(RobustMean({4.8, 5.1, 5.3, 4.9, 5.0, 4.7, 5.2, 90}), {.starts = 3});
  std::cout << "mean " << ascent.model.mean << ", ELBO " << ascent.elbo.back() << '\n';
  return std::abs(ascent.model.mean - 5) < 0.1 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
