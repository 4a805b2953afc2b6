// The declarations and instructions of a converted kernel, and its completion.

#include "Converter.h"
#include "LoopyDialect/Analysis/Checks.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::loopy {

static KernelOp createKernel(Location loc) {
  OpBuilder builder(loc.getContext());
  return KernelOp::create(builder, loc, "kernel");
}

Converter::Converter(ArrayRef<Operation *> ops, func::FuncOp function)
    : ops(ops), function(function),
      kernel(createKernel(function ? function.getLoc() : ops[0]->getLoc())),
      sizes(*kernel), block(function ? &function.front() : ops[0]->getBlock()) {
  for (Operation *op : ops)
    number(op);
}

LogicalResult Converter::refuse(Location loc, const Twine &why) {
  if (!refusal)
    refusal = {loc, why.str(), current};
  return failure();
}

static bool isValueType(Type type) {
  return !dtypeName(type).empty() && signless(type) == type;
}

LogicalResult Converter::checkType(Location loc, Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  auto tensor = dyn_cast<RankedTensorType>(type);
  if ((memref && memref.isStrided()) || (tensor && !tensor.getEncoding())
          ? isValueType(getElementTypeOrSelf(type))
          : isValueType(type))
    return success();
  return refuse(loc, llvm::formatv("kernels have no '{0}'", type));
}

Value castIndex(Emitter &b, Value value, Type type) {
  return value.getType() == type ? value
                                 : arith::IndexCastOp::create(b, type, value);
}

std::string Converter::nextName(StringRef prefix) {
  std::string name;
  do
    name = (prefix + Twine(counts[prefix]++)).str();
  while (!names.insert(name).second);
  return name;
}

VariableOp Converter::addScalar(const Twine &name, Role role, Type type) {
  OpBuilder builder = atEnd();
  names.insert(name.str());
  return VariableOp::create(
      builder, current ? current->getLoc() : getKernel().getLoc(), name.str(),
      role, type.isIndex() ? builder.getI64Type() : type);
}

Value Converter::addIname(Location loc) {
  OpBuilder builder = atEnd();
  return InameOp::create(builder, loc, nextName("i"));
}

Indices Converter::addLoops(Location loc, ArrayRef<AffineExpr> lengths,
                            SmallVectorImpl<Value> &inames, bool dropsUnits) {
  KernelSets sets(*kernel);
  Indices indices;
  // A loop that may be empty has its own domain, lest it empty the others.
  SmallVector<std::pair<SmallVector<Value>, isl::Set>> domains = {
      {{}, sets.universe()}};
  for (AffineExpr length : lengths) {
    if (dropsUnits && sizes.toConstant(length) == 1) {
      nextName("i");
      indices.push_back(sizes.constant(0));
      continue;
    }
    Value iname = inames.emplace_back(addIname(loc));
    indices.push_back(sizes.of(iname));
    auto &[own, set] =
        sizes.toConstant(length) > 0
            ? domains[0]
            : domains.emplace_back(SmallVector<Value>(), sets.universe());
    own.push_back(iname);
    set = set & isl::le(sets.constant(0), sets.of(iname)) &
          isl::lt(sets.of(iname), sizes.toIsl(sets, makePlain(length)));
  }
  OpBuilder builder = atEnd();
  for (const auto &[own, set] : domains)
    if (!own.empty() &&
        !sets.createDomain(builder, loc, own, isl::coalesce(set)))
      std::ignore = refuse(
          loc, "a loop's length is not affine in the sizes of the arguments");
  return indices;
}

void Converter::place(InstructionOp instruction) {
  for (auto &condition : llvm::reverse(conditions))
    addPredicate(instruction, [&](OpBuilder &inner) {
      Emitter b(instruction.getLoc(), inner);
      return condition(b);
    });
  if (fence)
    instruction.addDependency(fence);
  unfenced.push_back(instruction);
}

Emitter Converter::addInstruction(Location loc, ValueRange inames) {
  addFence();
  OpBuilder builder = atEnd();
  SmallVector<Value> loops = within;
  llvm::append_range(loops, inames);
  auto instruction = InstructionOp::create(builder, loc, nextName("s"), loops);
  place(instruction);
  written.push_back(instruction);
  return Emitter::atBlockEnd(loc, instruction.getBody());
}

void Converter::forEachPoint(Location loc, ArrayRef<AffineExpr> shape,
                             Point body) {
  SmallVector<Value> inames;
  Indices indices =
      addLoops(loc, shape, inames, ops.size() > 1 || !results.empty());
  Emitter b = addInstruction(loc, inames);
  body(b, indices);
}

void Converter::require(Location loc,
                        function_ref<isl::Set(KernelSets &)> holds,
                        bool isNeeded) {
  if (!conditions.empty() && !isNeeded)
    return;
  KernelSets sets(*kernel);
  isl::Set broken = (sets.instances(within) & sets.assumptions()) - holds(sets);
  if (isl::isEmpty(broken) == isl::Answer::Yes)
    return;
  SmallVector<isl::Id> inames;
  bool isOfData = !broken;
  for (const isl::Id &id :
       broken ? isl::usedParameters(broken) : SmallVector<isl::Id>()) {
    if (VariableOp variable = asVariable(KernelSets::valueOf(id)))
      isOfData |= variable.isTemporary();
    else
      inames.push_back(id);
  }
  if (isOfData) {
    if (isNeeded)
      std::ignore =
          refuse(loc, "a condition on sizes cannot be checked at the call");
    return;
  }
  isl::Set facts = sets.assumptions() - isl::projectOut(broken, inames);
  OpBuilder builder = atEnd();
  if (isl::isEmpty(facts) != isl::Answer::No ||
      !sets.createAssumption(
          builder, loc, isl::gist(isl::coalesce(facts), sets.assumptions())))
    std::ignore = refuse(loc, "its sizes never fit together");
}

void Converter::equate(Location loc, AffineExpr a, AffineExpr b) {
  if (sizes.areEqual(a, b))
    return;
  // The later argument gives way.
  VariableOp first = sizes.toVariable(a), second = sizes.toVariable(b);
  if (first && second && first->isBeforeInBlock(second))
    std::swap(a, b);
  for (auto [own, other] : {std::pair(a, b), std::pair(b, a)}) {
    VariableOp variable = sizes.toVariable(own);
    if (!within.empty() || !conditions.empty() || !variable ||
        !sizeArguments.contains(variable) || !sizes.isPlain(other) ||
        sizes.resolve(other).isFunctionOfSymbol(
            cast<AffineSymbolExpr>(sizes.resolve(own)).getPosition()))
      continue;
    if (failed(sizes.replace(variable, other)))
      std::ignore = refuse(loc, "its sizes never fit together");
    return;
  }
  require(loc, [&](KernelSets &sets) {
    return isl::eq(sizes.toIsl(sets, a), sizes.toIsl(sets, b));
  });
}

void Converter::convertOp(Operation *op) {
  for (TypeRange types :
       {TypeRange(op->getOperandTypes()), TypeRange(op->getResultTypes())})
    for (Type type : types)
      if (failed(checkType(op->getLoc(), type)))
        return;
  if (auto invoke = dyn_cast<InvokeOp>(op); invoke && function)
    return convertInvocation(invoke);
  if (convertLinalg(op) || convertView(op) || convertSource(op) ||
      convertTransfer(op) || convertControlFlow(op) || convertStore(op))
    return;
  // What this says of sizes holds from here on, wherever it is first used.
  if (function && isa<arith::MaxUIOp>(op) &&
      op->getResult(0).getType().isIndex())
    indexOf(op->getResult(0));
  if (succeeded(checkExpression(op)) && needsTemporary.contains(op)) {
    // A loop's second copy must not find the temporary of the first.
    for (Value result : op->getResults())
      scalars.erase(result);
    assign(op->getLoc(), op->getResults(), op->getResults());
  }
}

LogicalResult Converter::convert() {
  chooseTemporaries();
  // The host's scratch memory is there before any loop that uses it.
  for (Operation *op : numbered)
    for (Value operand : op->getOperands())
      if (Value memory = underlying(operand);
          isAllocation(memory.getDefiningOp()) && isFromHost(memory) &&
          isLocal(memory))
        arrayOf(memory);
  for (Operation *op : ops)
    if (!refusal)
      convertOp(current = op);
  current = nullptr;
  return failure(refusal.has_value());
}

void skipChecks(KernelOp kernel, ArrayAttr checks) {
  SetVector<Attribute> all(llvm::from_range, checks);
  if (ArrayAttr own = kernel.getUncheckedAttr())
    all.insert_range(own);
  kernel.setUncheckedAttr(
      ArrayAttr::get(kernel.getContext(), all.getArrayRef()));
}

/// Puts the kernel's ops in the order in which people write them.
static void sortDeclarations(Block &body,
                             function_ref<int(VariableOp)> placeOf) {
  auto rank = [&](Operation *op) {
    return isa<VariableOp>(op)      ? placeOf(cast<VariableOp>(op))
           : isa<InstructionOp>(op) ? INT_MAX
                                    : INT_MAX - 1;
  };
  auto ops = llvm::to_vector(llvm::make_pointer_range(body));
  llvm::stable_sort(
      ops, [&](Operation *a, Operation *b) { return rank(a) < rank(b); });
  for (Operation *op : ops)
    op->moveBefore(&body, body.end());
}

/// Ordinary code leaves it to its callers to stay within bounds. So an access
/// that is outside only for some arguments is checked when it runs.
static void deferOverruns(KernelOp kernel) {
  ThreadDiagnosticHandler quiet(kernel.getContext(), [](Diagnostic &) {});
  if (kernel.skipsCheck("overruns") || failed(verify(kernel)))
    return;
  Execution execution(kernel);
  if (failed(KernelChecker(execution).checkBounds()))
    skipChecks(kernel,
               Builder(kernel.getContext()).getStrArrayAttr({"overruns"}));
}

LogicalResult Converter::finish() {
  for (TensorBuffer &buffer : buffers)
    if (!buffer.variable.isTemporary())
      storeFilling(buffer);
  if (refusal)
    return failure();
  eraseUnusedExpressions(*kernel);
  addDependenciesAsWritten(*kernel, written);
  for (auto [value, array] : hostArrays) {
    auto isRead = llvm::IsaPred<LoadOp, SubarrayOp>;
    if (array.getRole() != Role::InOut)
      continue;
    if (llvm::none_of(array->getUsers(), llvm::IsaPred<StoreOp, SubarrayOp>))
      array.setRole(Role::Input);
    else if (llvm::none_of(array->getUsers(), isRead))
      array.setRole(Role::Output);
  }
  checkOverlap();
  if (hasBarriers)
    for (InstructionOp instruction : written)
      instruction.walk([](StoreOp store) {
        if (store.getVariableOp().isTemporary())
          store.getVariableOp().setSpace(AddressSpace::Global);
      });
  // Arrays go first, since they use sizes.
  for (bool isSize : {false, true})
    for (VariableOp variable : getKernel().list<VariableOp>())
      if (variable->use_empty() && variable.isScalarArgument() == isSize &&
          !results.contains(variable) &&
          (!function || !hostValues.contains(variable) ||
           sizeArguments.contains(variable))) {
        variable->remove();
        variable->dropAllReferences();
        unused.emplace_back(variable);
      }
  sortDeclarations(*getKernel().getBody(), [&](VariableOp variable) {
    if (function && sizeArguments.contains(variable))
      return INT_MAX - 3;
    if (!variable.isArgument())
      return INT_MAX - 2;
    auto *result = results.find(variable);
    return result == results.end() ? 0 : 1 + int(result - results.begin());
  });
  if (!refusal && !written.empty())
    deferOverruns(*kernel);
  return failure(refusal.has_value());
}

LogicalResult Converter::check() {
  ThreadDiagnosticHandler keep(
      getKernel().getContext(), [&](Diagnostic &error) {
        if (error.getSeverity() == DiagnosticSeverity::Error)
          std::ignore = refuse(error.getLocation(), error.str());
      });
  OwningOpRef<ModuleOp> trial = ModuleOp::create(getKernel().getLoc());
  trial->push_back(getKernel().clone());
  if (function)
    for (auto callee : function->getParentOfType<ModuleOp>().getOps<KernelOp>())
      if (callee.getFunction())
        trial->push_back(callee.clone());
  return success(succeeded(verify(*trial)) && succeeded(lowerToSCF(*trial)));
}

} // namespace mlir::loopy
