// Gives a variable an axis for an iname.

#include "ExtraAxes.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

MutableOperandRange subscriptsOf(Operation *access) {
  if (auto load = dyn_cast<LoadOp>(access))
    return load.getIndicesMutable();
  if (auto store = dyn_cast<StoreOp>(access))
    return store.getIndicesMutable();
  return cast<SubarrayOp>(access).getIndicesMutable();
}

StringRef whyAxesAreFixed(VariableOp variable) {
  if (variable.getRole() == Role::Table)
    return "it is a constant table";
  if (variable.getUnsized())
    return "its first extent is not known";
  for (Operation *user : variable->getUsers()) {
    if (!isa<LoadOp, StoreOp, SubarrayOp>(user))
      return "a domain, a shape or an assumption uses it";
    if (user->hasAttr("linear"))
      return "it has a linear subscript";
  }
  return "";
}

LogicalResult checkAxesCanChange(VariableOp variable, StringRef verb) {
  StringRef reason = whyAxesAreFixed(variable);
  if (reason.empty())
    return success();
  return emitError(variable.getLoc())
         << "cannot " << verb << " '" << variable.getName() << "': " << reason;
}

void addAxis(VariableOp variable, const Layout &layout, unsigned position,
             Value iname, AffineExpr first) {
  variable.setLayout(layout);
  if (ArrayAttr old = variable.getAxisNamesAttr()) {
    SmallVector<Attribute> names(old.getValue());
    names.insert(names.begin() + position, asIname(iname).getNameAttr());
    variable.setAxisNamesAttr(ArrayAttr::get(iname.getContext(), names));
  }
  for (Operation *user : llvm::to_vector(variable->getUsers())) {
    OpBuilder builder(user);
    Location loc = user->getLoc();
    Value index = iname;
    if (first && first != 0)
      index = arith::SubIOp::create(
          builder, loc, iname,
          buildAffineExpr(builder, loc, first, [&](unsigned symbol) {
            return buildIndexValue(builder, loc, layout.parameters[symbol]);
          }));
    SmallVector<Value> indices = subscriptsOf(user).getAsOperandRange();
    indices.insert(indices.begin() + position, index);
    subscriptsOf(user).assign(indices);
  }
}

} // namespace mlir::loopy
