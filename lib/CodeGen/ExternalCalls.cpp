// Lowers calls of the external functions that take addresses.

#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Externals.h"
#include "Statements.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::loopy {

/// Whether the swept inames step through the last axes of an array in which
/// those are dense and in C's order.
static bool liesInRows(KernelSets &sets, SubarrayOp part) {
  Layout layout = part.getVariableOp().getLayout();
  ValueRange swept = part.getSwept();
  if (swept.size() > layout.extents.size())
    return false;
  size_t first = layout.extents.size() - swept.size();
  SmallVector<AffineExpr> strides = layout.getStrides();
  AffineExpr dense = getAffineConstantExpr(1, part.getContext());
  for (size_t axis = layout.extents.size(); axis-- > first;) {
    if (simplifyAffineExpr(strides[axis] - dense, 0,
                           layout.parameters.size()) != 0)
      return false;
    dense = layout.extents[axis] * strides[axis];
  }
  Access access = {part, {}, part.getVariableOp()};
  for (auto [axis, index] : llvm::enumerate(part.getIndices())) {
    access.indices = part.getIndices().slice(axis, 1);
    for (auto [position, iname] : llvm::enumerate(swept)) {
      if (axis != first + position) {
        if (isSubscriptedBy(access, iname))
          return false;
        continue;
      }
      isl::PwAff subscript = sets.affine(index);
      if (!subscript ||
          isl::uses(isl::eq(subscript - sets.of(iname), sets.of(iname, 1)),
                    sets.id(iname)))
        return false;
    }
  }
  return true;
}

LogicalResult StorageMap::findSweeps(CallOp call) {
  auto instruction = cast<InstructionOp>(call->getParentOp());
  KernelSets sets(instruction.getParentOp());
  for (SubarrayOp part : instruction.getBody()->getOps<SubarrayOp>()) {
    auto refuse = [&] {
      return emitError(part.getLoc())
             << "cannot pass this part of '" << nameOf(part.getVariable())
             << "' to the external function '" << call.getCallee()
             << "', because ";
    };
    if (!liesInRows(sets, part))
      return refuse() << "it does not lie in rows of memory, in C's order";
    for (Value iname : part.getSwept()) {
      if (instruction.isWithin(iname))
        return refuse() << "the call is within '" << nameOf(iname) << "'";
      isl::Set points = sets.instances(iname) & sets.assumptions();
      std::optional<int64_t> first =
          isl::toInteger(leastValue(sets, points, iname));
      std::optional<int64_t> count = constantSpan(sets, points, iname);
      if (!first)
        return refuse() << "'" << nameOf(iname)
                        << "' does not start at a constant";
      if (!count && unproved.contains(part))
        return refuse() << "it is not proved to stay within the array";
      sweeps[iname] = {*first, *first + count.value_or(1) - 1};
    }
  }
  return success();
}

Value Statements::addressOf(SubarrayOp part) {
  VariableOp variable = part.getVariableOp();
  const Storage &storage = storages.of(variable);
  if (memory.bufferOf(storage).copies &&
      (!part.getSwept().empty() || isa<ComplexType>(variable.getDtype())))
    refuse(&part->getBlock()->back(),
           "cannot pass '" + variable.getName() +
               "' to an external function, because it lives across a barrier");
  auto [memref, index] =
      addressOf(variable, positionOf(variable, part.getIndices(), false), 0);
  Value start = math.make<memref::ExtractAlignedPointerAsIndexOp>(memref);
  return math.make<arith::IndexCastOp>(
      math.builder.getI64Type(),
      math.add(start, math.mul(index, math.index(dtypeSize(storage.element)))));
}

void Statements::lowerCall(CallOp call) {
  auto parts = llvm::to_vector(call->getBlock()->getOps<SubarrayOp>());
  Value inside = math.constant(math.builder.getBoolAttr(true));
  SmallVector<std::pair<SubarrayOp, Value>> tests;
  // The last elements are only checked, and the first ones are also passed.
  for (bool isLast : {true, false}) {
    if (isLast && llvm::none_of(parts, [&](SubarrayOp part) {
          return storages.unproved.contains(part) && !part.getSwept().empty();
        }))
      continue;
    for (SubarrayOp part : parts)
      for (Value iname : part.getSwept()) {
        auto [first, last] = storages.sweeps.lookup(iname);
        bindIname(iname, math.index(isLast ? last : first));
      }
    for (Operation &op : *call->getBlock())
      if (!isa<SubarrayOp, CallOp>(op))
        lowerOp(&op);
    for (SubarrayOp part : parts)
      if (Value test = isInBounds(part)) {
        tests.emplace_back(part, test);
        inside = math.make<arith::AndIOp>(inside, test);
      }
  }
  math.loc = call.getLoc();
  auto build = [&] {
    SmallVector<Value> arguments;
    for (Value actual : call.getArguments()) {
      auto part = actual.getDefiningOp<SubarrayOp>();
      llvm::append_range(arguments,
                         part ? SmallVector{addressOf(part)} : flatten(actual));
    }
    if (failed(math.callExternal(call.getCallee(), arguments, {})))
      fail();
  };
  buildIf(inside, build, [&] {
    for (auto [part, test] : tests)
      buildIf(test, [] {}, [&, part = part] { reportOutOfBounds(part); });
  });
}

} // namespace mlir::loopy
