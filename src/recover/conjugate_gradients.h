// Solves (v2 AA' + noise) solution = target where A has no factorisation.
#pragma once

#include <utility>

#include "model/operator/linear_map.h"
#include "simd/sweep.h"

UNMIX_KERNEL_BEGIN

template <class T>
struct ShiftedSystem {
  double v2;
  double noise;
  const T* target;
  T* solution;
};

/// The systems share each pass over the matrix, and each stops by itself.
template <class T>
void solve_by_conjugate_gradients(const LinearMap<T>& a, std::span<const ShiftedSystem<T>> systems,
                                  const ProductOptions& products) {
  constexpr int kMostSteps = 100;
  constexpr double kLeftOver = 1e-5;
  struct Search {
    ShiftedSystem<T> system;
    T *residual, *direction, *image;
    double energy, goal;
  };
  Scratch scratch;
  const RowList<T> between = take_rows<T>(scratch, systems.size(), a.columns);
  std::vector<Search> open;
  for (const ShiftedSystem<T>& system : systems) {
    const RowList<T> own = take_rows<T>(scratch, 3, a.rows);
    for (T* vector : own) std::copy_n(system.target, padded<T>(a.rows), vector);
    std::fill_n(system.solution, a.rows, 0);
    const double energy = dot(system.target, system.target, a.rows);
    open.push_back({system, own[0], own[1], own[2], energy, kLeftOver * energy});
  }
  for (int step = 0; step < kMostSteps; ++step) {
    std::erase_if(open, [](const Search& search) { return !(search.energy > search.goal); });
    if (open.empty()) return;
    heartbeat();
    std::vector<T*> directions, images;
    for (const Search& search : open) {
      directions.push_back(search.direction);
      images.push_back(search.image);
    }
    a.adjoint(directions, between.first(open.size()), products);
    a.forward(between.first(open.size()), images, products);
    for (auto& [system, residual, direction, image, energy, goal] : open) {
      combine<T>(system.v2, image, system.noise, direction, a.rows, image);
      const double length = energy / dot(direction, image, a.rows);
      combine<T>(1, system.solution, length, direction, a.rows, system.solution);
      combine<T>(1, residual, -length, image, a.rows, residual);
      const double before = std::exchange(energy, dot(residual, residual, a.rows));
      combine<T>(1, residual, energy / before, direction, a.rows, direction);
    }
  }
}

UNMIX_KERNEL_END
