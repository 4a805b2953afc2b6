// The hardware axes of one launch.

#include "LoopyDialect/Analysis/Grid.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Polyhedral/Extrema.h"

namespace mlir::loopy {

using isl::own;

SmallVector<InstructionOp> instructionsUnder(Operation *node) {
  SmallVector<InstructionOp> instructions;
  node->walk(
      [&](RunOp run) { instructions.push_back(run.getInstructionOp()); });
  return instructions;
}

SmallVector<Value> loopsAround(Operation *node) {
  SmallVector<Value> inames;
  while ((node = node->getParentOfType<LoopOp>()))
    inames.insert(inames.begin(), cast<LoopOp>(node).getIname());
  return inames;
}

bool variesInGroup(Value variable) {
  return asVariable(variable).getEffectiveSpace() == AddressSpace::Private &&
         llvm::any_of(variable.getUsers(), [](Operation *user) {
           return isa<StoreOp, SubarrayOp>(user) &&
                  llvm::any_of(Access{user}.getInames(), [](Value iname) {
                    return asIname(iname).isLocal();
                  });
         });
}

Value Grid::Axis::inameAmong(ValueRange candidates) const {
  for (Value iname : candidates)
    if (asIname(iname).getTagAttr() == tag)
      return iname;
  return {};
}

bool Grid::Axis::runsOnce(InstructionOp instruction) const {
  AddressSpace shared = isLocal() ? AddressSpace::Local : AddressSpace::Global;
  return !inameAmong(instruction.getWithin()) &&
         llvm::any_of(writtenVariables(instruction), [&](Value variable) {
           return asVariable(variable).getEffectiveSpace() >= shared;
         });
}

Grid::Grid(KernelSets &sets, LaunchOp launch)
    : sets(sets), hostLoops(loopsAround(launch)) {
  SetVector<Value> inames;
  for (InstructionOp instruction : instructionsUnder(launch))
    if (!instruction.getBody()->empty() && !instruction.getBarrier())
      inames.insert_range(instruction.getWithin());
  for (Value iname : inames) {
    TagAttr tag = asIname(iname).getTagAttr();
    if (!asIname(iname).isHardware() || tag.getKind() == TagKind::LocalAuto)
      continue;
    auto *axis =
        llvm::find_if(axes, [&](Axis &known) { return known.tag == tag; });
    if (axis == axes.end())
      axis = &axes.emplace_back(Axis{tag});
    axis->inames.push_back(iname);
  }
  llvm::sort(axes, [](const Axis &a, const Axis &b) {
    return std::pair(a.isLocal(), a.tag.getNumber()) <
           std::pair(b.isLocal(), b.tag.getNumber());
  });
  for (Axis &axis : axes) {
    // What runs once along an axis does so even if its inames have no points.
    auto needsIndex = [&](InstructionOp instruction) {
      return instruction.getPartial() && axis.runsOnce(instruction);
    };
    axis.extent = sets.constant(
        axis.isLocal() || llvm::any_of(instructionsUnder(launch), needsIndex));
    measure(axis);
  }
}

/// `function` where it is defined, and 0 elsewhere.
static isl::PwAff orZero(KernelSets &sets, const isl::PwAff &function) {
  isl::Set rest = sets.universe() - own(isl_pw_aff_params(function.copy()));
  return own(isl_pw_aff_union_add(
      function.copy(),
      isl_pw_aff_intersect_params(sets.constant(0).release(), rest.release())));
}

/// The function's one expression, defined everywhere; null if it has several.
static isl::PwAff onlyPiece(const isl::PwAff &function) {
  auto pieces = isl::pieces(isl::coalesce(function));
  return pieces.size() == 1
             ? own(isl_pw_aff_from_aff(pieces[0].second.release()))
             : isl::PwAff();
}

/// The lower bound and the extent of a hardware iname within `loops`.
static std::pair<isl::PwAff, isl::PwAff>
measureIname(KernelSets &sets, Value iname, ArrayRef<Value> loops) {
  bool isLocal = asIname(iname).isLocal();
  auto [least, greatest] = sets.constantBounds(iname);
  if (isLocal && least && greatest)
    return {sets.constant(*least), sets.constant(*greatest) -
                                       sets.constant(*least) +
                                       sets.constant(1)};
  SmallVector<Value> inames(loops);
  inames.push_back(iname);
  isl::Set range = isl::toDimensions(sets.withoutData(sets.instances(inames)),
                                     sets.id(iname));
  // Guards keep any further groups idle.
  if (isl::Set hull = isLocal ? isl::Set() : isl::findPlainerHull(range))
    range = hull;
  range = isl::toDimensions(
      isl::gist(isl::toParameters(range, sets.id(iname)), sets.assumptions()),
      sets.id(iname));
  isl::PwAff exact = own(isl_set_dim_min(range.copy(), 0));
  isl::PwAff lower = onlyPiece(exact);
  if (!lower)
    lower = least ? sets.constant(*least) : orZero(sets, exact);
  isl::PwAff extent =
      own(isl_set_dim_max(range.copy(), 0)) - lower + sets.constant(1);
  if (std::optional<int64_t> size = isl::toInteger(extent); size && isLocal)
    extent = sets.constant(*size);
  if (isl_pw_aff_involves_nan(extent.get()) != isl_bool_false)
    return {};
  return {lower, extent};
}

isl::PwAff firstValue(KernelSets &sets, Value iname) {
  return measureIname(sets, iname, {}).first;
}

void Grid::measure(Axis &axis) {
  for (Value iname : axis.inames) {
    auto [lower, extent] = measureIname(sets, iname, hostLoops);
    lowerBounds[iname] = lower;
    axis.extent = isl::coalesce(
        own(isl_pw_aff_union_max(axis.extent.release(), extent.release())));
  }
}

isl::PwAff Grid::copyIndex(Value iname, Value variable) const {
  Axis axis = {asIname(iname).getTagAttr()};
  auto hasOtherIname = [&](Operation *user) {
    auto instruction = user->getParentOfType<InstructionOp>();
    Value other =
        instruction ? axis.inameAmong(instruction.getWithin()) : iname;
    return other && other != iname;
  };
  if (hostLoops.empty() || llvm::any_of(variable.getUsers(), hasOtherIname))
    return sets.of(iname) - lowerBound(iname);
  return sets.of(iname) - firstValue(sets, iname);
}

isl::Set Grid::knownRanges() const {
  isl::Set known = sets.universe();
  for (const Axis &axis : axes)
    for (Value iname : axis.inames) {
      isl::PwAff index = sets.of(iname) - lowerBound(iname);
      isl::Set range =
          isl::coalesce(isl::le(sets.constant(0), index) &
                        isl::lt(index, axis.extent) & sets.assumptions());
      if (isl_set_n_basic_set(range.get()) > 1)
        range = own(isl_set_from_basic_set(
            isl_set_simple_hull(isl_set_remove_divs(range.release()))));
      known = known & range;
    }
  return known;
}

isl::PwAff Grid::indexOf(const Axis &axis, InstructionOp instruction,
                         unsigned copy) const {
  if (Value iname = axis.inameAmong(instruction.getWithin()))
    return sets.of(iname, copy) - lowerBound(iname);
  return axis.runsOnce(instruction) ? sets.constant(0) : isl::PwAff();
}

isl::Set Grid::samePlace(TagKind kind, InstructionOp a, InstructionOp b) const {
  isl::Set same = sameIteration(sets, hostLoops);
  for (const Axis &axis : axes)
    if (axis.tag.getKind() == kind)
      if (isl::PwAff x = indexOf(axis, a, 0), y = indexOf(axis, b, 1); x && y)
        same = same & isl::eq(x, y);
  return same;
}

isl::Set Grid::otherPlace(TagKind kind, InstructionOp a,
                          InstructionOp b) const {
  isl::Set other = sets.nothing();
  for (const Axis &axis : axes) {
    if (axis.tag.getKind() != kind || isl::toInteger(axis.extent) == 1)
      continue;
    isl::PwAff x = indexOf(axis, a, 0), y = indexOf(axis, b, 1);
    other = other | (x && y ? isl::ne(x, y) : sets.universe());
  }
  return other & sameIteration(sets, hostLoops);
}

} // namespace mlir::loopy
