// The drivers of separation in a room: the fit, with its policy, and the filtering.
#include "unmix/convolutive.h"

#include <bit>

#include "separate/auxiva.h"

namespace unmix {
namespace {

using namespace separation;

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
int frame_for(const Shape& shape) {
  const auto microphones = static_cast<double>(shape[1]);
  const double affordable =
      static_cast<double>(shape[0]) / (4 * microphones * std::sqrt(microphones));
  return 1 << std::clamp(std::ilogb(affordable), 6, affordable < 65536 ? 13 : 14);
}

}  // namespace

ConvolutiveSeparation separate_convolutive(const ArrayView& data, const ConvolutiveOptions& options,
                                           const Execution& execution) {
  check(data, options);
  ConvolutiveSeparation result;
  run_tasks(1, 1, execution, [&](std::size_t) {
    // One loudness for all frequencies first puts the sources in one order. A voice is not equally
    // loud at all of them, so letting each band follow its own then parts the sources further.
    constexpr float kLocalShare = 0.95;
    AuxIva analysis(data, options.frame.value_or(frame_for(data.shape())), execution.threads);
    const int ordering = options.iterations - 2 * options.iterations / 5;
    for (int iteration = 0; iteration < ordering; ++iteration) analysis.iterate(0);
    const bool separated = analysis.has_unsteady_output();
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
  for (Index j = 0; j < kernels.cols(); ++j)
    read_row(filters, j, 1, 1 / static_cast<double>(size), &kernels(0, j));
  const Eigen::ArrayXXcd responses = spectra_of(kernels);

  std::vector<double> result;
  resize_output(result, samples * shape[0]);
  auto out = Eigen::ArrayXXd::Map(result.data(), shape[0], samples);
  const auto filter_block = [&](std::size_t block) {
    const Index first = static_cast<Index>(block) * hop;
    const Eigen::ArrayXXd x = read_columns(data, first - length / 2, size);
    if (!x.allFinite()) refuse("X contains NaN or infinity");
    const Eigen::ArrayXXcd spectra = spectra_of(x);
    Eigen::ArrayXcd sum(spectra.rows());
    Eigen::ArrayXd y(size);
    const Index count = std::min(hop, samples - first);
    for (Index k = 0; k < out.rows(); ++k) {
      sum.setZero();
      for (Index m = 0; m < x.cols(); ++m) sum += responses.col(k * x.cols() + m) * spectra.col(m);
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
