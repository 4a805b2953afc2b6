// Turns affine loop nests into kernels.
//
// Each store is an instruction that holds a copy of the expressions it needs. A
// value goes through a temporary instead if a loop or a branch yields it, if it
// is a load that a store could overtake, or if several instructions share it.

#include "LoopyDialect/Analysis/KernelSets.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Conversion/ToLoopyPasses.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "Outliner.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IntegerSet.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_CONVERTAFFINETOLOOPY
#include "LoopyDialect/Conversion/ToLoopyPasses.h.inc"

using namespace affine;

static Value storedMemRef(Operation *op) {
  return isa<AffineStoreOp, memref::StoreOp>(op) ? op->getOperand(1) : Value();
}

static bool isExpression(Operation *op) {
  return op->getNumRegions() == 0 && op->getNumResults() > 0 &&
         !isa<memref::AllocaOp>(op);
}

static bool readsData(Operation *op) {
  auto load = dyn_cast<LoadOp>(op);
  return load && !load.getVariableOp().isScalarArgument();
}

namespace {

class NestConverter {
public:
  explicit NestConverter(Operation *nest) : nest(nest), outliner(nest) {}

  FailureOr<KernelOp> convert(StringRef function, SymbolTable &symbols);

private:
  /// An op's first and last number in the order written, with all it holds.
  struct Span {
    unsigned first, last;
  };
  /// Who evaluates an expression, and the number before which that happens.
  struct Demand {
    Operation *statement = nullptr;
    bool isShared = false;
    unsigned end = 0;
  };

  LogicalResult check(Operation *op);
  void number(Operation *op);
  void chooseTemporaries();

  VariableOp temporaryFor(Value value);
  void prepare(OpBuilder &builder, ValueRange roots, IRMapping &mapping);
  SmallVector<Value> evaluate(OpBuilder &builder, Location loc, AffineMap map,
                              ValueRange operands, IRMapping &mapping);
  Value buildCondition(OpBuilder &builder, Operation *choice);
  OpBuilder addInstruction(Location loc);
  void assign(Location loc, ValueRange targets, ValueRange values);
  LogicalResult enterLoop(Value variable, AffineMap lower, ValueRange lowerArgs,
                          AffineMap upper, ValueRange upperArgs, int64_t step);
  LogicalResult convertLoop(AffineForOp loop);
  LogicalResult convertLoop(AffineParallelOp loop);
  void convertStore(Operation *store);
  LogicalResult convertBlock(Block &block, ValueRange results);
  LogicalResult convertOp(Operation *op);

  Operation *nest;
  Outliner outliner;
  SmallVector<Operation *> ops;
  DenseMap<Operation *, Span> spans;
  /// The numbers of the stores to each memref, ascending.
  DenseMap<Value, SmallVector<unsigned>> stores;
  DenseSet<Operation *> needsTemporary;
  DenseMap<Value, VariableOp> temporaries;
  DenseMap<Value, Value> inames;
  /// The loops and the branches around what is being converted.
  SmallVector<Value> within;
  SmallVector<Region *> branches;
};

} // namespace

LogicalResult NestConverter::check(Operation *op) {
  Location loc = op->getLoc();
  if (auto buffer = dyn_cast<memref::AllocaOp>(op)) {
    if (op->getNumOperands() != 0)
      return outliner.refuse(loc, "it allocates a memref of dynamic size");
    return outliner.checkType(loc, buffer.getType());
  }
  if (isa<AffineParallelOp>(op) && op->getNumResults() != 0)
    return outliner.refuse(loc, "an 'affine.parallel' has results");
  if (Value memref = storedMemRef(op))
    return outliner.checkType(loc, memref.getType());
  if (!isa<AffineForOp, AffineParallelOp, AffineIfOp, AffineYieldOp>(op))
    return outliner.checkExpression(op);
  for (Type type : op->getResultTypes()) {
    if (isa<MemRefType>(type))
      return outliner.refuse(loc, "it chooses between memrefs");
    if (failed(outliner.checkType(loc, type)))
      return failure();
  }
  return success();
}

void NestConverter::number(Operation *op) {
  unsigned first = ops.size();
  ops.push_back(op);
  if (Value memref = storedMemRef(op))
    stores[memref].push_back(first);
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      number(&inner);
  spans[op] = {first, unsigned(ops.size() - 1)};
}

void NestConverter::chooseTemporaries() {
  DenseMap<Operation *, Demand> demands;
  for (Operation *op : llvm::reverse(ops)) {
    if (!isExpression(op))
      continue;
    Demand demand;
    for (Operation *user : op->getUsers()) {
      Demand use = isExpression(user) ? demands.lookup(user)
                                      : Demand{user, false, spans[user].last};
      if (!use.statement)
        continue;
      // A loop or a branch evaluates it up to its own end.
      if (Operation *around = op->getBlock()->findAncestorOpInBlock(*user);
          around->getNumRegions())
        use.end = std::max(use.end, spans[around].last + 1);
      demand.isShared |= use.isShared || (demand.statement &&
                                          demand.statement != use.statement);
      demand.statement = use.statement;
      demand.end = std::max(demand.end, use.end);
    }

    bool isKept = demand.isShared && op->getNumOperands() != 0 &&
                  !op->getResult(0).getType().isIntOrIndex();
    if (Value memref = loadedMemRef(op)) {
      ArrayRef<unsigned> writes = stores[memref];
      const unsigned *next = llvm::upper_bound(writes, spans[op].first);
      isKept = next != writes.end() && *next < demand.end;
    }
    if (isKept)
      needsTemporary.insert(op);
    demands[op] = isKept ? Demand{op, false, spans[op].first} : demand;
  }
}

VariableOp NestConverter::temporaryFor(Value value) {
  VariableOp &variable = temporaries[value];
  if (!variable)
    variable = outliner.addScalar(outliner.nextName("t"), Role::Temporary,
                                  value.getType());
  return variable;
}

/// Maps `roots` to values of the instruction at `builder`, unless the host
/// provides them.
void NestConverter::prepare(OpBuilder &builder, ValueRange roots,
                            IRMapping &mapping) {
  SetVector<Operation *> needed;
  for (SmallVector<Value> pending(roots); !pending.empty();) {
    Value value = pending.pop_back_val();
    if (mapping.contains(value) || isa<MemRefType>(value.getType()) ||
        outliner.isFromHost(value))
      continue;
    if (Value iname = inames.lookup(value))
      mapping.map(value, iname);
    else if (VariableOp variable = temporaries.lookup(value))
      mapping.map(value, Outliner::loadScalar(builder, value.getLoc(), variable,
                                              value.getType()));
    else if (needed.insert(value.getDefiningOp()))
      llvm::append_range(pending, value.getDefiningOp()->getOperands());
  }
  auto sorted = needed.takeVector();
  llvm::sort(sorted, [&](Operation *a, Operation *b) {
    return spans[a].first < spans[b].first;
  });
  for (Operation *op : sorted)
    outliner.copy(builder, op, mapping);
}

SmallVector<Value> NestConverter::evaluate(OpBuilder &builder, Location loc,
                                           AffineMap map, ValueRange operands,
                                           IRMapping &mapping) {
  prepare(builder, operands, mapping);
  return outliner.apply(builder, loc, map, operands, mapping);
}

Value NestConverter::buildCondition(OpBuilder &builder, Operation *choice) {
  IRMapping mapping;
  if (auto plain = dyn_cast<scf::IfOp>(choice)) {
    prepare(builder, plain.getCondition(), mapping);
    return outliner.lookup(builder, plain.getCondition(), mapping);
  }
  Location loc = choice->getLoc();
  IntegerSet set = cast<AffineIfOp>(choice).getIntegerSet();
  AffineMap map = AffineMap::get(set.getNumDims(), set.getNumSymbols(),
                                 set.getConstraints(), builder.getContext());
  Value zero = arith::ConstantIndexOp::create(builder, loc, 0), all;
  for (auto [value, isEquality] :
       llvm::zip(evaluate(builder, loc, map, choice->getOperands(), mapping),
                 set.getEqFlags())) {
    Value holds = arith::CmpIOp::create(builder, loc,
                                        isEquality ? arith::CmpIPredicate::eq
                                                   : arith::CmpIPredicate::sge,
                                        value, zero);
    all = all ? arith::AndIOp::create(builder, loc, all, holds) : holds;
  }
  return all ? all : buildConstant(builder, loc, builder.getI1Type(), 1);
}

/// Gives a builder for the body of a new instruction.
OpBuilder NestConverter::addInstruction(Location loc) {
  OpBuilder builder = outliner.atEnd();
  auto instruction =
      InstructionOp::create(builder, loc, outliner.nextName("s"), within);
  for (Region *branch : llvm::reverse(branches))
    addPredicate(instruction, [&](OpBuilder &inner) -> Value {
      Value test = buildCondition(inner, branch->getParentOp());
      if (branch->getRegionNumber() == 0)
        return test;
      return arith::XOrIOp::create(
          inner, loc, test, buildConstant(inner, loc, test.getType(), 1));
    });
  return OpBuilder::atBlockEnd(instruction.getBody());
}

/// Stores `values`, all at once, in the temporaries of `targets`.
void NestConverter::assign(Location loc, ValueRange targets,
                           ValueRange values) {
  if (targets.empty())
    return;
  OpBuilder builder = addInstruction(loc);
  IRMapping mapping;
  prepare(builder, values, mapping);
  auto results = llvm::map_to_vector(values, [&](Value value) {
    return outliner.lookup(builder, value, mapping);
  });
  for (auto [target, result] : llvm::zip(targets, results))
    Outliner::storeScalar(builder, loc, result, temporaryFor(target));
}

LogicalResult NestConverter::enterLoop(Value variable, AffineMap lower,
                                       ValueRange lowerArgs, AffineMap upper,
                                       ValueRange upperArgs, int64_t step) {
  Location loc = variable.getParentBlock()->getParentOp()->getLoc();
  OpBuilder builder = outliner.atEnd();
  Value iname = InameOp::create(builder, loc, outliner.nextName("i"));

  // The bounds reach isl as expressions of an instruction that does not stay.
  OpBuilder detached(builder.getContext());
  OwningOpRef<KernelOp> empty = KernelOp::create(detached, loc, "bounds");
  detached.setInsertionPointToEnd(empty->getBody());
  detached.setInsertionPointToEnd(
      InstructionOp::create(detached, loc, "bounds", within).getBody());
  KernelSets sets(*empty);
  IRMapping mapping;
  auto bound = [&](AffineMap map, ValueRange operands, auto combine) {
    std::optional<isl::PwAff> all;
    for (Value term : evaluate(detached, loc, map, operands, mapping)) {
      isl::PwAff one = llvm::any_of(expressionOps(term), readsData)
                           ? isl::PwAff()
                           : sets.affine(term);
      all = all ? isl::own(combine(all->copy(), one.copy())) : one;
    }
    return all.value_or(isl::PwAff());
  };
  isl::PwAff first = bound(lower, lowerArgs, isl_pw_aff_max);
  isl::PwAff end = bound(upper, upperArgs, isl_pw_aff_min);
  isl::PwAff index = sets.of(iname), distance = index - first;
  isl::Set range = isl::le(first, index) & isl::lt(index, end);
  if (step != 1)
    range = range & isl::eq(distance, isl::floorDiv(distance, step) * step);
  if (!range || !sets.createDomain(builder, loc, iname, isl::coalesce(range)))
    return outliner.refuse(loc, "a loop bound is not affine in the nest");
  inames[variable] = iname;
  within.push_back(iname);
  return success();
}

LogicalResult NestConverter::convertLoop(AffineForOp loop) {
  assign(loop.getLoc(), loop.getResults(), loop.getInits());
  for (auto [carried, result] :
       llvm::zip(loop.getRegionIterArgs(), loop.getResults())) {
    VariableOp variable = temporaryFor(result);
    temporaries[carried] = variable;
  }
  if (failed(enterLoop(loop.getInductionVar(), loop.getLowerBoundMap(),
                       loop.getLowerBoundOperands(), loop.getUpperBoundMap(),
                       loop.getUpperBoundOperands(), loop.getStepAsInt())) ||
      failed(convertBlock(*loop.getBody(), loop.getResults())))
    return failure();
  within.pop_back();
  return success();
}

LogicalResult NestConverter::convertLoop(AffineParallelOp loop) {
  for (auto [axis, variable] : llvm::enumerate(loop.getIVs()))
    if (failed(enterLoop(variable, loop.getLowerBoundMap(axis),
                         loop.getLowerBoundsOperands(),
                         loop.getUpperBoundMap(axis),
                         loop.getUpperBoundsOperands(), loop.getSteps()[axis])))
      return failure();
  if (failed(convertBlock(*loop.getBody(), {})))
    return failure();
  within.pop_back_n(loop.getNumDims());
  return success();
}

void NestConverter::convertStore(Operation *store) {
  Location loc = store->getLoc();
  OpBuilder builder = addInstruction(loc);
  IRMapping mapping;
  prepare(builder, store->getOperand(0), mapping);
  Value value = outliner.lookup(builder, store->getOperand(0), mapping);
  ValueRange operands = store->getOperands().drop_front(2);
  auto affineStore = dyn_cast<AffineStoreOp>(store);
  SmallVector<Value> indices =
      evaluate(builder, loc,
               affineStore ? affineStore.getMap()
                           : builder.getMultiDimIdentityMap(operands.size()),
               operands, mapping);
  StoreOp::create(builder, loc, value, outliner.arrayFor(storedMemRef(store)),
                  indices);
}

LogicalResult NestConverter::convertBlock(Block &block, ValueRange results) {
  for (Operation &op : block.without_terminator())
    if (failed(convertOp(&op)))
      return failure();
  Operation *yield = block.getTerminator();
  assign(yield->getLoc(), results, yield->getOperands());
  return success();
}

LogicalResult NestConverter::convertOp(Operation *op) {
  if (auto loop = dyn_cast<AffineForOp>(op))
    return convertLoop(loop);
  if (auto loop = dyn_cast<AffineParallelOp>(op))
    return convertLoop(loop);
  if (storedMemRef(op))
    convertStore(op);
  else if (needsTemporary.contains(op))
    assign(op->getLoc(), op->getResults(), op->getResults());
  for (Region &branch : op->getRegions()) {
    branches.push_back(&branch);
    if (!branch.empty() &&
        failed(convertBlock(branch.front(), op->getResults())))
      return failure();
    branches.pop_back();
  }
  return success();
}

FailureOr<KernelOp> NestConverter::convert(StringRef function,
                                           SymbolTable &symbols) {
  number(nest);
  if (llvm::any_of(ops, [&](Operation *op) { return failed(check(op)); }))
    return failure();
  chooseTemporaries();
  if (failed(convertOp(nest)))
    return failure();
  auto results = llvm::map_to_vector(
      nest->getResults(), [&](Value result) { return temporaryFor(result); });
  for (VariableOp result : results)
    result.setRole(Role::InOut);
  addDependenciesAsWritten(outliner.getKernel());
  return outliner.finish(symbols, function + "_nest", results);
}

SmallVector<KernelOp> convertAffineToLoopy(ModuleOp module) {
  return convertToKernels(module,
                          [](Operation *op, StringRef function,
                             SymbolTable &symbols) -> FailureOr<KernelOp> {
                            if (!isa<AffineForOp, AffineParallelOp>(op))
                              return failure();
                            return NestConverter(op).convert(function, symbols);
                          });
}

namespace {

struct ConvertAffineToLoopyPass
    : impl::ConvertAffineToLoopyBase<ConvertAffineToLoopyPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    insertLoweredDialects(registry);
  }
  void runOnOperation() override { convertAffineToLoopy(getOperation()); }
};

} // namespace
} // namespace mlir::loopy
