// Where sparse regression starts. It is one model, but its search is local.
#pragma once

#include "steps/relevance.h"
#include "variational/sparse_model.h"

namespace unmix::variational {

/// The columns that a greedy search adds, which never works on more than those.
template <class E>
SparseModel<E> from_greedy_search(const Design<E>& design) {
  const MatrixOf<E> y = design.y;
  const Dictionary<E> dictionary(
      design.x.colwise().squaredNorm(), [&](Index j) { return design.x.col(j); },
      [&](const VectorOf<E>& vector) { return inner<E>(design.x, vector); });
  RelevanceModel<E> search({dictionary, y}, {.samples = design.samples}, 0.1);
  search.most_members =
      std::min(design.x.rows(), static_cast<Index>(std::min(design.samples, 1e9))) / 2;
  search.initialise(0);
  for (int round = 0; round < 2; ++round) {
    search.update_factors();
    search.maximise();
  }
  auto members = search.posterior.members;
  std::ranges::sort(members, {}, [](const auto& member) { return member.column->index; });
  Sites<E> sites{{}, Vector(members.size()), VectorOf<E>::Zero(std::ssize(members))};
  for (const auto& [column, ratio] : members) {
    sites.precisions[std::ssize(sites.kept)] = 1 / (ratio * search.noise);
    sites.kept.push_back(column->index);
  }
  return {design, std::move(sites), search.noise};
}

template <class E>
SparseModel<E> sparse_start(const Design<E>& design) {
  constexpr Index kMostColumnsAtOnce = 128, kMostColumnsSolved = 2048;
  const Index columns = design.x.cols();
  // Least squares sees every effect, even one that is a small difference of large columns.
  const bool is_tall =
      static_cast<double>(columns) < 0.9 * design.samples && columns < design.x.rows();
  std::optional<SparseModel<E>> greedy;
  if (!is_tall || columns > kMostColumnsAtOnce) greedy = from_greedy_search(design);
  // It is dear for many columns, and not needed if a few have explained nearly everything.
  if (greedy && (!is_tall || columns > kMostColumnsSolved || greedy->noise() < 0.01))
    return std::move(*greedy);
  return {design, ridge_sites<E>(columns, 1e20), 1};
}

}  // namespace unmix::variational
