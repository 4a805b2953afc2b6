// What handles point at, and how they outlast a transformation.

#include "Handles.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "mlir/Dialect/Transform/IR/TransformTypes.h"

namespace mlir::loopy {

StringAttr nameOfPart(Operation *op) {
  return TypeSwitch<Operation *, StringAttr>(op)
      .Case([](KernelOp kernel) { return kernel.getSymNameAttr(); })
      .Case<InameOp, InstructionOp, VariableOp, RuleOp>(
          [](auto part) { return part.getNameAttr(); })
      .Default(StringAttr());
}

StringRef kindOfHandle(Type type) {
  auto handle = dyn_cast<transform::OperationType>(type);
  StringRef kind = handle ? handle.getOperationName() : "";
  if (kind.consume_front("loopy.") &&
      llvm::is_contained({"kernel", "iname", "instruction", "variable", "rule"},
                         kind))
    return kind;
  return "";
}

LogicalResult verifyResultKinds(Operation *op) {
  for (Type type : op->getResultTypes())
    if (kindOfHandle(type).empty()) {
      InFlightDiagnostic error = op->emitError();
      error << "the result type " << type << " does not say what it holds";
      error.attachNote() << "use !transform.op<\"loopy.iname\">, or the same "
                            "with kernel, instruction, variable or rule";
      return error;
    }
  return success();
}

SmallVector<KernelOp> kernelsOf(Operation *root) {
  if (auto module = dyn_cast<ModuleOp>(root))
    return llvm::to_vector(module.getOps<KernelOp>());
  return {cast<KernelOp>(root)};
}

LogicalResult checkTargets(ArrayRef<Operation *> targets, Location loc) {
  if (targets.empty())
    return emitError(loc) << "the target handle is empty";
  for (Operation *target : targets) {
    if (!isa<KernelOp, ModuleOp>(target))
      return emitError(target->getLoc())
             << "the target must be a kernel or a module, not '"
             << target->getName() << "'";
    if (kernelsOf(target).empty())
      return emitError(target->getLoc()) << "the target module has no kernels";
  }
  return success();
}

/// `error` at `loc`. It keeps no reference to the strings of `error`.
static Diagnostic relocate(Diagnostic &error, Location loc) {
  Diagnostic moved(loc, DiagnosticSeverity::Error);
  moved << error.str();
  if (error.getLocation() != loc)
    moved.attachNote(error.getLocation()) << "when applied here";
  for (Diagnostic &note : error.getNotes())
    moved.attachNote(note.getLocation()) << note.str();
  return moved;
}

DiagnosedSilenceableFailure
runSilenceably(Location loc, function_ref<LogicalResult()> action) {
  SmallVector<Diagnostic> errors;
  ThreadDiagnosticHandler collect(loc.getContext(), [&](Diagnostic &report) {
    if (report.getSeverity() != DiagnosticSeverity::Error)
      return failure();
    errors.push_back(relocate(report, loc));
    return success();
  });
  if (succeeded(action()) && errors.empty())
    return DiagnosedSilenceableFailure::success();
  if (errors.empty())
    return DiagnosedSilenceableFailure::definiteFailure();
  return DiagnosedSilenceableFailure::silenceableFailure(std::move(errors));
}

void HandleKeeper::forEachPart(
    function_ref<void(const Key &, Operation *)> visit) {
  for (KernelOp kernel : module.getOps<KernelOp>()) {
    StringAttr owner = kernel.getSymNameAttr();
    visit({owner, kernel->getName(), owner, 0}, kernel);
    DenseMap<StringAttr, unsigned> versions;
    for (Operation &op : kernel.getOps())
      if (StringAttr name = nameOfPart(&op))
        visit(
            {owner, op.getName(), name, isa<RuleOp>(op) ? versions[name]++ : 0},
            &op);
  }
}

HandleKeeper::HandleKeeper(transform::TransformState &state, ModuleOp module)
    : Extension(state), module(module) {
  forEachPart([&](const Key &key, Operation *op) {
    known.insert(key);
    SmallVector<Value> handles;
    if (succeeded(state.getHandlesForPayloadOp(op, handles,
                                               /*includeOutOfScope=*/true)))
      (void)replacePayloadOp(op,
                             *(standIns[key] = ModuleOp::create(op->getLoc())));
  });
  // What has no name cannot be found again.
  for (KernelOp kernel : module.getOps<KernelOp>())
    kernel->walk([&](Operation *op) {
      for (Value result : op->getResults())
        (void)replacePayloadValue(result, nullptr);
      (void)replacePayloadOp(op, nullptr);
    });
}

HandleKeeper::~HandleKeeper() {
  forEachPart([&](const Key &key, Operation *op) {
    if (auto entry = standIns.find(key); entry != standIns.end()) {
      (void)replacePayloadOp(*entry->second, op);
      standIns.erase(entry);
    }
  });
  for (auto &[key, standIn] : standIns)
    (void)replacePayloadOp(*standIn, nullptr);
}

SmallVector<Operation *> HandleKeeper::findCreated() {
  SmallVector<Operation *> created;
  forEachPart([&](const Key &key, Operation *op) {
    if (!known.contains(key))
      created.push_back(op);
  });
  return created;
}

} // namespace mlir::loopy
