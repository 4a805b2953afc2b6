// Tells when a tile lies wholly inside its domain. Each constraint is taken at
// the tile's worst corner: with 0 <= inner < 16,
//
//   16 * outer + inner < n   becomes   16 * outer + 15 < n.

#include "FullTiles.h"

namespace mlir::loopy {

using isl::own;

/// With its halo, a tile spans at most this many times the step between tiles.
static constexpr int64_t maxOverlap = 4;

FullTiles::Range FullTiles::rangeOf(Value iname) {
  auto [entry, isNew] = ranges.try_emplace(iname);
  if (isNew)
    if (auto [first, last] = sets.constantBounds(iname);
        first && last && llvm::isInt<28>(*first) && llvm::isInt<28>(*last))
      entry->second = {*first, *last};
  return entry->second;
}

std::optional<int64_t> FullTiles::countValues(Value iname) {
  Range range = rangeOf(iname);
  return range ? std::optional(range->second - range->first + 1) : std::nullopt;
}

isl::PwAff FullTiles::leastInTile(const isl::Aff &slack, ValueRange tileInames,
                                  const DenseSet<Value> &bound) {
  isl::PwAff least = own(isl_pw_aff_from_aff(slack.copy()));
  int64_t step = 0, span = 0;
  bool counts = countLocalAxes;
  for (const isl::Id &id : isl::usedParameters(least)) {
    Value value = KernelSets::valueOf(id);
    if (VariableOp variable = asVariable(value)) {
      if (!variable.isScalarArgument())
        return {};
      continue;
    }
    isl::Space space = own(isl_aff_get_domain_space(slack.get()));
    std::optional<int64_t> factor =
        isl::toInteger(own(isl_aff_get_coefficient_val(
            slack.get(), isl_dim_param,
            isl_space_find_dim_by_id(space.get(), isl_dim_param, id.get()))));
    if (!factor || !llvm::isInt<28>(*factor))
      return {};
    if (llvm::is_contained(tileInames, value))
      step = std::max(step, std::abs(*factor));
    if (bound.contains(value) && !asIname(value).isLocal())
      continue;
    Range range = rangeOf(value);
    if (!range)
      return {};
    auto [first, last] = *range;
    counts |= !asIname(value).isLocal();
    span += std::abs(*factor) * (last - first);
    isl::PwAff worst = sets.constant(*factor > 0 ? first : last);
    least = least + (worst - sets.of(value)) * *factor;
  }
  bool isTile = step > 1 && span > 0 && span <= maxOverlap * step;
  return isTile && counts ? least : isl::PwAff();
}

isl::Set FullTiles::findCondition(ArrayRef<isl::Set> domains,
                                  ValueRange tileInames,
                                  const DenseSet<Value> &bound,
                                  const isl::Set &known) {
  isl::Set full;
  for (const isl::Set &domain : domains)
    for (const isl::BasicSet &part : isl::basicSets(relax(domain)))
      for (const isl::Constraint &constraint : isl::constraints(part)) {
        if (isl_constraint_is_equality(constraint.get()))
          continue;
        if (isl::PwAff least =
                leastInTile(own(isl_constraint_get_aff(constraint.get())),
                            tileInames, bound))
          full = (full ? full : sets.universe()) &
                 isl::le(sets.constant(0), least);
      }
  sets.getContext().renewBudget();
  if (!full || isl::isSubset(known, full) != isl::Answer::No ||
      isl::isEmpty(full & known) != isl::Answer::No)
    return {};
  return relax(isl::gist(full, relax(known)));
}

isl::Set FullTiles::findBulk(const Grid &grid) {
  isl::Set bulk;
  for (const Grid::Axis &axis : grid.getAxes())
    for (Value iname : axis.inames) {
      std::optional<ArrayRef<int64_t>> slabs = asIname(iname).getSlabs();
      if (!slabs || axis.isLocal())
        continue;
      isl::PwAff index = sets.of(iname) - grid.lowerBound(iname);
      bulk = (bulk ? bulk : sets.universe()) &
             isl::le(sets.constant((*slabs)[0]), index) &
             isl::lt(index + sets.constant((*slabs)[1]), axis.extent);
    }
  return bulk ? relax(bulk) : bulk;
}

} // namespace mlir::loopy
