// --to-batched: runs a kernel for each entry along a new first axis.

#include "ExtraAxes.h"
#include "LoopyDialect/Analysis/LoopSurvey.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

/// The temporaries that batches would share if their loop were parallel, or
/// inside another loop.
static FailureOr<SmallVector<std::string>>
sharedTemporaries(KernelOp kernel, bool isCountConstant) {
  std::unique_ptr<LoopSurvey> survey = LoopSurvey::create(kernel);
  if (!survey)
    return failure();
  KernelOp copy = survey->getKernel();
  size_t count = copy.list<InstructionOp>().size();
  bool hasCommonLoop = llvm::any_of(copy.getOps<InameOp>(), [&](InameOp iname) {
    return survey->instructionsIn(iname).size() == count;
  });
  SmallVector<std::string> names;
  for (VariableOp variable : copy.getOps<VariableOp>()) {
    if (!variable.isTemporary() || !whyAxesAreFixed(variable).empty())
      continue;
    bool isShared = variable.getSpace()
                        ? variable.getSpace() == AddressSpace::Global ||
                              (variable.getSpace() == AddressSpace::Local &&
                               isCountConstant)
                        : variable.getRank() > 0 ||
                              (hasCommonLoop &&
                               survey->flow.privateLoops(variable).empty());
    if (isShared)
      names.push_back(variable.getName().str());
  }
  return names;
}

/// Puts all instructions within a new iname, which has `count` or else `number`
/// values.
static FailureOr<InameOp> addBatchLoop(KernelOp kernel, StringRef name,
                                       VariableOp count, int64_t number,
                                       ArrayRef<VariableOp> variables) {
  Location loc = kernel.getLoc();
  OpBuilder builder(kernel.getContext());
  builder.setInsertionPointAfter(kernel.list<VariableOp>().back());
  InameOp batch = InameOp::create(builder, loc, name);
  KernelSets sets(kernel);
  if (!sets.createDomain(builder, loc, batch.getResult(),
                         isl::le(sets.constant(0), sets.of(batch)) &
                             isl::lt(sets.of(batch), !count
                                                         ? sets.constant(number)
                                                         : sets.of(count))))
    return reportHardDomain(kernel, batch.getResult());
  for (InstructionOp instruction : kernel.getOps<InstructionOp>()) {
    SmallVector<Value> within = {batch};
    llvm::append_range(within, instruction.getWithin());
    instruction.getWithinMutable().assign(within);
  }
  for (VariableOp variable : variables) {
    Layout layout = variable.getLayout();
    layout.insertSlowestAxis(0, !count ? builder.getAffineConstantExpr(number)
                                       : layout.symbolFor(count));
    if (variable.isScalarArgument())
      variable.setRole(Role::Input);
    addAxis(variable, layout, 0, batch);
  }
  return batch;
}

FailureOr<InameOp> toBatched(Transaction &edit, StringRef countText,
                             ArrayRef<VariableOp> varying, StringRef wanted,
                             bool isSequential) {
  KernelOp kernel = edit.getKernel();
  if (isCalled(kernel))
    return edit.emitError() << "cannot batch '" << kernel.getSymName()
                            << "': its callers rely on its signature";
  int64_t number = 0;
  bool isConstant = llvm::to_integer(countText, number, 10);
  if (countText.empty() || number < 0)
    return edit.emitError()
           << "'nbatches' must be a name or a number that is not negative";
  FailureOr<SmallVector<std::string>> shared = SmallVector<std::string>();
  if (!isSequential && failed(shared = sharedTemporaries(kernel, isConstant)))
    return failure();
  KernelNames names(kernel);
  SetVector<VariableOp> variables(llvm::from_range, varying);
  for (StringRef name : *shared)
    variables.insert(names.findVariable(name));
  VariableOp count = names.findVariable(countText);
  for (VariableOp variable : variables) {
    if (failed(checkAxesCanChange(variable, "batch")))
      return failure();
    if (variable == count)
      return edit.emitError() << "cannot batch '" << count.getName()
                              << "': it counts the batches";
  }
  if (count ? !requireParameter(kernel, names, countText)
            : !isConstant && failed(names.claimName(countText)))
    return failure();
  std::string name = wanted.str();
  if (names.isTaken(name))
    name = names.freshName(name);
  else if (failed(names.claimName(name)))
    return failure();

  FailureOr<InameOp> batch;
  auto add = [&] {
    auto builder = OpBuilder::atBlockBegin(kernel.getBody());
    if (!count && !isConstant)
      count = VariableOp::create(builder, kernel.getLoc(), countText,
                                 Role::Scalar, builder.getI32Type());
    batch = addBatchLoop(kernel, name, count, number, variables.getArrayRef());
    if (succeeded(batch) && isSequential)
      batch->setTagAttr(Tag(TagKind::Ordered).get(edit.getContext()));
    return LogicalResult(batch);
  };
  if (failed(edit.rewrite("to-batched", add)))
    return failure();
  return batch;
}

const Transformation ToBatchedTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto varying = arguments.variables("batch-varying-args");
      return arguments
                 ? LogicalResult(toBatched(edit, arguments.text("nbatches"),
                                           varying,
                                           arguments.text("batch-iname-prefix"),
                                           arguments.truth("sequential")))
                 : failure();
    },
    [](Arguments &arguments) {
      return !arguments.getKernel().getFunction() &&
             arguments.hasVariables("batch-varying-args");
    }};

} // namespace mlir::loopy
