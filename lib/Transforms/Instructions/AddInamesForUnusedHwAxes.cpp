// --add-inames-for-unused-hw-axes: lets instructions stand in a launch whose
// axes they do not need.

#include "LoopyDialect/Analysis/LoopSurvey.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Instructions.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

namespace {

/// What one hardware axis of a kernel is used for.
struct AxisUse {
  SetVector<Value> inames;
  DenseSet<unsigned> launches;
};

} // namespace

/// Whether the work-items along `iname` share the variable of `write`.
static bool isSharedAlong(const Access &write, InameOp iname) {
  return spaceImpliedBy(write) >=
         (iname.isLocal() ? AddressSpace::Local : AddressSpace::Global);
}

static bool writesShared(KernelSets &sets, InstructionOp op, InameOp iname) {
  return llvm::any_of(collectAccesses(op, sets), [&](const Access &access) {
    return access.isWrite && isSharedAlong(access, iname);
  });
}

static SetVector<Value> inputsOf(KernelSets &sets, InstructionOp op) {
  SetVector<Value> inputs = readVariables(op);
  inputs.insert_range(sets.dataParameters(loopsOf(op).getArrayRef()));
  return inputs;
}

/// Whether `iname` has the same values in all iterations of `op`.
static bool hasOneRange(KernelSets &sets, InstructionOp op, Value iname) {
  SmallVector<Value> loops = op.getWithin();
  isl::Set product =
      sets.instances(loops) & sets.instances(iname) & sets.assumptions();
  loops.push_back(iname);
  return isl::isSubset(product, sets.instances(loops)) == isl::Answer::Yes;
}

/// Whether what `op` writes may be needed after its own iteration.
static bool outlivesIteration(InstructionOp op) {
  auto isSameIteration = [&](Operation *user) {
    auto other = user->getParentOfType<InstructionOp>();
    return other && isa<StoreOp>(user) == (other == op) &&
           llvm::all_of(op.getWithin(),
                        [&](Value loop) { return other.isWithin(loop); });
  };
  return op.getCondition() || llvm::any_of(writtenVariables(op), [&](Value v) {
           return !llvm::all_of(v.getUsers(), isSameIteration);
         });
}

/// A work-item runs what is within `iname` only while it is in range. This
/// moves those of `joining` to `outside` whose values it would otherwise miss.
static void keepValuesWhole(KernelSets &sets, Value iname,
                            SmallVector<InstructionOp> &joining,
                            SmallVector<InstructionOp> &outside) {
  auto moveIf = [&](auto test) {
    auto *rest = std::stable_partition(joining.begin(), joining.end(),
                                       std::not_fn(test));
    outside.append(rest, joining.end());
    joining.erase(rest, joining.end());
  };
  moveIf([&](InstructionOp op) {
    return outlivesIteration(op) && !hasOneRange(sets, op, iname);
  });
  DenseSet<Value> needed;
  for (size_t next = 0; next < outside.size();) {
    while (next < outside.size())
      needed.insert_range(inputsOf(sets, outside[next++]));
    moveIf([&](InstructionOp op) {
      return llvm::any_of(writtenVariables(op),
                          [&](Value v) { return needed.contains(v); });
    });
  }
}

/// Unless they `mayJoin` an iname, the instructions only become partial.
static void addAxes(KernelOp kernel, Instructions matched, bool mayJoin) {
  KernelSets sets(kernel);
  DenseMap<Operation *, unsigned> launches = numberLaunches(sets);
  llvm::MapVector<TagAttr, AxisUse> axes;
  for (InstructionOp instruction : kernel.getOps<InstructionOp>())
    for (Value iname : loopsOf(instruction))
      if (asIname(iname).isHardware()) {
        AxisUse &axis = axes[asIname(iname).getTagAttr()];
        axis.inames.insert(iname);
        axis.launches.insert(launches[instruction]);
      }
  bool hasAutomaticAxes = llvm::any_of(axes, [](auto &entry) {
    return entry.first.getKind() == TagKind::LocalAuto;
  });

  SmallVector<std::pair<InstructionOp, Value>> additions;
  SmallVector<InstructionOp> partial;
  for (auto &entry : axes) {
    AxisUse &axis = entry.second;
    InameOp iname = asIname(axis.inames.front());
    bool isSettled = mayJoin && axis.inames.size() == 1 &&
                     !(iname.isLocal() && hasAutomaticAxes) &&
                     sets.dataParameters(iname.getResult()).empty();
    // Whoever shares a copy with the axis must stay outside of it, or the
    // checks could not tell that a value flows across its iterations.
    DenseSet<Value> copies;
    for (InstructionOp op : kernel.getOps<InstructionOp>())
      if (op.isWithin(iname))
        for (const Access &access : collectAccesses(op, sets))
          if (access.isWrite && !isSharedAlong(access, iname))
            copies.insert(VariableOp(access.variable));
    auto isCopy = [&](Value variable) { return copies.contains(variable); };
    SmallVector<InstructionOp> joining, outside;
    for (InstructionOp op : matched) {
      if (op.getBody()->empty() || op.getBarrier() ||
          llvm::any_of(loopsOf(op),
                       [&](Value v) { return axis.inames.contains(v); }))
        continue;
      bool isInLaunch = axis.launches.contains(launches[op]);
      bool isShared = writesShared(sets, op, iname);
      if (isSettled && isInLaunch && !isShared &&
          llvm::none_of(writtenVariables(op), isCopy) &&
          llvm::none_of(readVariables(op), isCopy))
        joining.push_back(op);
      else
        outside.push_back(op);
    }
    for (InstructionOp op : kernel.getOps<InstructionOp>())
      if (op.getPartial() && !op.isWithin(iname) &&
          !llvm::is_contained(matched, op))
        outside.push_back(op);
    keepValuesWhole(sets, iname, joining, outside);
    for (InstructionOp op : joining)
      additions.emplace_back(op, iname);
    llvm::append_range(partial, outside);
  }
  for (auto [instruction, iname] : additions)
    instruction.addIname(iname);
  for (InstructionOp instruction : partial)
    instruction.setPartial(true);
}

LogicalResult addInamesForUnusedHwAxes(Transaction &edit, Instructions within) {
  KernelOp kernel = edit.getKernel();
  SmallVector<InstructionOp> all = kernel.list<InstructionOp>();
  auto attempt = [&](bool mayJoin) {
    return edit.apply("add-inames-for-unused-hw-axes", "adding the unused axes",
                      [&](Changes &) {
                        addAxes(kernel, within.empty() ? all : within, mayJoin);
                        return success();
                      });
  };
  {
    ThreadDiagnosticHandler quiet(edit.getContext(), [](Diagnostic &) {});
    if (succeeded(attempt(/*mayJoin=*/true)))
      return success();
  }
  return attempt(/*mayJoin=*/false);
}

const Transformation AddInamesForUnusedHwAxesTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto within = arguments.instructions("within", Arguments::Optional);
      return arguments ? LogicalResult(addInamesForUnusedHwAxes(edit, within))
                       : failure();
    },
    [](Arguments &arguments) { return arguments.hasMatch("within"); }};

} // namespace mlir::loopy
