// Writes a function in `scf` form as sequential C.

#include "CEmitter.h"
#include "Faults.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy::source {

LogicalResult CEmitter::emitPrologue() {
  SmallVector<std::string> parameters;
  for (BlockArgument argument : function.getArguments())
    parameters.push_back(declareParameter(
        argument, llvm::any_of(argument.getUsers(), writesArray)));
  code.add("int " + function.getName() + "(" +
           (parameters.empty() ? "void" : llvm::join(parameters, ", ")) +
           ") {");
  if (function.walk([](memref::AllocOp) { return WalkResult::interrupt(); })
          .wasInterrupted()) {
    status = names.invent("out_of_memory");
    code.add("int " + status + " = 0;");
  }
  restoreDenormalMode = enterDenormalMode();
  return success();
}

void CEmitter::emitEpilogue() {
  if (!restoreDenormalMode.empty())
    code.add(restoreDenormalMode);
  std::string result = status.empty() ? "0" : status;
  if (Value record = findFaultRecord(function))
    result = (status.empty() ? "" : status + " ? 1 : ") + arrays[record].name;
  code.add("return " + result + ";");
}

std::string CEmitter::setDenormalMode(const Expr &mode) {
  return language.callHelper("flush_denormals", nullptr, mode).text + ";";
}

std::string CEmitter::enterDenormalMode() {
  if (!language.flushesDenormals())
    return "";
  Expr saved = makeAtom(names.invent("old_mode"));
  code.add("const uint64_t " + saved.text + " = " +
           setDenormalMode(makeAtom("UINT64_MAX")));
  return setDenormalMode(saved);
}

void CEmitter::emitAllocation(memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  std::string name = claimName(alloc, "tmp");
  Expr length = type.hasStaticShape()
                    ? language.getLiteral(
                          Builder(alloc).getIndexAttr(type.getNumElements()))
                    : takeAtom(alloc.getDynamicSizes()[0], name + "_length");
  StringRef element = language.getStorageType(type.getElementType());
  Expr memory = language.callHelper(
      "allocate", nullptr, {length, makeAtom("sizeof(" + element + ")")});
  code.add(element + " *restrict " + name + " = " + memory.text + ";");
  arrays[alloc] = {name};
  lengths[alloc] = length;
}

void CEmitter::checkAllocations(Block *block) {
  auto entry = allocations.find(block);
  if (entry == allocations.end() || entry->second.unchecked.empty())
    return;
  SmallVector<Value> checked = std::exchange(entry->second.unchecked, {});
  entry->second.checks.push_back(checked);
  auto pointers =
      llvm::map_range(checked, [&](Value array) { return arrays[array].name; });
  code.add("if (" + llvm::join(pointers, " && ") + ") {");
  acquire(checked);
}

void CEmitter::finishBlock(Block &block) {
  Allocations inBlock = allocations.lookup(&block);
  DenseSet<Value> owned(inBlock.owned.begin(), inBlock.owned.end());
  auto freeAll = [&](ArrayRef<Value> heapArrays) {
    for (Value array : heapArrays)
      if (owned.contains(array))
        emitFree(array);
  };
  freeAll(inBlock.unchecked);
  for (ArrayRef<Value> checked : llvm::reverse(inBlock.checks)) {
    release(checked);
    code.add("} else {");
    if (language.is(SourceLanguage::OpenMP) &&
        block.front().getParentOfType<scf::ParallelOp>())
      code.add("#pragma omp atomic write");
    code.add(status + " = 1;");
    code.add("}");
    freeAll(checked);
  }
}

LogicalResult CEmitter::emitOperation(Operation *op) {
  if (auto alloc = dyn_cast<memref::AllocOp>(op)) {
    if (!arrays.contains(alloc)) {
      emitAllocation(alloc);
      allocations[op->getBlock()].owned.push_back(alloc);
    }
    allocations[op->getBlock()].unchecked.push_back(alloc);
    return success();
  }
  if (isa<memref::DeallocOp>(op))
    return success();
  if (op->getNumRegions() != 0 ||
      (!isMemoryEffectFree(op) && !isa<memref::AllocaOp>(op)))
    checkAllocations(op->getBlock());
  return emitStatement(op);
}

LogicalResult CEmitter::emitStatement(Operation *op) {
  if (auto launch = dyn_cast<scf::ParallelOp>(op))
    return emitParallel(launch);
  return FunctionEmitter::emitOperation(op);
}

LogicalResult CEmitter::emitParallel(scf::ParallelOp launch) {
  if (launch.getNumResults() != 0)
    return emitError(launch.getLoc(),
                     "cannot emit source for 'scf.parallel' with results");
  flushReads();
  if (language.is(SourceLanguage::C) ||
      launch->getParentOfType<scf::ParallelOp>()) {
    SmallVector<Bounds> bounds;
    for (auto [lower, upper, step] : llvm::zip_equal(
             launch.getLowerBound(), launch.getUpperBound(), launch.getStep()))
      bounds.push_back({take(lower), take(upper), take(step)});
    return emitLoops(launch, bounds);
  }

  // Threads and devices are not started for an empty range.
  SmallVector<Bounds> bounds;
  SmallVector<std::string> conditions;
  for (auto [lower, upper, step] : llvm::zip_equal(
           launch.getLowerBound(), launch.getUpperBound(), launch.getStep())) {
    Bounds axis = {takeAtom(lower, "first"), takeAtom(upper, "groups"),
                   takeAtom(step, "step")};
    if (!axis.lower.integer || !axis.upper.integer ||
        *axis.lower.integer >= *axis.upper.integer)
      conditions.push_back(makeBinary(axis.upper, ">", axis.lower).text);
    bounds.push_back(std::move(axis));
  }
  if (conditions.empty())
    return emitLaunch(launch, bounds);
  code.add("if (" + llvm::join(conditions, " && ") + ") {");
  if (failed(emitLaunch(launch, bounds)))
    return failure();
  code.add("}");
  return success();
}

LogicalResult CEmitter::emitLoops(scf::ParallelOp launch,
                                  ArrayRef<Bounds> bounds) {
  for (auto [variable, axis] :
       llvm::zip_equal(launch.getInductionVars(), bounds))
    code.add(openLoop(variable,
                      language.toSigned(axis.lower, variable.getType()),
                      language.toSigned(axis.upper, variable.getType()),
                      language.toSigned(axis.step, variable.getType())));
  if (failed(emitBlock(*launch.getBody())))
    return failure();
  for (size_t i = 0; i < bounds.size(); ++i) {
    names.closeScope();
    code.add("}");
  }
  return success();
}

std::string CEmitter::getLoopClauses(Operation *loop, size_t depth) {
  std::string clauses =
      depth > 1 ? " collapse(" + std::to_string(depth) + ")" : "";
  if (accumulators.empty())
    return clauses;
  for (auto [array, isWritten] : getAccessedArrays(loop)) {
    // The lanes of an inner loop reach different elements of an array.
    StringRef symbol = accumulators.lookup(array);
    if (!symbol.empty() &&
        (isa<scf::ParallelOp>(loop) || arrays[array].isScalar))
      clauses += " reduction(" + symbol.str() + ":" + arrays[array].name + ")";
  }
  return clauses;
}

} // namespace mlir::loopy::source
