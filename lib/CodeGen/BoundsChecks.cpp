// Builds the checks of the accesses that are not proved to stay within bounds.

#include "LoopyDialect/Conversion/BoundsChecks.h"
#include "LoopyDialect/Transforms/Additions.h"
#include "Statements.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::loopy {

static VariableOp variableOf(Operation *access) {
  return asVariable(access->getOperand(isa<StoreOp>(access)));
}

Value Statements::lengthOf(VariableOp variable) {
  Value &length = extents[{variable, AffineExpr()}];
  if (length)
    return length;
  Value memref = memory.bufferOf(storages.of(variable)).memref;
  Value zero = math.index(0), one = math.index(1);
  return length = math.inPrologue([&] {
    Value parts = math.make<memref::DimOp>(memref, zero);
    parts.getDefiningOp()->setAttr(boundsMark, math.builder.getUnitAttr());
    return isa<ComplexType>(variable.getDtype())
               ? math.make<arith::ShRSIOp>(parts, one)
               : parts;
  });
}

Value Statements::isInBounds(Operation *access) {
  auto axes = storages.unproved.find(access);
  if (axes == storages.unproved.end())
    return {};
  VariableOp variable = variableOf(access);
  ValueRange indices =
      access->getOperands().drop_front(isa<StoreOp>(access) ? 2 : 1);
  bool isLinear = access->hasAttr("linear");
  SmallVector<AffineExpr> limits = getSubscriptLimits(variable, isLinear);
  Value all = math.constant(math.builder.getBoolAttr(true));
  for (unsigned axis : axes->second) {
    Value index, limit;
    if (axis == 0 && variable.getUnsized()) {
      index = positionOf(variable, indices, isLinear);
      limit = lengthOf(variable);
    } else {
      index = valueOf(indices[axis]).re;
      limit = extentValue(variable, limits[axis]);
      // A call refuses the negative extent of an argument, and only that.
      if (!variable.isArgument() && !getConstantIntValue(limit))
        limit = math.max(limit, math.index(0));
    }
    Value inside = math.builder.createOrFold<arith::CmpIOp>(
        math.loc, arith::CmpIPredicate::ult, index, limit);
    if (auto comparison = inside.getDefiningOp<arith::CmpIOp>())
      comparison->setAttr(boundsMark, math.builder.getUnitAttr());
    all = math.builder.createOrFold<arith::AndIOp>(math.loc, inside, all);
  }
  return all;
}

void Statements::reportOutOfBounds(Operation *access) {
  auto instruction = access->getParentOfType<InstructionOp>();
  VariableOp variable = variableOf(access);
  auto shown = variable->getAttrOfType<StringAttr>(standsForMark);
  std::string message =
      ("access to '" + (shown ? shown.getValue() : variable.getName()) +
       "' is out of bounds in instruction '" + instruction.getName() +
       "' of kernel '" + instruction.getParentOp().getSymName() + "'")
          .str();
  if (auto place = access->getLoc()->findInstanceOf<FileLineColLoc>())
    message += " at line " + std::to_string(place.getLine());
  cf::AssertOp::create(math.builder, access->getLoc(),
                       math.constant(math.builder.getBoolAttr(false)), message)
      ->setAttr(boundsMark, math.builder.getUnitAttr());
}

Number Statements::loadInBounds(LoadOp read) {
  auto build = [&] {
    return load(read.getVariableOp(), read.getIndices(), read.getLinear());
  };
  Value inside = isInBounds(read);
  if (!inside || getConstantIntValue(inside).value_or(0) != 0)
    return build();
  bool isComplex = isa<ComplexType>(read.getType());
  SmallVector<Type> types(isComplex ? 2 : 1, isComplex
                                                 ? storedType(read.getType())
                                                 : read.getType());
  auto choice =
      scf::IfOp::create(math.builder, math.loc, types, inside, true, true);
  choice->setAttr(boundsMark, math.builder.getUnitAttr());
  auto yield = [&](Number number) {
    scf::YieldOp::create(
        math.builder, math.loc,
        ValueRange({number.re, number.im}).take_front(types.size()));
  };
  inBlock(choice.thenBlock(), [&] { yield(build()); });
  inBlock(choice.elseBlock(), [&] {
    reportOutOfBounds(read);
    Value zero = math.constant(types[0], 0);
    yield({zero, zero});
  });
  return {choice.getResult(0), isComplex ? choice.getResult(1) : Value()};
}

OpBuilder::InsertionGuard Statements::enterIfInBounds(StoreOp write) {
  Value inside = isInBounds(write);
  OpBuilder::InsertionGuard guard(math.builder);
  if (!inside || getConstantIntValue(inside).value_or(0) != 0)
    return guard;
  auto choice = scf::IfOp::create(math.builder, math.loc, inside, true);
  choice->setAttr(boundsMark, math.builder.getUnitAttr());
  inBlock(choice.elseBlock(), [&] { reportOutOfBounds(write); });
  math.builder.setInsertionPoint(choice.thenYield());
  return guard;
}

} // namespace mlir::loopy
