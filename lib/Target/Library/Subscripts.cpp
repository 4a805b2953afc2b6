// Follows the elements of an input through expressions and variables.

#include "Subscripts.h"

#include "mlir/Interfaces/CastInterfaces.h"

namespace mlir::loopy {

std::optional<IndexedAxes> findIndexedAxes(VariableOp input) {
  IndexedAxes axes;
  // Variables and values that depend on it, and whether they are not just
  // copies.
  SetVector<std::pair<Value, char>> reached;
  reached.insert({input, false});
  for (size_t next = 0; next < reached.size(); ++next) {
    auto [value, isComputed] = reached[next];
    for (OpOperand &use : value.getUses()) {
      Operation *user = use.getOwner();
      if (isa<DomainOp, SubarrayOp, CallOp, ApplyOp>(user) ||
          (isa<YieldOp>(user) && isa<RuleOp>(user->getParentOp())))
        return std::nullopt;
      if (!isa<LoadOp, StoreOp>(user)) {
        if (user->hasTrait<OpTrait::IsTerminator>())
          user = user->getParentOp();
        // A condition only chooses among values, and is safe with any.
        if (!isa<InstructionOp, arith::CmpIOp, arith::CmpFOp>(user))
          for (Value result : user->getResults())
            reached.insert({result, isComputed || !isa<CastOpInterface>(user)});
        continue;
      }
      unsigned first = isa<StoreOp>(user) ? 2 : 1;
      VariableOp variable = asVariable(user->getOperand(first - 1));
      if (use.getOperandNumber() < first) {
        reached.insert(
            {isa<StoreOp>(user) ? Value(variable) : Value(user->getResult(0)),
             isComputed});
        continue;
      }
      unsigned axis = use.getOperandNumber() - first;
      if (isComputed || user->hasAttr("linear") ||
          (axis == 0 && variable.getUnsized()))
        return std::nullopt;
      axes.insert({variable, axis});
    }
  }
  return axes;
}

} // namespace mlir::loopy
