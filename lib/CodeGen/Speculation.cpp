// Lets a register tile at the domain's edge compute all of its elements.

#include "Speculation.h"

namespace mlir::loopy {

using isl::own;

/// A variable with more accesses is no register tile.
static constexpr unsigned maxAccesses = 32;

const Speculation::Widening &Speculation::lookUp(const isl::Set &points) {
  auto [entry, isNew] = widenings.try_emplace(points.get());
  Widening &result = entry->second;
  if (!isNew)
    return result;
  result = {points, points};
  SmallVector<isl::BasicSet> parts = isl::basicSets(points);
  if (parts.size() != 1 || isl_basic_set_dim(parts[0].get(), isl_dim_div))
    return result;
  isl::Set wide = sets.universe();
  for (const isl::Constraint &constraint : isl::constraints(parts[0])) {
    isl::Set kept = own(isl_set_from_basic_set(
        isl_basic_set_from_constraint(constraint.copy())));
    isl::Set box = sets.universe();
    bool hasGroup = false, hasUnrolled = false, isEdge = true;
    for (const isl::Id &id : isl::usedParameters(kept)) {
      InameOp iname = asIname(KernelSets::valueOf(id));
      hasGroup |= iname && iname.isGroup();
      if (!iname || iname.isGroup())
        continue;
      FullTiles::Range range = tiles.rangeOf(iname);
      hasUnrolled |= isUnrolled(iname);
      isEdge &= range && (iname.isLocal() || isUnrolled(iname));
      if (range)
        box = box & isl::le(sets.constant(range->first), sets.of(iname)) &
              isl::le(sets.of(iname), sets.constant(range->second));
    }
    isEdge &= hasGroup && !isl::isUniverse(box);
    result.cutsUnrolled |= isEdge && hasUnrolled;
    wide = wide & (isEdge ? box : kept);
  }
  result.wide = wide;
  return result;
}

/// Whether `op` is safe on undefined floats and touches no global memory.
static bool isSafe(Operation *op) {
  if (isa<LoadOp, StoreOp>(op)) {
    VariableOp variable = asVariable(op->getOperand(isa<StoreOp>(op)));
    return variable.isScalarArgument() ||
           (variable.getEffectiveSpace() != AddressSpace::Global &&
            isa<FloatType, ComplexType>(variable.getDtype()) &&
            !variable.getBaseStorage());
  }
  using namespace arith;
  return isa<ConstantOp, AddFOp, SubFOp, MulFOp, NegFOp, ExtFOp, TruncFOp,
             MinNumFOp, MaxNumFOp, AddIOp, SubIOp, MulIOp, FloorDivSIOp, ModOp,
             IndexCastOp, math::FmaOp, math::AbsFOp, complex::ConstantOp,
             complex::AddOp, complex::SubOp, complex::MulOp>(op);
}

static bool staysInBounds(KernelSets &sets, const Access &access,
                          const isl::Set &points) {
  Layout layout = VariableOp(access.variable).getLayout();
  isl::Set inside = sets.universe();
  for (auto [index, extent] : llvm::zip(access.indices, layout.extents)) {
    isl::PwAff subscript = sets.affine(index);
    inside = inside & isl::le(sets.constant(0), subscript) &
             isl::lt(subscript, sets.affine(extent, layout.parameters));
  }
  return !access.isLinear && isl::isSubset(points, inside) == isl::Answer::Yes;
}

bool Speculation::isUnread(const Access &write, const isl::Set &extra) {
  auto hardware = llvm::filter_to_vector(write.getInames(), [](Value iname) {
    return asIname(iname).isHardware();
  });
  return llvm::all_of(write.variable->getUsers(), [&](Operation *user) {
    auto load = dyn_cast<LoadOp>(user);
    if (!load || load.getLinear())
      return isa<StoreOp>(user);
    isl::Set read = evaluatedInstances(sets, load).set, pairs = extra;
    SmallVector<Value> inames = Access{load}.getInames();
    // Copies of the variable's handle name the element's subscripts.
    for (auto [axis, index] : llvm::enumerate(load.getIndices())) {
      isl::PwAff subscript = sets.of(load.getVariable(), axis + 1);
      read = read & isl::eq(subscript, sets.affine(index));
      pairs = pairs & isl::eq(subscript, sets.affine(write.indices[axis]));
    }
    return isl::isEmpty(pairs & sameIteration(sets, hardware) &
                        sets.rename(read, inames, 1)) == isl::Answer::Yes;
  });
}

bool Speculation::isHarmless(InstructionOp instruction) {
  ValueRange inames = instruction.getWithin();
  if (llvm::none_of(inames, [](Value v) { return isUnrolled(asIname(v)); }) ||
      instruction.getCondition() || instruction.getPartial() ||
      !sets.dataParameters(inames).empty())
    return false;
  Widening domain = lookUp(sets.instances(inames));
  if (!domain.cutsUnrolled ||
      !llvm::all_of(llvm::make_pointer_range(*instruction.getBody()), isSafe))
    return false;
  isl::Set wide = domain.wide & sets.assumptions();
  SmallVector<Access> accesses = collectAccesses(instruction, sets);
  return accesses.size() <= maxAccesses &&
         llvm::all_of(accesses, [&](const Access &access) {
           VariableOp variable = access.variable;
           return staysInBounds(sets, access, wide) &&
                  (!access.isWrite ||
                   (variable.getEffectiveSpace() == AddressSpace::Private &&
                    !variable.getResult().hasNUsesOrMore(maxAccesses) &&
                    isUnread(access, wide - domain.exact)));
         });
}

} // namespace mlir::loopy
