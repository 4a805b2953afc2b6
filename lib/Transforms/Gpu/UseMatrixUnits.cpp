// --use-matrix-units: gives a launch of sums of products a plain schedule, and
// marks it for lowering.

#include "LoopyDialect/Analysis/LoopSurvey.h"
#include "LoopyDialect/Transforms/GpuPasses.h"
#include "LoopyDialect/Transforms/Loops.h"
#include "LoopyDialect/Transforms/MatrixUnits.h"
#include "LoopyDialect/Transforms/Prepare.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

static InFlightDiagnostic refuse(Location loc) {
  return emitError(loc) << "cannot use the matrix units: ";
}

static bool endsLaunch(InstructionOp instruction) {
  return instruction.getBarrier() && instruction.getBarrier().isGlobal();
}

/// The inames around a global barrier.
static SetVector<Value> findHostLoops(KernelOp kernel) {
  SetVector<Value> loops;
  for (InstructionOp instruction : kernel.getOps<InstructionOp>())
    if (endsLaunch(instruction))
      loops.insert_range(instruction.getWithin());
  return loops;
}

/// Reads the launch of `marked` in a prepared kernel, as lowering will.
static LogicalResult checkLaunch(KernelOp kernel, Value marked,
                                 const MatrixRequest &request) {
  KernelSets sets(kernel);
  DenseMap<Operation *, unsigned> launches = numberLaunches(sets);
  auto instructions =
      llvm::filter_to_vector(sets.getOrder().getSorted(), [](InstructionOp op) {
        return !endsLaunch(op) && !op.getBody()->empty();
      });
  SetVector<unsigned> own;
  for (InstructionOp instruction : instructions)
    if (instruction.isWithin(marked))
      own.insert(launches[instruction]);
  if (own.size() != 1)
    return refuse(marked.getLoc()) << "the columns are loops of " << own.size()
                                   << " launches, not of one";
  llvm::erase_if(instructions,
                 [&](InstructionOp op) { return launches[op] != own[0]; });
  return Contraction::find(
      sets, instructions, findHostLoops(kernel).getArrayRef(), request, refuse);
}

/// The batch that gets the third group axis: the longest, unless one has a tag.
static Value findGridBatch(KernelOp kernel, Value rows, Value columns) {
  auto instructions = llvm::filter_to_vector(
      kernel.getOps<InstructionOp>(),
      [&](InstructionOp op) { return op.isWithin(rows); });
  if (instructions.empty())
    return {};
  SetVector<Value> hostLoops = findHostLoops(kernel);
  KernelSets sets(kernel);
  Value best;
  int64_t longest = 0;
  for (Value iname : instructions[0].getWithin()) {
    if (iname == rows || iname == columns || hostLoops.contains(iname) ||
        !llvm::all_of(instructions,
                      [&](InstructionOp op) { return op.isWithin(iname); }))
      continue;
    if (asIname(iname).getTagAttr())
      return {};
    int64_t last = sets.constantBounds(iname).second.value_or(INT64_MAX);
    if (!best || last >= longest)
      std::tie(best, longest) = std::pair(iname, last);
  }
  return best;
}

LogicalResult useMatrixUnits(Transaction &edit, Value rows, Value columns,
                             const MatrixRequest &request) {
  KernelOp kernel = edit.getKernel();
  if (failed(request.check(kernel.getLoc(), refuse)))
    return failure();
  if (rows == columns)
    return refuse(rows.getLoc())
           << "'" << nameOf(rows) << "' is both the rows and the columns";
  if (kernel.getFunction())
    return refuse(kernel.getLoc())
           << "'" << kernel.getSymName() << "' is a function, not a kernel";
  return edit.group("use-matrix-units", [&]() -> LogicalResult {
    Value batch = findGridBatch(kernel, rows, columns);
    FailureOr<Halves> down = splitIname(edit, rows, plainTile);
    if (failed(down))
      return failure();
    FailureOr<Halves> across = splitIname(edit, columns, plainTile);
    if (failed(across))
      return failure();
    SmallVector<std::pair<Value, Tag>> tags = {{across->outer, Tag::group(0)},
                                               {across->inner, Tag::local(0)},
                                               {down->outer, Tag::group(1)},
                                               {down->inner, Tag::local(1)}};
    if (batch)
      tags.emplace_back(batch, Tag::group(2));
    if (failed(tagInames(edit, tags)))
      return failure();

    // Preparing is taken back, so that the sums stay sums.
    bool fits = false;
    std::ignore = edit.group("", [&] {
      fits = succeeded(prepareKernel(edit)) &&
             succeeded(checkLaunch(kernel, across->inner, request));
      return failure();
    });
    return success(fits && succeeded(edit.rewrite("", [&] {
                     across->inner->setDiscardableAttr(
                         matrixMark, request.toAttribute(edit.getContext()));
                     return success();
                   })));
  });
}

const Transformation UseMatrixUnitsTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      InameOp rows = arguments.iname("rows"),
              columns = arguments.iname("columns");
      MatrixRequest request;
      llvm::append_range(request.tile, arguments.numbers("tile"));
      request.stages = arguments.number("stages");
      request.allowsTf32 = arguments.truth("tf32");
      return arguments ? useMatrixUnits(edit, rows, columns, request)
                       : failure();
    },
    [](Arguments &arguments) {
      return arguments.hasInames("rows") && arguments.hasInames("columns");
    }};

} // namespace mlir::loopy
