// Sorts the instructions of a launch into sums and an epilogue, and makes sure
// that the sums can come first and that the points can run in any order.

#include "LoopyDialect/Analysis/Bounds.h"
#include "LoopyDialect/Analysis/LoopSurvey.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "Parts.h"
#include "mlir/IR/Matchers.h"

namespace mlir::loopy {

using Axis = Contraction::Axis;

/// More sums would leave each too few registers for a tile.
static constexpr size_t maxSums = 4;

Attribute MatrixRequest::toAttribute(MLIRContext *context) const {
  Builder builder(context);
  NamedAttrList entries;
  if (!tile.empty())
    entries.set("tile", builder.getDenseI64ArrayAttr(tile));
  if (stages)
    entries.set("stages", builder.getI64IntegerAttr(stages));
  if (allowsTf32)
    entries.set("tf32", builder.getUnitAttr());
  return entries.getDictionary(context);
}

MatrixRequest MatrixRequest::read(Attribute mark) {
  MatrixRequest request;
  auto entries = dyn_cast<DictionaryAttr>(mark);
  if (!entries)
    return request;
  if (auto tile = entries.getAs<DenseI64ArrayAttr>("tile"))
    llvm::append_range(request.tile, tile.asArrayRef());
  if (auto stages = entries.getAs<IntegerAttr>("stages"))
    request.stages = int64_t(stages.getValue().getLimitedValue(INT64_MAX));
  request.allowsTf32 = entries.contains("tf32");
  return request;
}

LogicalResult MatrixRequest::check(Location loc, Refusal refuse) const {
  if (stages && (stages < 2 || stages > 8))
    return refuse(loc) << "'stages' must be between 2 and 8, but is " << stages;
  if (!tile.empty() && (tile.size() != 3 || llvm::any_of(tile, [](int64_t n) {
                          return n < 8 || n > 256 || n % 8;
                        })))
    return refuse(loc) << "'tile' must be three multiples of 8, up to 256";
  return success();
}

bool Contraction::isContiguous(Operation *access, unsigned axis) const {
  auto found = strides.find(access);
  return found != strides.end() && found->second[axis] == 1;
}

namespace {

class Reader {
public:
  Reader(KernelSets &sets, ArrayRef<InstructionOp> instructions, Refusal refuse)
      : sets(sets), instructions(instructions), refuse(refuse),
        unproved(findUnprovedAccesses(sets.getKernel())) {}

  LogicalResult findAxes(ValueRange hostLoops);
  LogicalResult findSums();
  LogicalResult checkMemory();
  LogicalResult checkBatches(ValueRange hostLoops);

  Contraction contraction;

private:
  std::optional<Fold> readFold(InstructionOp update);
  /// Puts last the axis along which tiles are read best.
  void chooseDepth(InstructionOp update, MutableArrayRef<Axis> terms);

  KernelSets &sets;
  ArrayRef<InstructionOp> instructions;
  Refusal refuse;
  UnprovedAccesses unproved;
  /// The inames that all instructions have.
  SmallVector<Value> shared;
};

} // namespace

LogicalResult Reader::findAxes(ValueRange hostLoops) {
  InstructionOp first = instructions[0];
  shared = llvm::filter_to_vector(first.getWithin(), [&](Value iname) {
    return llvm::all_of(instructions,
                        [&](InstructionOp op) { return op.isWithin(iname); });
  });
  SmallVector<Axis, 3> &axes = contraction.axes;
  axes.resize(Contraction::FirstBatch);
  for (Value iname : shared) {
    InameOp op = asIname(iname);
    if (op.isHardware() && op.getTagAttr().getNumber() < 2) {
      Axis &axis = axes[1 - op.getTagAttr().getNumber()];
      (op.isLocal() ? axis.iname : axis.outer) = iname;
    } else if (op.isLocal() || op.isLane()) {
      return refuse(op.getLoc()) << "the batch '" << op.getName()
                                 << "' is tagged " << op.getTagAttr().str();
    } else if (!llvm::is_contained(hostLoops, iname)) {
      axes.push_back({iname});
    }
  }
  if (!axes[0].iname || !axes[0].outer || !axes[1].iname || !axes[1].outer)
    return refuse(first.getLoc())
           << "not all instructions of the launch are within its rows and "
              "columns";
  for (InstructionOp instruction : instructions)
    if (!sets.dataParameters(instruction.getWithin()).empty())
      return refuse(instruction.getLoc())
             << "data bounds a loop of instruction '" << instruction.getName()
             << "'";
  return measureResult(sets, contraction, shared, refuse);
}

void Reader::chooseDepth(InstructionOp update, MutableArrayRef<Axis> terms) {
  auto score = [&](const Axis &axis) {
    int64_t readers = 1;
    for (LoadOp load : update.getBody()->getOps<LoadOp>())
      if (auto strides = findStrides(sets, load, axis))
        readers += (*strides)[0] == 1;
    return readers * std::min<int64_t>(axis.bound.value_or(64), 64);
  };
  Axis *best = &terms.back();
  for (Axis &axis : terms.drop_back())
    if (score(axis) > score(*best))
      best = &axis;
  std::rotate(best, best + 1, terms.end());
}

static StoreOp findSoleStore(InstructionOp instruction) {
  auto stores = instruction.getBody()->getOps<StoreOp>();
  return llvm::hasSingleElement(stores) && !instruction.getCondition()
             ? *stores.begin()
             : StoreOp();
}

static bool isNeutral(Value start, bool isMaximum) {
  return isMaximum ? matchPattern(start, m_NegInfFloat())
                   : matchPattern(start, m_Zero()) ||
                         matchPattern(start, m_AnyZeroFloat());
}

std::optional<Fold> Reader::readFold(InstructionOp update) {
  StoreOp store = findSoleStore(update);
  Operation *step = store ? store.getValue().getDefiningOp() : nullptr;
  if (!isa_and_present<arith::AddFOp, arith::AddIOp, arith::MaxNumFOp>(step))
    return std::nullopt;
  Fold fold = {{}, update, store.getVariableOp(), isa<arith::MaxNumFOp>(step),
               {}, {}};
  SmallVector<InstructionOp> readers;
  for (Operation *user : fold.accumulator->getUsers()) {
    auto owner = user->getParentOfType<InstructionOp>();
    if (user == store)
      continue;
    if (isa<LoadOp>(user) && !fold.term &&
        llvm::is_contained(step->getOperands(), user->getResult(0)))
      fold.term = step->getOperand(step->getOperand(0) == user->getResult(0));
    else if (isa<LoadOp>(user) && owner)
      readers.push_back(owner);
    else if (!fold.init && owner && user == findSoleStore(owner) &&
             isNeutral(user->getOperand(0), fold.isMaximum))
      fold.init = owner;
    else
      return std::nullopt;
  }
  InstructionOrder &order = sets.getOrder();
  if (!fold.init || !fold.term || fold.accumulator.getRank() ||
      fold.accumulator.getEffectiveSpace() != AddressSpace::Private ||
      !llvm::is_contained(instructions, fold.init) ||
      !order.precedes(fold.init, update))
    return std::nullopt;
  fold.loops = llvm::filter_to_vector(update.getWithin(), [&](Value iname) {
    return !fold.init.isWithin(iname);
  });
  auto isComplete = [&](InstructionOp reader) {
    return order.precedes(update, reader) &&
           llvm::all_of(fold.init.getWithin(),
                        [&](Value v) { return reader.isWithin(v); }) &&
           llvm::none_of(fold.loops,
                         [&](Value v) { return reader.isWithin(v); });
  };
  if (fold.loops.empty() ||
      fold.loops.size() + fold.init.getWithin().size() !=
          update.getWithin().size() ||
      !llvm::all_of(readers, isComplete) ||
      !llvm::all_of(fold.loops,
                    [](Value v) { return asIname(v).isSequential(); }))
    return std::nullopt;
  return fold;
}

LogicalResult Reader::findSums() {
  auto findLoop = [&](InstructionOp instruction) -> Value {
    for (Value iname : instruction.getWithin())
      if (!llvm::is_contained(shared, iname))
        return iname;
    return {};
  };
  auto refuseLoop = [&](InstructionOp instruction) {
    return refuse(instruction.getLoc())
           << "the loop '" << nameOf(findLoop(instruction))
           << "' is no sequential sum of real numbers without a condition";
  };
  SmallVector<Fold, 1> folds;
  DenseSet<Operation *> folding;
  for (InstructionOp instruction : instructions)
    if (std::optional<Fold> fold =
            findLoop(instruction) ? readFold(instruction) : std::nullopt) {
      folds.push_back(*fold);
      folding.insert(fold->init);
      folding.insert(fold->update);
    }
  for (InstructionOp instruction : instructions) {
    if (instruction.getBarrier())
      return refuse(instruction.getLoc()) << "the launch has a barrier";
    if (folding.contains(instruction))
      continue;
    if (findLoop(instruction))
      return refuseLoop(instruction);
    contraction.epilogue.push_back(instruction);
    addStrides(sets, contraction, unproved, instruction, {});
  }
  if (folds.size() > 1 && llvm::any_of(folds, std::mem_fn(&Fold::isMaximum)))
    return readSoftmax(sets, contraction, unproved, folds, shared.size(),
                       refuse);
  if (folds.empty() || folds.size() > maxSums)
    return refuse(InstructionOp(instructions[0]).getLoc())
           << "the launch has " << folds.size() << " sums, not 1 to "
           << maxSums;
  for (Fold &fold : folds) {
    if (fold.isMaximum || findLoop(fold.init))
      return refuseLoop(fold.update);
    auto terms =
        measureTerms(sets, contraction, fold.update, fold.loops, refuse);
    if (failed(terms))
      return failure();
    chooseDepth(fold.update, *terms);
    addStrides(sets, contraction, unproved, fold.update, *terms);
    if (failed(addSum(contraction, fold, *terms, refuse)))
      return failure();
  }
  return success();
}

LogicalResult Reader::checkMemory() {
  DenseSet<StringAttr> written;
  for (InstructionOp instruction : instructions) {
    SetVector<Value> variables = writtenVariables(instruction);
    for (Value variable : variables)
      written.insert(asVariable(variable).getStorageName());
    variables.set_union(readVariables(instruction));
    for (VariableOp variable : llvm::map_range(variables, asVariable))
      if (AddressSpace space = variable.getEffectiveSpace();
          variable.isTemporary() && space != AddressSpace::Global &&
          (variable.getRank() || variable.getBaseStorage() ||
           space == AddressSpace::Local))
        return refuse(variable.getLoc())
               << "the temporary '" << variable.getName()
               << "' is neither global nor a private scalar";
  }
  SmallVector<Value> early;
  for (const Contraction::Sum &sum : contraction.sums)
    early.append(sum.scales);
  for (const Contraction::Sweep &sweep : contraction.sweeps)
    for (const Contraction::Operand &operand : sweep.operands)
      early.append(operand.factors);
  std::optional<Contraction::Softmax> softmax = contraction.softmax;
  if (softmax)
    early.push_back(softmax->score);
  for (Value root : early)
    for (LoadOp load : loadsOf(root))
      if (VariableOp read = load.getVariableOp();
          written.contains(read.getStorageName()) &&
          !(softmax && root == softmax->score && read == softmax->inner))
        return refuse(load.getLoc()) << "a sum reads '" << read.getName()
                                     << "', which the launch writes";
  return success();
}

/// Finalizing proves the hardware axes free of races. Further batches are
/// loops.
LogicalResult Reader::checkBatches(ValueRange hostLoops) {
  std::unique_ptr<LoopSurvey> survey;
  for (const Axis &axis : contraction.axes) {
    if (asIname(axis.iname).isHardware())
      continue;
    if (!survey && !(survey = LoopSurvey::create(sets.getKernel())))
      return failure();
    if (survey->findCarried(survey->names.findIname(nameOf(axis.iname)),
                            survey->findInames(namesOf(hostLoops))))
      return refuse(axis.iname.getLoc())
             << "the batch '" << nameOf(axis.iname) << "' carries a dependence";
  }
  return success();
}

FailureOr<Contraction> Contraction::find(KernelSets &sets,
                                         ArrayRef<InstructionOp> instructions,
                                         ValueRange hostLoops,
                                         const MatrixRequest &request,
                                         Refusal refuse) {
  Reader reader(sets, instructions, refuse);
  if (failed(reader.findAxes(hostLoops)) || failed(reader.findSums()) ||
      failed(reader.checkMemory()) || failed(reader.checkBatches(hostLoops)) ||
      failed(chooseTypes(reader.contraction, request.allowsTf32, refuse)))
    return failure();
  return std::move(reader.contraction);
}

} // namespace mlir::loopy
