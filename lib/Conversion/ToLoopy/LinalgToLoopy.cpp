// Turns structured ops on memrefs into kernels.

#include "LoopyDialect/Analysis/KernelSets.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Conversion/ToLoopyPasses.h"
#include "Outliner.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_CONVERTLINALGTOLOOPY
#include "LoopyDialect/Conversion/ToLoopyPasses.h.inc"

namespace {

/// A body that ends in `output = combiner(output, term)`.
struct Reduction {
  Operation *combiner;
  Value term;
  ReductionKind kind;
};

class LinalgConverter {
public:
  explicit LinalgConverter(linalg::LinalgOp op)
      : op(op), loc(op.getLoc()), outliner(op) {}

  FailureOr<KernelOp> convert(StringRef function, SymbolTable &symbols);

private:
  LogicalResult check();
  void declareLoops();
  std::optional<Reduction> matchReduction();
  SmallVector<Value> subscripts(OpBuilder &builder, OpOperand &operand);
  void loadOperand(OpBuilder &builder, OpOperand &operand, IRMapping &mapping);
  void copyBody(OpBuilder &builder, IRMapping &mapping, Operation *except);
  void buildInstruction();

  linalg::LinalgOp op;
  Location loc;
  Outliner outliner;
  SmallVector<Value> inames;
};

} // namespace

LogicalResult LinalgConverter::check() {
  for (Type type : op->getOperandTypes())
    if (failed(outliner.checkType(loc, type)))
      return failure();
  if (!llvm::all_of(op.getDpsInits().getTypes(), llvm::IsaPred<MemRefType>))
    return outliner.refuse(loc, "an output is no memref");
  if (!op.getShapesToLoopsMap())
    return outliner.refuse(loc,
                           "no operand gives the size of one of its loops");
  WalkResult result = op.getBlock()->walk([&](Operation *inner) -> WalkResult {
    return isa<linalg::IndexOp, linalg::YieldOp>(inner)
               ? success()
               : outliner.checkExpression(inner);
  });
  return failure(result.wasInterrupted());
}

void LinalgConverter::declareLoops() {
  KernelSets sets(outliner.getKernel());
  isl::Set domain = sets.universe();
  OpBuilder builder = outliner.atEnd();
  for (unsigned loop : llvm::seq(op.getNumLoops())) {
    // A static size wins, and else the first operand decides for all.
    std::optional<int64_t> constant;
    SmallVector<std::pair<Value, unsigned>> dynamic;
    for (OpOperand &operand : op->getOpOperands())
      for (auto [axis, subscript] :
           llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
        if (subscript != builder.getAffineDimExpr(loop))
          continue;
        if (int64_t size = op.getShape(&operand)[axis];
            ShapedType::isStatic(size))
          constant = size;
        else
          dynamic.emplace_back(operand.get(), axis);
      }
    isl::PwAff end = sets.constant(constant.value_or(0));
    if (!constant) {
      VariableOp size = outliner.extentOf(dynamic[0].first, dynamic[0].second);
      for (auto [memref, axis] : dynamic)
        outliner.setExtent(memref, axis, size);
      end = sets.of(size);
    }
    Value iname = InameOp::create(builder, loc, outliner.nextName("i"));
    inames.push_back(iname);
    domain = domain & isl::le(sets.constant(0), sets.of(iname)) &
             isl::lt(sets.of(iname), end);
  }
  if (!inames.empty())
    sets.createDomain(builder, loc, inames, domain);
}

static std::optional<ReductionKind> reductionKindOf(Operation *combiner) {
  using namespace arith;
  using Kind = ReductionKind;
  if (combiner->getResult(0).getType().isInteger(1))
    return TypeSwitch<Operation *, std::optional<Kind>>(combiner)
        .Case([](OrIOp) { return Kind::Any; })
        .Case([](AndIOp) { return Kind::All; })
        .Default(std::nullopt);
  // Floating-point extrema treat NaN in ways that `loopy.reduce` does not.
  return TypeSwitch<Operation *, std::optional<Kind>>(combiner)
      .Case<AddIOp, AddFOp, complex::AddOp>([](auto) { return Kind::Sum; })
      .Case<MulIOp, MulFOp, complex::MulOp>([](auto) { return Kind::Product; })
      .Case([](MinSIOp) { return Kind::Min; })
      .Case([](MaxSIOp) { return Kind::Max; })
      .Default(std::nullopt);
}

std::optional<Reduction> LinalgConverter::matchReduction() {
  SmallVector<unsigned> loops;
  op.getReductionDims(loops);
  if (op.getNumDpsInits() != 1 || loops.empty())
    return std::nullopt;
  OpOperand *output = op.getDpsInitOperand(0);
  Value old = op.getMatchingBlockArgument(output);
  Operation *combiner =
      op.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
  auto isOtherUse = [&](OpOperand &use) {
    return &use != output && op->isAncestor(use.getOwner());
  };
  if (!old.hasOneUse() || *old.user_begin() != combiner ||
      !combiner->hasOneUse() ||
      llvm::any_of(output->get().getUses(), isOtherUse) ||
      llvm::any_of(loops, [&](unsigned loop) {
        return op.getMatchingIndexingMap(output).isFunctionOfDim(loop);
      }))
    return std::nullopt;
  std::optional<ReductionKind> kind = reductionKindOf(combiner);
  if (!kind)
    return std::nullopt;
  return Reduction{combiner,
                   combiner->getOperand(combiner->getOperand(0) == old), *kind};
}

SmallVector<Value> LinalgConverter::subscripts(OpBuilder &builder,
                                               OpOperand &operand) {
  IRMapping same;
  same.map(inames, inames);
  return outliner.apply(builder, loc, op.getMatchingIndexingMap(&operand),
                        inames, same);
}

void LinalgConverter::loadOperand(OpBuilder &builder, OpOperand &operand,
                                  IRMapping &mapping) {
  Value value = operand.get();
  mapping.map(op.getMatchingBlockArgument(&operand),
              isa<MemRefType>(value.getType())
                  ? LoadOp::create(builder, loc, outliner.arrayFor(value),
                                   subscripts(builder, operand))
                  : outliner.lookup(builder, value, mapping));
}

void LinalgConverter::copyBody(OpBuilder &builder, IRMapping &mapping,
                               Operation *except) {
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
    if (op.payloadUsesValueFromOperand(operand) &&
        !(except && op.isDpsInit(operand)))
      loadOperand(builder, *operand, mapping);
  for (Operation &inner : op.getBlock()->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(inner))
      mapping.map(index.getResult(), inames[index.getDim()]);
    else if (&inner != except)
      outliner.copy(builder, &inner, mapping);
  }
}

void LinalgConverter::buildInstruction() {
  std::optional<Reduction> reduction = matchReduction();
  SmallVector<Value> within, reduced;
  for (auto [iname, type] : llvm::zip(inames, op.getIteratorTypesArray()))
    (reduction && type == utils::IteratorType::reduction ? reduced : within)
        .push_back(iname);
  OpBuilder builder = outliner.atEnd();
  builder.setInsertionPointToEnd(
      InstructionOp::create(builder, loc, "s0", within).getBody());

  IRMapping mapping;
  if (reduction) {
    auto reduce = ReduceOp::create(builder, loc, reduction->term.getType(),
                                   reduction->kind, reduced);
    OpBuilder inner = OpBuilder::atBlockEnd(reduce.getBody());
    IRMapping innerMapping;
    copyBody(inner, innerMapping, reduction->combiner);
    YieldOp::create(inner, loc,
                    outliner.lookup(inner, reduction->term, innerMapping));
    mapping.map(reduction->term, reduce.getResult(0));
    loadOperand(builder, *op.getDpsInitOperand(0), mapping);
    outliner.copy(builder, reduction->combiner, mapping);
  } else {
    copyBody(builder, mapping, nullptr);
  }
  for (auto [output, value] :
       llvm::zip(op.getDpsInitsMutable(),
                 op.getBlock()->getTerminator()->getOperands())) {
    Value result = outliner.lookup(builder, value, mapping);
    StoreOp::create(builder, loc, result, outliner.arrayFor(output.get()),
                    subscripts(builder, output));
  }
}

FailureOr<KernelOp> LinalgConverter::convert(StringRef function,
                                             SymbolTable &symbols) {
  if (failed(check()))
    return failure();
  declareLoops();
  for (Value operand : op->getOperands())
    if (isa<MemRefType>(operand.getType()))
      outliner.arrayFor(operand);
  buildInstruction();
  return outliner.finish(symbols,
                         function + "_" + op->getName().stripDialect());
}

SmallVector<KernelOp> convertLinalgToLoopy(ModuleOp module) {
  return convertToKernels(
      module,
      [](Operation *op, StringRef function,
         SymbolTable &symbols) -> FailureOr<KernelOp> {
        if (auto structured = dyn_cast<linalg::LinalgOp>(op))
          return LinalgConverter(structured).convert(function, symbols);
        if (isa_and_present<linalg::LinalgDialect>(op->getDialect()) &&
            !isa<linalg::IndexOp, linalg::YieldOp>(op))
          return Outliner(op).refuse(op->getLoc(), "it is no structured op");
        return failure();
      });
}

namespace {

struct ConvertLinalgToLoopyPass
    : impl::ConvertLinalgToLoopyBase<ConvertLinalgToLoopyPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    insertLoweredDialects(registry);
  }
  void runOnOperation() override { convertLinalgToLoopy(getOperation()); }
};

} // namespace
} // namespace mlir::loopy
