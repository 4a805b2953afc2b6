// --stage-reduction: keeps the terms of a reduction in a global temporary.
//
//   y[i] = sum(c, e)     =>     partial[i, c] = e
//                               y[i] = sum(c_total, partial[i, c_total])

#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Additions.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Reductions.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

namespace {
/// The temporary's axes, each counted from the least value of its iname.
struct Terms {
  SmallVector<Value> axes;
  SmallVector<AffineExpr> firsts;
  Layout layout;

  SmallVector<Value> buildSubscripts(OpBuilder &builder, Location loc) const;
};
} // namespace

SmallVector<Value> Terms::buildSubscripts(OpBuilder &builder,
                                          Location loc) const {
  SmallVector<Value> subscripts = axes;
  for (auto [subscript, first] : llvm::zip(subscripts, firsts))
    if (first != 0)
      subscript = arith::SubIOp::create(
          builder, loc, subscript,
          buildAffineExpr(builder, loc, first, [&](unsigned symbol) {
            return buildIndexValue(builder, loc, layout.parameters[symbol]);
          }));
  return subscripts;
}

static InFlightDiagnostic refuse(ReduceOp reduce) {
  return emitError(reduce.getLoc()) << "cannot stage the reduction over "
                                    << quotedNames(reduce.getInames()) << ": ";
}

static FailureOr<Terms> planTerms(KernelSets &sets, ReduceOp reduce,
                                  ValueRange wanted) {
  auto instruction = dyn_cast<InstructionOp>(reduce->getParentOp());
  if (!instruction || reduce->getBlock() != instruction.getBody() ||
      reduce.getInames().size() != 1)
    return refuse(reduce) << "it has other inames, or stands in a rule, a "
                             "condition or another reduction";
  SmallVector<Value> loops = instruction.getWithin();
  loops.push_back(reduce.getInames()[0]);
  Terms terms = {wanted.empty() ? loops : SmallVector<Value>(wanted), {}, {}};
  for (Value iname : loops)
    if (!llvm::is_contained(terms.axes, iname) &&
        (iname == loops.back() || !asIname(iname).isSequential()))
      return refuse(reduce)
             << "'" << nameOf(iname) << "' must be a storage axis";
  isl::Set points = sets.instances(loops);
  for (Value iname : terms.axes) {
    if (!llvm::is_contained(loops, iname))
      return refuse(reduce) << "it is not within '" << nameOf(iname) << "'";
    AffineExpr first =
        boundOver(sets, sets.of(iname), points, false, terms.layout);
    AffineExpr last =
        boundOver(sets, sets.of(iname), points, true, terms.layout);
    if (!first || !last)
      return refuse(reduce) << "'" << nameOf(iname)
                            << "' has no bounds in the scalar arguments";
    terms.firsts.push_back(first);
    terms.layout.extents.push_back(simplifyAffineExpr(
        last - first + 1, 0, terms.layout.parameters.size()));
  }
  return terms;
}

static LogicalResult stage(KernelOp kernel, ReduceOp reduce,
                           ValueRange storageAxes) {
  Additions additions(kernel);
  FailureOr<Terms> terms = planTerms(additions.sets, reduce, storageAxes);
  if (failed(terms))
    return failure();
  auto instruction = cast<InstructionOp>(reduce->getParentOp());
  Value iname = reduce.getInames()[0];
  Location loc = reduce.getLoc();
  SmallVector<Value> within = instruction.getWithin();
  within.push_back(iname);
  InstructionOp part =
      additions.addInstruction(instruction, instruction.getName() + "_part",
                               within, instruction.getAfter());
  if (Value test = instruction.getCondition())
    addPredicate(part, [&](OpBuilder &builder) {
      return cloneExpression(builder, test);
    });
  shareAttributes(instruction, part);
  instruction.addDependency(part);

  Operation *yield = &reduce.getBody()->back();
  auto storing = OpBuilder::atBlockEnd(part.getBody());
  OpBuilder loading(yield);
  IRMapping copies;
  auto values = llvm::map_to_vector(yield->getOperands(), [&](Value term) {
    return cloneExpression(storing, term, copies);
  });
  for (auto [term, value] : llvm::zip(yield->getOpOperands(), values)) {
    Type type = value.getType(),
         dtype = type.isIndex() ? storing.getI64Type() : dtypeOf(value);
    VariableOp partial =
        additions.addTemporary(loc, nameOf(iname) + "_partial", dtype,
                               AddressSpace::Global, terms->layout);
    StoreOp::create(storing, loc,
                    convert(storing, loc, value, dtypeOf(value), dtype),
                    partial, terms->buildSubscripts(storing, loc));
    Value stored = LoadOp::create(loading, loc, partial,
                                  terms->buildSubscripts(loading, loc));
    term.set(type.isIndex() ? convert(loading, loc, stored, dtype, type)
                            : stored);
  }
  eraseUnusedExpressions(instruction);
  additions.sets.refresh();
  reduce.setSimul(false);
  return duplicateLoops(additions.sets, iname,
                        additions.names.freshName(nameOf(iname) + "_total"),
                        reduce);
}

FailureOr<SmallVector<InstructionOp>>
stageReduction(Transaction &edit, Value iname, ValueRange storageAxes) {
  KernelOp kernel = edit.getKernel();
  SmallVector<ReduceOp> reductions;
  kernel.walk([&](ReduceOp reduce) {
    if (llvm::is_contained(reduce.getInames(), iname))
      reductions.push_back(reduce);
  });
  if (reductions.empty())
    return edit.emitError()
           << "kernel '" << kernel.getSymName() << "' has no reduction over '"
           << nameOf(iname) << "'";
  // The terms would be computed by an instruction of their own, where a race
  // with the store would pass for an order.
  for (ReduceOp reduce : reductions)
    if (auto instruction = reduce->getParentOfType<InstructionOp>()) {
      SetVector<Value> written = writtenVariables(instruction);
      bool readsTarget = false;
      walkThroughRules(reduce, [&](Operation *op) {
        auto load = dyn_cast<LoadOp>(op);
        readsTarget |= load && (written.contains(load.getVariable()) ||
                                load.getVariableOp().getBaseStorage());
      });
      if (readsTarget && !llvm::all_of(instruction.getWithin(), [](Value v) {
            return asIname(v).isSequential();
          }))
        return refuse(reduce)
               << "it may read what its instruction writes in a parallel loop";
    }
  if (!asIname(iname).isSequential())
    return refuse(reductions[0]) << "tag the iname afterwards";
  return edit.collect<InstructionOp>([&] {
    return edit.rewrite("stage-reduction", [&] {
      return success(llvm::all_of(reductions, [&](ReduceOp reduce) {
        return succeeded(stage(kernel, reduce, storageAxes));
      }));
    });
  });
}

const Transformation StageReductionTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      InameOp iname = arguments.iname("iname");
      SmallVector<Value> axes =
          arguments.inames("storage-axes", Arguments::Optional);
      return arguments ? LogicalResult(stageReduction(edit, iname, axes))
                       : failure();
    },
    [](Arguments &arguments) { return arguments.hasInames("iname"); }};

} // namespace mlir::loopy
