// The verifiers that look at one op and the declarations of its operands.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Generators.h"
#include "LoopyDialect/Dialect/Loopy.h"
#include "Verify.h"

namespace mlir::loopy {

template <typename OpTy>
static LogicalResult verifyFormOf(OpTy op) {
  using namespace OpTrait::impl;
  unsigned regions = isa<InstructionOp>(*op) ? 2 : isa<RuleOp>(*op);
  bool hasSegments = op->template hasTrait<OpTrait::AttrSizedOperandSegments>();
  return success(succeeded(verifyOneResult(op)) &&
                 succeeded(verifyNRegions(op, regions)) &&
                 succeeded(verifyAtLeastNOperands(op, isa<SubarrayOp>(*op))) &&
                 (!hasSegments || succeeded(verifyOperandSizeAttr(
                                      op, "operandSegmentSizes"))) &&
                 succeeded(op.verifyInvariantsImpl()));
}

LogicalResult verifyForm(Operation *op) {
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<VariableOp, InameOp, RuleOp, InstructionOp, SubarrayOp>(
          [](auto named) { return verifyFormOf(named); })
      .Default(success());
}

LogicalResult verifyDefinition(Value value) {
  return value.getDefiningOp() ? verifyForm(value.getDefiningOp()) : success();
}

LogicalResult verifyInameList(Operation *op, ValueRange inames) {
  llvm::SmallDenseSet<Value, 16> seen;
  for (Value iname : inames) {
    if (failed(verifyDefinition(iname)))
      return failure();
    if (!asIname(iname))
      return op->emitOpError("expects inames, but got another index value");
    if (!seen.insert(iname).second)
      return op->emitOpError("lists the iname '") << nameOf(iname) << "' twice";
  }
  return success();
}

static LogicalResult verifyParameters(Operation *op, ValueRange parameters,
                                      bool allowTemporaries) {
  for (auto [position, parameter] : llvm::enumerate(parameters)) {
    if (failed(verifyDefinition(parameter)))
      return failure();
    VariableOp variable = asVariable(parameter);
    if (!variable)
      return op->emitOpError("expects variables as parameters");
    bool roleFits = variable.isScalarArgument() ||
                    (allowTemporaries && variable.isTemporary());
    if (!roleFits || variable.getRank() != 0 ||
        !variable.getDtype().isInteger() || variable.getDtype().isInteger(1))
      return op->emitOpError("parameter '")
             << variable.getName() << "' is no integer scalar argument"
             << (allowTemporaries ? " or temporary" : "");
    if (llvm::is_contained(parameters.take_front(position), parameter))
      return op->emitOpError("lists the parameter '")
             << variable.getName() << "' twice";
  }
  return success();
}

static LogicalResult verifyLayout(VariableOp variable) {
  auto fits = [&](std::optional<AffineMap> map, unsigned results) {
    return !map || (map->getNumDims() == 0 && map->getNumResults() == results &&
                    map->getNumSymbols() == variable.getParameters().size());
  };
  unsigned rank = variable.getRank();
  if (!fits(variable.getShape(), rank) || !fits(variable.getStrides(), rank) ||
      !fits(variable.getOffset(), 1) ||
      (variable.getAxes() && variable.getAxes()->size() != rank) ||
      (variable.getAxisNames() && variable.getAxisNames()->size() != rank))
    return variable.emitOpError("has a layout that does not fit its ")
           << rank << " axes";
  Layout layout = variable.getLayout();
  if (layout.unsized &&
      (!rank || !variable.isArgument() ||
       (layout.strides.empty() && layout.getAxisOrder().back() != 0)))
    return variable.emitOpError(
        "may leave only the slowest axis of an argument without an extent");
  for (AffineExpr extent : layout.extents)
    if (auto constant = dyn_cast<AffineConstantExpr>(extent);
        constant && constant.getValue() < 0)
      return variable.emitOpError("has the negative extent ")
             << constant.getValue();
  return verifyParameters(variable, variable.getParameters(), false);
}

LogicalResult VariableOp::verify() {
  if (dtypeName(getDtype()).empty() || getDtype().isIndex())
    return emitOpError("has the unsupported type ") << getDtype();
  if (isScalarArgument() && getRank() != 0)
    return emitOpError("is a scalar and cannot have axes");
  if (!isTemporary() && (getSpace() || getBaseStorage()))
    return emitOpError(
        "is no temporary and cannot have an address space or base storage");
  if (failed(verifyLayout(*this)))
    return failure();
  if (getContents().has_value() != (getRole() == Role::Table))
    return emitOpError("must have contents exactly if it is 'const'");
  if (!getContents())
    return success();
  auto contents = dyn_cast<DenseElementsAttr>(*getContents());
  if (!contents || signless(contents.getElementType()) != getValueType() ||
      getAffineConstantExprs(contents.getType().getShape(), getContext()) !=
          getShape().getResults())
    return emitOpError("has contents of another shape or type");
  return success();
}

LogicalResult InameOp::verify() {
  if (getSlabs() &&
      (getSlabs()->size() != 2 || (*getSlabs())[0] < 0 || (*getSlabs())[1] < 0))
    return emitOpError("needs two slab sizes that are not negative");
  return success();
}

static LogicalResult verifySetArity(Operation *op, SetAttr set,
                                    size_t dimensions, size_t parameters) {
  if (set.getNumDimensions() == dimensions &&
      set.getNumParameters() == parameters)
    return success();
  return op->emitOpError("binds ")
         << dimensions << " inames and " << parameters
         << " parameters, but its set has " << set.getNumDimensions() << " and "
         << set.getNumParameters();
}

LogicalResult DomainOp::verify() {
  size_t inames = getInames().size(), outer = getOuter().size();
  return success(succeeded(verifyInameList(
                     *this, getOperands().take_front(inames + outer))) &&
                 succeeded(verifyParameters(*this, getParameters(), true)) &&
                 succeeded(verifySetArity(*this, getSet(), inames,
                                          outer + getParameters().size())));
}

LogicalResult AssumeOp::verify() {
  if (failed(verifyParameters(*this, getParameters(), false)))
    return failure();
  return verifySetArity(*this, getSet(), 0, getParameters().size());
}

LogicalResult PriorityOp::verify() {
  return verifyInameList(*this, getInames());
}

static LogicalResult verifyAccess(Operation *op, Value handle, size_t indices,
                                  bool linear, Type type) {
  if (failed(verifyDefinition(handle)))
    return failure();
  VariableOp variable = asVariable(handle);
  if (!variable)
    return op->emitOpError("expects the result of 'loopy.variable'");
  size_t expected = linear ? 1 : variable.getRank();
  if (indices != expected)
    return op->emitOpError("gives '") << variable.getName() << "' " << indices
                                      << " subscripts, not " << expected;
  if (type && type != variable.getValueType())
    return op->emitOpError("uses '")
           << variable.getName() << "' as " << type << ", but it holds "
           << variable.getValueType();
  return success();
}

LogicalResult LoadOp::verify() {
  return verifyAccess(*this, getVariable(), getIndices().size(), getLinear(),
                      getType());
}

static bool isWritable(VariableOp variable) {
  return variable.isTemporary() || variable.getRole() == Role::Output ||
         variable.getRole() == Role::InOut;
}

LogicalResult StoreOp::verify() {
  if (failed(verifyAccess(*this, getVariable(), getIndices().size(),
                          getLinear(), getValue().getType())))
    return failure();
  if (!isWritable(getVariableOp()))
    return emitOpError("writes the read-only variable '")
           << getVariableOp().getName() << "'";
  return success();
}

LogicalResult SubarrayOp::verify() {
  if (failed(verifyInameList(*this, getSwept())))
    return failure();
  return verifyAccess(*this, getVariable(), getIndices().size(), false, {});
}

LogicalResult RandomOp::verify() {
  std::optional<Generator> generator = Generator::parse(getGenerator());
  if (!generator)
    return emitOpError("names no generator: ") << getGeneratorAttr();
  FunctionType type = generator->getType(getContext());
  if (getWords().getTypes() != type.getInputs() ||
      getResultTypes() != type.getResults())
    return emitOpError("must have the type ") << type;
  return success();
}

LogicalResult ApplyOp::verify() {
  auto rule = getRule().getDefiningOp<RuleOp>();
  if (!rule)
    return emitOpError("expects the result of 'loopy.rule'");
  if (failed(verifyForm(rule)))
    return failure();
  // The rule's own verifier reports a missing value.
  if (rule.getBody()->empty() || rule.getBody()->back().getNumOperands() != 1)
    return success();
  if (getArguments().getTypes() != rule.getBody()->getArgumentTypes() ||
      getType() != rule.getValue().getType())
    return emitOpError("has other types than the rule '")
           << rule.getName() << "'";
  return success();
}

LogicalResult CallOp::verify() {
  KernelOp callee = getCalleeOp();
  if (!callee || !callee.getFunction() || callee->getNumRegions() != 1 ||
      callee.getRegion().empty())
    return emitOpError("names no function: ") << getCalleeAttr();
  for (VariableOp variable : callee.getOps<VariableOp>())
    if (failed(verifyForm(variable)))
      return failure();
  SmallVector<VariableOp> formals = callee.getArguments();
  if (formals.size() != getArguments().size())
    return emitOpError("passes ")
           << getArguments().size() << " arguments, but '" << getCallee()
           << "' takes " << formals.size();
  for (auto [formal, actual] : llvm::zip(formals, getArguments())) {
    auto part = actual.getDefiningOp<SubarrayOp>();
    if (part && (failed(verifyForm(part)) ||
                 failed(verifyDefinition(part.getVariable()))))
      return failure();
    VariableOp array = part ? asVariable(part.getVariable()) : VariableOp();
    bool fits = formal.isScalarArgument()
                    ? actual.getType() == formal.getValueType()
                    : array && array.getDtype() == formal.getDtype() &&
                          (isWritable(array) || !isWritable(formal));
    if (!fits)
      return emitOpError("passes something that does not fit the argument '")
             << formal.getName() << "' of '" << getCallee() << "'";
  }
  return success();
}

} // namespace mlir::loopy
