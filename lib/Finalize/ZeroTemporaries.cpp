// Clears the temporaries that may be read before they are written.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Transforms/Additions.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "Stages.h"

namespace mlir::loopy {

/// The work-items of a group that clears a global temporary.
static constexpr int64_t groupSize = 128;

/// Puts an instruction that clears `temporary` at the start of `launch`.
static FailureOr<InstructionOp> addClearing(Additions &additions,
                                            VariableOp temporary,
                                            LaunchOp launch, bool isParallel) {
  KernelSets &sets = additions.sets;
  Location loc = temporary.getLoc();
  MLIRContext *context = loc.getContext();
  std::string stem = temporary.getName().str() + "_zero";
  Layout layout = temporary.getLayout();
  SmallVector<Value> inames;
  isl::Set box = sets.universe();
  for (auto [axis, extent] : llvm::enumerate(layout.extents)) {
    inames.push_back(additions.addIname(loc, stem + "_" + Twine(axis)));
    isl::PwAff index = sets.of(inames.back());
    box = box & isl::le(sets.constant(0), index) &
          isl::lt(index, sets.affine(extent, layout.parameters));
  }
  if (!inames.empty() && failed(additions.addDomain(loc, inames, {}, box)))
    return failure();

  SmallVector<Value> within = loopsAround(launch);
  llvm::append_range(within, inames);
  InstructionOp clearing = additions.addInstruction(
      *sets.getKernel().getOps<InstructionOp>().begin(), stem, within);
  clearing.setPartial(true);
  auto builder = OpBuilder::atBlockEnd(clearing.getBody());
  StoreOp::create(builder, loc,
                  buildConstant(builder, loc, temporary.getValueType(), 0),
                  temporary, inames);
  if (isParallel && !inames.empty()) {
    Changes unproved;
    auto halves = splitLoop(sets, unproved, inames.pop_back_val(), groupSize,
                            additions.names.freshName(stem + "_group"),
                            additions.names.freshName(stem + "_item"));
    if (failed(halves))
      return failure();
    halves->outer.setTagAttr(TagAttr::get(context, TagKind::Group, 0));
    halves->inner.setTagAttr(TagAttr::get(context, TagKind::Local, 0));
  }

  builder.setInsertionPointToStart(launch.getBody());
  for (Value iname : inames)
    builder.setInsertionPointToStart(
        LoopOp::create(builder, loc, iname).getBody());
  RunOp::create(builder, loc, clearing);
  return clearing;
}

LogicalResult zeroTemporaries(KernelOp kernel, ArrayRef<const Access *> reads) {
  ScheduleOp schedule = kernel.getSchedule();
  DenseMap<Operation *, LaunchOp> launches;
  schedule.walk([&](RunOp run) {
    launches[run.getInstructionOp()] = run->getParentOfType<LaunchOp>();
  });
  SetVector<std::pair<VariableOp, LaunchOp>> wanted;
  for (const Access *read : reads) {
    VariableOp temporary = read->variable;
    bool isGlobal = temporary.getEffectiveSpace() == AddressSpace::Global;
    if (LaunchOp launch = launches.lookup(read->instruction))
      wanted.insert({temporary, isGlobal ? LaunchOp() : launch});
  }
  bool isParallel = llvm::any_of(kernel.getOps<InameOp>(),
                                 [](InameOp op) { return op.isHardware(); });
  Additions additions(kernel);
  for (auto [temporary, launch] : wanted) {
    bool isGlobal = !launch;
    SmallVector<InstructionOp> later =
        instructionsUnder(isGlobal ? schedule.getOperation() : launch);
    if (isGlobal) {
      auto builder = OpBuilder::atBlockBegin(schedule.getBody());
      launch = LaunchOp::create(builder, temporary.getLoc());
    }
    auto clearing =
        addClearing(additions, temporary, launch, isGlobal && isParallel);
    if (failed(clearing))
      return failure();
    for (InstructionOp instruction : later)
      instruction.addDependency(*clearing);
  }
  return success();
}

} // namespace mlir::loopy
