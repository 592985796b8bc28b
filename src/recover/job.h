// One attempt over some problems: the boundary between the driver and the solvers.
#pragma once

#include "recover/call.h"
#include "recover/signal.h"
#include "recover/views.h"

namespace unmix::recovery {

template <class T>
struct Job : Call<T> {
  Job(const Call<T>& call, const AttemptSettings& settings);

  /// Returns false, having stored the answer "nothing known", if the input is invalid.
  bool load(std::size_t index, Signal<T>& signal) const;
  /// Checks each answer, and stores it if it is its problem's best.
  void conclude(std::span<Signal<T>* const> signals) const;

  std::size_t rows() const { return map->rows; }
  std::size_t columns() const { return map->columns; }
  ProductOptions sparse_products() const {
    return {.maybe_sparse = true, .threads = products.threads};
  }
  bool learns_prior() const { return prior->is_scale_free() && prior->is_distribution(); }

  AttemptSettings settings;
  PriorPointer<T> prior;
  // The plain form, for all the snapshots of a problem at once.
  MapPointer<T> map;
  MapPointer<T> synthesis;
  double gain;
  /// A times a vector of ones, if the attempt looks for an offset.
  Padded<T> image_of_ones;
  std::size_t slots = 1;  ///< Signals that are solved side by side
  ProductOptions products = {};

 private:
  void store(Signal<T>& signal, Status status) const;
  void store_nothing_known(Signal<T>& signal) const;
};

/// Reads a problem's measurements in the caller's units, with every row.
void read_measurements(const ArrayView& y, std::size_t index, const Layout& layout, double* out);

template <class T, Isa kIsa>
struct Kernels {
  static void solve(const Job<T>& job, std::span<const std::size_t> indices);
};

}  // namespace unmix::recovery
