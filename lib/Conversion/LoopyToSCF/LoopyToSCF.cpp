// The CPU back end. Groups are the iterations of an `scf.parallel`, and local
// axes are loops around each stretch of code between two barriers.

#include "../../CodeGen/Emitter.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Conversion/WorkItemMarks.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy {

/// What the temporaries of one function may take of a thread's stack, and the
/// size up to which one goes there even so.
static constexpr int64_t stackBytes = 256 * 1024, smallBytes = 256;

/// Whether each use of the storage in `items` finds a value stored there too.
static bool isRenewedIn(const Storage &storage, const Step &items) {
  VariableOp variable = storage.variables[0];
  if (storage.variables.size() > 1 || variable.getRank())
    return false;
  InstructionOp writer;
  bool isRenewed = true;
  items.walk([&](const Step &step) {
    InstructionOp instruction = step.instruction;
    if (!instruction || !isRenewed)
      return;
    if (readVariables(instruction).contains(variable))
      isRenewed = writer && llvm::all_of(writer.getWithin(), [&](Value iname) {
                    return instruction.isWithin(iname);
                  });
    else if (!writer && !instruction.getCondition() &&
             writtenVariables(instruction).contains(variable))
      writer = instruction;
  });
  return isRenewed;
}

/// A group reduces in no particular order, so LLVM may vectorize its loop.
static void allowAnyOrder(Value combined) {
  Operation *op = combined.getDefiningOp();
  if (isa_and_present<arith::AddFOp, arith::MulFOp>(op))
    op->setAttr(cast<arith::ArithFastMathInterface>(op).getFastMathAttrName(),
                arith::FastMathFlagsAttr::get(op->getContext(),
                                              arith::FastMathFlags::reassoc));
}

namespace {

class CpuEmitter : public EntryEmitter {
public:
  using EntryEmitter::EntryEmitter;

  Buffer bufferOf(const Storage &storage) override;
  bool needsAtomics(const Storage &storage) override;
  Value allocate(const Storage &storage, Value size) override;
  void deallocate(Value memref) override {
    memref::DeallocOp::create(math.builder, memref.getLoc(), memref);
  }

  /// Takes the mark off local loops whose work-items take turns with a buffer.
  void unmarkDependentLoops(func::FuncOp function);

private:
  using Axes = ArrayRef<const Grid::Axis *>;

  void emitTargetStep(const Step &step) override;
  void emitLaunch(const Step &step, ArrayRef<Value> extents);
  void emitGroup(const Step &step, Block *stack);
  void emitCollective(CollectiveOpInterface reduce);
  /// Loops over `axes`, the first innermost.
  void forEachItem(Axes axes, function_ref<void()> body);
  void findLongLived(ArrayRef<Step> steps, bool isInLoop,
                     DenseSet<const Storage *> &seen);
  /// How many copies of a long-lived storage are interleaved: those of one row
  /// of work-items along the first local axis, and padding.
  Value rowLengthOf(const Storage &storage);

  SmallVector<const Grid::Axis *> localAxes;
  DenseMap<const Grid::Axis *, Value> localExtents;
  Value rowCount;
  bool isParallel = false;
  /// Private storages that outlive a barrier, and so have a copy for each item.
  DenseSet<const Storage *> longLived;
  DenseMap<const Storage *, Value> groupBuffers;
  /// Where the current group's buffers go, and those to free after it.
  OpBuilder::InsertPoint groupStart;
  Block *stackBlock = nullptr;
  SmallVector<Value> heapBuffers;
  int64_t stackUsed = 0;
  DenseSet<Value> takenInTurns;
};

} // namespace

Value CpuEmitter::allocate(const Storage &storage, Value size) {
  return memref::AllocOp::create(
      math.builder, storage.getLoc(),
      MemRefType::get(ShapedType::kDynamic, storage.element), size,
      math.builder.getI64IntegerAttr(64));
}

Value CpuEmitter::rowLengthOf(const Storage &storage) {
  constexpr int64_t line = 64;
  Value extent = localExtents[localAxes[0]];
  int64_t bytes = dtypeSize(storage.element);
  std::optional<int64_t> items = getConstantIntValue(extent);
  // The elements of an array would otherwise share a few sets of the cache.
  if (items && *items * bytes % (4 * line) == 0 && storage.constantSize != 1)
    return math.index(*items + llvm::divideCeilSigned(line, bytes));
  return extent;
}

Buffer CpuEmitter::bufferOf(const Storage &storage) {
  if (VariableOp(storage.variables[0]).getRole() == Role::Table)
    return {tableOf(storage)};
  if (storage.space == AddressSpace::Global)
    return {globalMemref(storage)};

  bool isCopied = longLived.contains(&storage);
  Value &memref = groupBuffers[&storage];
  if (!memref) {
    OpBuilder::InsertionGuard guard(math.builder);
    // The size does not depend on the group, so a thread can keep the buffer.
    math.builder.setInsertionPoint(isParallel ? stackBlock->getParentOp()
                                              : &*groupStart.getPoint());
    Value copies =
        isCopied ? math.mul(rowLengthOf(storage), rowCount) : math.index(1);
    std::optional<int64_t> bytes =
        storage.constantBytes(getConstantIntValue(copies));
    if (bytes && (*bytes <= smallBytes || *bytes <= stackBytes - stackUsed)) {
      stackUsed += *bytes;
      math.builder.setInsertionPointToStart(stackBlock);
      memref = memref::AllocaOp::create(
          math.builder, storage.getLoc(),
          MemRefType::get(*storage.constantSize * *getConstantIntValue(copies),
                          storage.element),
          *bytes >= 64 ? math.builder.getI64IntegerAttr(64) : IntegerAttr());
    } else {
      Value size = math.mul(statements.sizeOf(storage), copies);
      math.builder.restoreInsertionPoint(groupStart);
      heapBuffers.push_back(memref = allocate(storage, size));
    }
    if (storage.space == AddressSpace::Private && !isCopied) {
      if (Operation *onStack = memref.getDefiningOp<memref::AllocaOp>())
        onStack->setDiscardableAttr(perWorkItemAttrName,
                                    math.builder.getUnitAttr());
      else
        takenInTurns.insert(memref);
    }
  }
  if (!isCopied)
    return {memref};
  Value row = math.index(0), length = rowLengthOf(storage);
  for (const Grid::Axis *axis : llvm::reverse(llvm::drop_begin(localAxes)))
    row = math.add(math.mul(row, localExtents[axis]), axisIndices[axis->tag]);
  Value start = math.mul(row, math.mul(statements.sizeOf(storage), length));
  return {memref, length, math.add(start, axisIndices[localAxes[0]->tag])};
}

bool CpuEmitter::needsAtomics(const Storage &storage) {
  if (isParallel && storage.space == AddressSpace::Global)
    return true;
  takenInTurns.insert(bufferOf(storage).memref);
  return false;
}

void CpuEmitter::unmarkDependentLoops(func::FuncOp function) {
  function.walk([&](Operation *op) {
    if (isa<memref::StoreOp, vector::StoreOp>(op) &&
        takenInTurns.contains(op->getOperand(1)))
      while ((op = op->getParentOfType<scf::ForOp>()))
        op->removeDiscardableAttr(localAxisAttrName);
  });
}

void CpuEmitter::forEachItem(Axes axes, function_ref<void()> body) {
  if (axes.empty())
    return body();
  const Grid::Axis &axis = *axes.back();
  scf::ForOp loop = buildLoop(namedLoc(axis.inames[0]), math.index(0),
                              localExtents[&axis], 1, [&](Value index) {
                                bindAxis(axis, index);
                                forEachItem(axes.drop_back(), body);
                              });
  loop->setDiscardableAttr(localAxisAttrName, math.builder.getUnitAttr());
  // Between stretches, loop bounds are read from the first work-item's copy.
  bindAxis(axis, math.index(0));
}

void CpuEmitter::emitCollective(CollectiveOpInterface reduce) {
  SmallVector<const Grid::Axis *> reduced, kept;
  for (const Grid::Axis *axis : localAxes)
    (llvm::is_contained(reduce.getLocalAxes(), axis->tag.getNumber()) ? reduced
                                                                      : kept)
        .push_back(axis);
  auto flatten = [](ArrayRef<Number> numbers) {
    SmallVector<Value> parts;
    for (Number number : numbers)
      llvm::append_range(
          parts,
          ArrayRef({number.re, number.im}).take_front(number.im ? 2 : 1));
    return parts;
  };
  auto refill = [](SmallVector<Number> numbers, ValueRange parts) {
    auto next = parts.begin();
    for (Number &number : numbers)
      number = {*next++, number.im ? *next++ : Value()};
    return numbers;
  };

  Value count = math.index(1);
  for (const Grid::Axis *axis : reduced)
    count = math.mul(count, localExtents[axis]);
  // Combines `start` with the work-items from `first` on, in their order.
  using Numbers = SmallVector<Number>;
  auto fold =
      [&](const Numbers &start, int64_t first,
          function_ref<void(const Numbers &old, const Numbers &next)> visit) {
        auto loop =
            scf::ForOp::create(math.builder, reduce.getLoc(), math.index(first),
                               count, math.index(1), flatten(start));
        statements.inBlock(loop.getBody(), [&] {
          Value rest = loop.getInductionVar();
          for (const Grid::Axis *axis : reduced) {
            if (axis == reduced.back()) {
              bindAxis(*axis, rest);
              break;
            }
            bindAxis(*axis,
                     math.make<arith::RemUIOp>(rest, localExtents[axis]));
            rest = math.make<arith::DivUIOp>(rest, localExtents[axis]);
          }
          Numbers old = refill(start, loop.getRegionIterArgs());
          Numbers next =
              statements.combine(reduce, old, statements.operandsOf(reduce));
          visit(old, next);
          scf::YieldOp::create(math.builder, reduce.getLoc(), flatten(next));
        });
        for (const Grid::Axis *axis : reduced)
          bindAxis(*axis, math.index(0));
        return refill(start, loop.getResults());
      };
  forEachItem(kept, [&] {
    Numbers total = fold(statements.operandsOf(reduce), 1,
                         [&](const Numbers &, const Numbers &next) {
                           if (reduce.commutes())
                             llvm::for_each(flatten(next), allowAnyOrder);
                         });
    if (!reduce.givesPrefixes())
      return forEachItem(reduced, [&] { statements.finish(reduce, total); });
    fold(statements.neutralOf(reduce), 0,
         [&](const Numbers &old, const Numbers &) {
           statements.finish(
               reduce, llvm::to_vector(llvm::concat<const Number>(total, old)));
         });
  });
}

void CpuEmitter::findLongLived(ArrayRef<Step> steps, bool isInLoop,
                               DenseSet<const Storage *> &seen) {
  for (const Step &step : steps) {
    bool isReduction = step.kind == Step::Kind::Collective;
    if (step.kind != Step::Kind::Items && !isReduction) {
      // No value passes from one branch of a guard to the other.
      DenseSet<const Storage *> seenOtherwise;
      if (!step.otherwise.empty())
        findLongLived(step.otherwise, isInLoop, seenOtherwise = seen);
      findLongLived(step.body, isInLoop || step.kind != Step::Kind::Guard,
                    seen);
      findLongLived(step.afterBlock, /*isInLoop=*/true, seen);
      seen.insert_range(seenOtherwise);
      continue;
    }
    for (const Storage *storage : storagesUnder(step, storages))
      if (storage->space == AddressSpace::Private &&
          (!seen.insert(storage).second || isReduction ||
           storage->boundsLoop() || (isInLoop && !isRenewedIn(*storage, step))))
        longLived.insert(storage);
  }
}

void CpuEmitter::emitGroup(const Step &step, Block *stack) {
  stackBlock = stack;
  Operation *marker = arith::ConstantIndexOp::create(math.builder, step.loc, 0);
  groupStart = {marker->getBlock(), marker->getIterator()};
  for (const Grid::Axis *axis : localAxes)
    bindAxis(*axis, math.index(0));
  emitSteps(step.body);
  for (Value memref : heapBuffers)
    deallocate(memref);
  heapBuffers.clear();
  groupBuffers.clear();
}

void CpuEmitter::emitLaunch(const Step &step, ArrayRef<Value> extents) {
  SmallVector<const Grid::Axis *> groupAxes;
  SmallVector<Value> groupCounts;
  localAxes.clear();
  rowCount = math.index(1);
  for (auto [axis, extent] : llvm::zip(launch->grid.getAxes(), extents)) {
    if (axis.isLocal()) {
      if (!localAxes.empty())
        rowCount = math.mul(rowCount, extent);
      localAxes.push_back(&axis);
      localExtents[&axis] = extent;
    } else {
      groupAxes.insert(groupAxes.begin(), &axis);
      groupCounts.insert(groupCounts.begin(), extent);
    }
  }
  longLived.clear();
  bool isOneStretch =
      step.body.size() == 1 && step.body[0].kind == Step::Kind::Items;
  if (DenseSet<const Storage *> seen; !localAxes.empty() && !isOneStretch)
    findLongLived(step.body, /*isInLoop=*/false, seen);

  isParallel = !groupAxes.empty();
  Block *block = math.builder.getInsertionBlock();
  if (!isParallel) {
    while (!isa<func::FuncOp>(block->getParentOp()))
      block = block->getParentOp()->getBlock();
    return statements.inBlock(math.builder.getInsertionBlock(),
                              [&] { emitGroup(step, block); });
  }
  size_t rank = groupAxes.size();
  auto groups = scf::ParallelOp::create(
      math.builder, step.loc, SmallVector<Value>(rank, math.index(0)),
      groupCounts, SmallVector<Value>(rank, math.index(1)));
  llvm::SaveAndRestore ownStack(stackUsed);
  statements.inBlock(groups.getBody(), [&] {
    for (auto [axis, index] :
         llvm::zip(groupAxes, groups.getBody()->getArguments())) {
      index.setLoc(namedLoc(axis->inames[0]));
      bindAxis(*axis, index);
    }
    emitGroup(step, groups.getBody());
  });
}

void CpuEmitter::emitTargetStep(const Step &step) {
  if (step.kind == Step::Kind::Launch)
    withExtents(step,
                [&](ArrayRef<Value> extents) { emitLaunch(step, extents); });
  else if (step.kind == Step::Kind::Items)
    forEachItem(localAxes, [&] { emitSteps(step.body); });
  else if (step.kind == Step::Kind::Collective)
    emitCollective(findGroupOperation(step.instruction));
}

LogicalResult lowerToSCF(ModuleOp module) {
  return lowerKernels(
      module, [](KernelOp kernel, func::FuncOp function, SymbolTable &symbols,
                 const StorageMap &storages, ArrayRef<Step> steps) {
        CpuEmitter emitter(kernel, function, symbols, storages);
        if (failed(emitter.emitKernel(steps)))
          return failure();
        emitter.unmarkDependentLoops(function);
        return success();
      });
}

} // namespace mlir::loopy
