// Decides which values become variables, and hands each operation to the code
// that writes it.

#include "FunctionEmitter.h"
#include "LoopyDialect/Dialect/Externals.h"

#include "Arithmetic.h"
#include "Faults.h"

#include "LoopyDialect/Conversion/BoundsChecks.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::loopy::source {

/// A longer expression is continued in a new statement. That bounds the nesting
/// which a C compiler meets, and the text that one operation copies.
constexpr size_t longestExpression = 400;

/// Only code for the host can be linked with the user's functions.
static bool callsExternal(func::CallOp call, const Language &language) {
  StringRef name = call.getCallee();
  Operation *callee =
      SymbolTable::lookupNearestSymbolFrom(call, call.getCalleeAttr());
  auto isPlain = [](Type type) {
    return isSupportedScalar(type) && !isHalf(type);
  };
  return callee && callee->hasAttr(externalMark) && !language.isOffloaded() &&
         (language.is(SourceLanguage::C) ||
          language.is(SourceLanguage::OpenMP)) &&
         getMathFunctionStem(name).empty() &&
         getBesselFunctionStem(name).empty() && legalizeName(name) == name &&
         call.getNumResults() <= 1 &&
         llvm::all_of(call.getOperandTypes(), isPlain) &&
         llvm::all_of(call.getResultTypes(), isPlain);
}

LogicalResult FunctionEmitter::emit() {
  function->walk([&](Block *block) {
    for (Value argument : block->getArguments())
      names.setAside(getUserName(argument));
    for (Operation &op : *block)
      for (Value result : op.getResults())
        names.setAside(getUserName(result));
  });
  llvm::StringSet<> callees;
  function.walk([&](func::CallOp call) {
    if ((!getBesselFunctionStem(call.getCallee()).empty() ||
         callsExternal(call, language)) &&
        callees.insert(call.getCallee()).second)
      names.claim(call.getCallee());
  });
  if (failed(emitPrologue()) || failed(emitTables()) ||
      failed(emitBlock(function.getFunctionBody().front())))
    return failure();
  emitEpilogue();
  code.add("}");
  return success();
}

LogicalResult FunctionEmitter::refuse(Operation *op) {
  InFlightDiagnostic error = emitError(op->getLoc(), "cannot emit source for ");
  if (auto call = dyn_cast<func::CallOp>(op))
    return error << "a call to '" << call.getCallee() << "'";
  return error << "'" << op->getName() << "'";
}

LogicalResult FunctionEmitter::emitOperation(Operation *op) {
  if (isa_and_nonnull<vector::VectorDialect>(op->getDialect()))
    return emitVectorOperation(op);
  if (auto assertion = dyn_cast<cf::AssertOp>(op);
      assertion && op->hasAttr(boundsMark) && language.isCudaOrHip()) {
    code.add("assert(!" + quote(assertion.getMsg()) + ");");
    return success();
  }
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case<arith::ConstantOp, ub::PoisonOp>(
          [&](Operation *) { return emitConstant(op); })
      .Case([&](scf::ForOp loop) { return emitFor(loop); })
      .Case([&](scf::WhileOp loop) { return emitWhile(loop); })
      .Case([&](scf::IfOp branch) { return emitIf(branch); })
      .Case([&](memref::AllocaOp alloca) { return emitAlloca(alloca); })
      .Case([&](memref::StoreOp store) { return emitStore(store); })
      .Case([&](memref::LoadOp load) {
        define(load, {read(takePlace(load.getMemRef(), load.getIndices()))});
        return success();
      })
      .Case([&](memref::ExtractAlignedPointerAsIndexOp address) {
        emitAddress(address);
        return success();
      })
      .Case([&](func::CallOp call) {
        return callsExternal(call, language) ? emitCall(call)
                                             : emitElementwise(op);
      })
      .Case([](memref::GetGlobalOp) { return success(); })
      .Case<memref::AtomicRMWOp, memref::GenericAtomicRMWOp>(
          [&](auto atomic) { return emitAtomic(atomic); })
      .Default([&](Operation *) { return emitElementwise(op); });
}

LogicalResult FunctionEmitter::emitCall(func::CallOp call) {
  SmallVector<Expr> arguments;
  SmallVector<StringRef> types;
  for (Value operand : call.getOperands()) {
    arguments.push_back(language.toStorage(take(operand), operand.getType()));
    types.push_back(language.getStorageType(operand.getType()));
  }
  Type type = call.getNumResults() ? call.getType(0) : Type();
  language.declare((type ? language.getStorageType(type) : "void") + " " +
                   call.getCallee() + "(" +
                   (types.empty() ? "void" : llvm::join(types, ", ")) + ");");
  Expr result = makeCall(call.getCallee(), arguments);
  flushReads();
  if (type)
    defineVariable(call.getResult(0), {language.fromStorage(result, type)});
  else
    code.add(result.text + ";");
  return success();
}

LogicalResult FunctionEmitter::emitConstant(Operation *op) {
  Value result = op->getResult(0);
  if (isa<MemRefType>(result.getType()))
    return refuse(op);
  auto constant = dyn_cast<arith::ConstantOp>(op);
  TypedAttr value = constant ? constant.getValue()
                             : Builder(op).getZeroAttr(result.getType());
  Lanes lanes;
  if (auto dense = dyn_cast<DenseElementsAttr>(value))
    for (Attribute lane : dense.getValues<Attribute>())
      lanes.push_back(language.getLiteral(cast<TypedAttr>(lane)));
  else if (isa<IntegerAttr, FloatAttr>(value))
    lanes.push_back(language.getLiteral(value));
  else
    return refuse(op);
  bind(result, std::move(lanes));
  return success();
}

LogicalResult FunctionEmitter::emitElementwise(Operation *op) {
  bool isArithmetic =
      isa_and_nonnull<arith::ArithDialect, math::MathDialect>(op->getDialect());
  if ((!isArithmetic && !isa<func::CallOp, vector::FMAOp>(op)) ||
      op->getNumResults() != 1 ||
      llvm::any_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))
    return refuse(op);
  auto vector = dyn_cast<VectorType>(op->getResult(0).getType());
  size_t count = vector ? vector.getNumElements() : 1;
  SmallVector<Lanes, 3> operands;
  for (Value operand : op->getOperands())
    operands.push_back(vector && !isa<VectorType>(operand.getType())
                           ? Lanes(count, takeAtom(operand))
                           : takeLanes(operand));
  Lanes results;
  for (size_t lane = 0; lane < count; ++lane) {
    SmallVector<Expr, 3> scalars;
    for (Lanes &operand : operands)
      scalars.push_back(std::move(operand[lane]));
    std::optional<Expr> result = translateElementwise(language, op, scalars);
    if (!result)
      return refuse(op);
    results.push_back(std::move(*result));
  }
  define(op->getResult(0), std::move(results));
  return success();
}

Lanes FunctionEmitter::takeLanes(Value value) {
  Binding &binding = bindings.find(value)->second;
  hasRead |= std::exchange(binding.isPendingRead, false);
  return binding.lanes;
}

Expr FunctionEmitter::takeAtom(Value value, StringRef fallbackName) {
  Binding &binding = bindings.find(value)->second;
  if (binding.isPendingRead || !binding.lanes.front().isAtom)
    defineVariable(value, binding.lanes, fallbackName);
  return take(value);
}

bool FunctionEmitter::needsVariable(Value value, const Lanes &lanes) const {
  if (isInExpression)
    return false;
  StringRef name = getUserName(value);
  auto isAlias = [&](const Expr &lane) {
    return lane.isAtom && (name.empty() || lane.text == legalizeName(name));
  };
  if (!hasRead && llvm::all_of(lanes, isAlias))
    return false;
  auto isLong = [](const Expr &lane) {
    return lane.text.size() > longestExpression;
  };
  return !name.empty() || !value.hasOneUse() ||
         value.user_begin()->getBlock() != value.getParentBlock() ||
         llvm::any_of(lanes, isLong);
}

void FunctionEmitter::define(Value value, Lanes lanes) {
  if (needsVariable(value, lanes))
    return defineVariable(value, std::move(lanes));
  if (hasRead)
    pendingReads.push_back(value);
  bindings[value] = {std::move(lanes), hasRead};
}

void FunctionEmitter::defineVariable(Value value, Lanes lanes,
                                     StringRef fallbackName) {
  Type type = getElementTypeOrSelf(value);
  if (fallbackName.empty())
    fallbackName = type.isIndex() ? "idx" : type.isInteger(1) ? "cond" : "tmp";
  bool isNamed = !getUserName(value).empty();
  for (Expr &lane : lanes)
    if (isNamed || !lane.isAtom)
      lane = declareConstant(claimName(value, fallbackName), type, lane);
  bind(value, std::move(lanes));
}

Expr FunctionEmitter::declareConstant(const std::string &name, Type type,
                                      const Expr &value) {
  code.add("const " + language.getValueType(type) + " " + name + " = " +
           language.toVariable(value, type).text + ";");
  return makeAtom(name);
}

std::string FunctionEmitter::claimName(Value value, StringRef fallback) {
  StringRef name = getUserName(value);
  return name.empty() ? names.invent(fallback) : names.claim(name);
}

void FunctionEmitter::flushReads() {
  for (Value value : std::exchange(pendingReads, {}))
    if (Binding &binding = bindings[value]; binding.isPendingRead)
      defineVariable(value, binding.lanes);
}

std::string FunctionEmitter::declareParameter(BlockArgument argument,
                                              bool isWritten) {
  unsigned position = argument.getArgNumber();
  Type type = getElementTypeOrSelf(argument);
  bool isUnsigned =
      type.isInteger() && function.getArgAttr(position, unsignedAttrName);
  StringRef typeName = language.getStorageType(type, isUnsigned);
  std::string name = claimName(argument, "arg" + std::to_string(position));
  if (!isa<MemRefType>(argument.getType())) {
    bind(argument, {language.fromStorage(makeAtom(name), type, isUnsigned)});
    return (typeName + " " + name).str();
  }
  arrays[argument] = {name, Space::Global, /*isScalar=*/false, isUnsigned};
  return (language.getQualifier(Space::Global) + (isWritten ? "" : "const ") +
          typeName +
          (language.isCudaOrHip() ? " *__restrict__ " : " *restrict ") + name)
      .str();
}

} // namespace mlir::loopy::source
