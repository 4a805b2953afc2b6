// Edits of variables that several transformations share.

#include "LoopyDialect/Transforms/Variables.h"
#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::loopy {

/// The subscripts of the element at `position` in memory.
static SmallVector<Value> delinearize(OpBuilder &builder, Location loc,
                                      Value position, const Layout &layout) {
  SmallVector<Value> subscripts(layout.extents.size());
  SmallVector<AffineExpr> strides = layout.getStrides();
  SmallVector<unsigned> order = layout.getAxisOrder();
  for (unsigned axis : llvm::reverse(order)) {
    subscripts[axis] = position;
    if (strides[axis] == 1)
      continue;
    Value stride =
        buildAffineExpr(builder, loc, strides[axis], [&](unsigned k) {
          return buildIndexValue(builder, loc, layout.parameters[k]);
        });
    subscripts[axis] =
        arith::FloorDivSIOp::create(builder, loc, position, stride);
    position = ModOp::create(builder, loc, position, stride);
  }
  return subscripts;
}

void removeLinearAccesses(VariableOp array) {
  for (Operation *user : llvm::to_vector(array->getUsers()))
    TypeSwitch<Operation *>(user).Case<LoadOp, StoreOp>([&](auto access) {
      if (!access.getLinear())
        return;
      OpBuilder builder(access);
      access.getIndicesMutable().assign(delinearize(
          builder, access.getLoc(), access.getIndices()[0], array.getLayout()));
      access.setLinear(false);
    });
}

Layout withParameters(const Layout &layout, ArrayRef<Value> parameters) {
  Layout result = layout;
  result.parameters.assign(parameters.begin(), parameters.end());
  auto symbols = llvm::map_to_vector(
      layout.parameters, [&](Value value) { return result.symbolFor(value); });
  auto rewrite = [&](AffineExpr &size) {
    size = simplifyAffineExpr(size.replaceSymbols(symbols), 0,
                              result.parameters.size());
  };
  llvm::for_each(result.extents, rewrite);
  llvm::for_each(result.strides, rewrite);
  if (result.offset)
    rewrite(result.offset);
  return result;
}

StringRef findDifference(VariableOp a, VariableOp b) {
  if (a.getDtype() != b.getDtype())
    return "type";
  Layout first = withParameters(a.getLayout(), {});
  Layout second = withParameters(b.getLayout(), first.parameters);
  size_t unknown = first.unsized || second.unsized;
  if (a.isScalarArgument() != b.isScalarArgument() ||
      a.getRank() != b.getRank() ||
      ArrayRef(first.extents).drop_front(unknown) !=
          ArrayRef(second.extents).drop_front(unknown))
    return "shape";
  if (first.getAxisOrder() != second.getAxisOrder() ||
      first.strides != second.strides || first.offset != second.offset)
    return "layout";
  return a.getSpace() != b.getSpace() ? "address space" : "";
}

void mergeRoles(VariableOp kept, VariableOp other) {
  if (kept.getRole() != other.getRole())
    kept.setRole(Role::InOut);
  if (other.getAtomic())
    kept.setAtomic(true);
  if (!kept.getAxisNames())
    kept.setAxisNamesAttr(other.getAxisNamesAttr());
}

void mergeVariables(VariableOp kept, VariableOp other) {
  mergeRoles(kept, other);
  if (kept.getUnsized())
    kept.setLayout(other.getLayout());
  other.replaceAllUsesWith(kept.getResult());
  eraseDeclaration(other);
}

} // namespace mlir::loopy
