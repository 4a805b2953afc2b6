// The passes that change which loops an instruction is within.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/InstructionPasses.h"
#include "LoopyDialect/Transforms/Legality.h"
#include "Selection.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_ADDINAMESTOINSN
#define GEN_PASS_DEF_REMOVEINAMESFROMINSN
#define GEN_PASS_DEF_ADDINAMESFORUNUSEDHWAXES
#include "LoopyDialect/Transforms/InstructionPasses.h.inc"

/// Calls `edit` for each iname that `options` lists, and keeps all or none.
template <typename Options>
static LogicalResult
forEachIname(KernelOp kernel, const Options &options,
             function_ref<LogicalResult(ArrayRef<InstructionOp>, Value)> edit) {
  auto inames = requireInames(kernel, options.inames, "inames");
  if (failed(inames))
    return failure();
  auto matched = requireInstructions(kernel, options.insnMatch, "insn-match");
  if (failed(matched))
    return failure();
  return editOrRestore(kernel, [&] {
    return success(llvm::all_of(*inames, [&](Value iname) {
      return succeeded(edit(*matched, iname));
    }));
  });
}

LogicalResult addInamesToInsn(KernelOp kernel,
                              const AddInamesToInsnOptions &options) {
  return forEachIname(
      kernel, options, [&](ArrayRef<InstructionOp> matched, Value iname) {
        return repeatInLoop(kernel, matched, iname,
                            "adding the iname '" + nameOf(iname) + "'");
      });
}

/// Whether `instruction` computes with `iname`, or has a loop that it bounds.
static bool dependsOnIname(KernelSets &sets, InstructionOp instruction,
                           Value iname) {
  bool isUsed = false;
  walkThroughRules(instruction, [&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      isUsed |= use.get() == iname && isValueUse(use);
  });
  SetVector<Value> loops = loopsOf(instruction);
  SmallVector<Value> outer = instruction.getWithin();
  if (isUsed || loops.size() == outer.size())
    return isUsed;
  // A reduction's range must be the same in each iteration.
  isl::Set all = sets.instances(loops.getArrayRef());
  return isl::isSubset(isl::projectOut(all, sets.id(iname)) &
                           sets.instances(outer),
                       all) != isl::Answer::Yes;
}

LogicalResult removeInamesFromInsn(KernelOp kernel,
                                   const RemoveInamesFromInsnOptions &options) {
  auto hoist = [&](ArrayRef<InstructionOp> matched,
                   Value iname) -> LogicalResult {
    std::string action = ("removing the iname '" + nameOf(iname) + "'").str();
    auto inside = llvm::filter_to_vector(
        matched, [&](InstructionOp op) { return op.isWithin(iname); });
    KernelSets sets(kernel);
    for (InstructionOp instruction : inside)
      if (dependsOnIname(sets, instruction, iname))
        return emitError(instruction.getLoc())
               << action << " is not possible: '" << instruction.getName()
               << "' uses it";
    if (failed(checkRepeatable(kernel, inside, iname, action)))
      return failure();
    DenseSet<Operation *> isHoisted(inside.begin(), inside.end());
    replaceLoopUses(iname, {},
                    [&](Operation *op) { return isHoisted.contains(op); });
    return success();
  };
  return forEachIname(kernel, options, hoist);
}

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

LogicalResult
addInamesForUnusedHwAxes(KernelOp kernel,
                         const AddInamesForUnusedHwAxesOptions &options) {
  auto matched = selectInstructions(kernel, options.within);
  if (failed(matched))
    return failure();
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
    bool isSettled = axis.inames.size() == 1 &&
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
    SmallVector<InstructionOp> repeated, joining, outside;
    for (InstructionOp op : *matched) {
      if (op.getBody()->empty() || op.getBarrier() ||
          llvm::any_of(loopsOf(op),
                       [&](Value v) { return axis.inames.contains(v); }))
        continue;
      bool isInLaunch = axis.launches.contains(launches[op]);
      bool isShared = writesShared(sets, op, iname);
      if (isInLaunch && isShared &&
          llvm::any_of(writtenVariables(op), [&](Value variable) {
            return readVariables(op).contains(variable);
          }))
        repeated.push_back(op);
      if (isSettled && isInLaunch && !isShared &&
          llvm::none_of(writtenVariables(op), isCopy) &&
          llvm::none_of(readVariables(op), isCopy))
        joining.push_back(op);
      else
        outside.push_back(op);
    }
    for (InstructionOp op : kernel.getOps<InstructionOp>())
      if (op.getPartial() && !op.isWithin(iname) &&
          !llvm::is_contained(*matched, op))
        outside.push_back(op);
    keepValuesWhole(sets, iname, joining, outside);
    for (InstructionOp op : joining)
      additions.emplace_back(op, iname);
    llvm::append_range(partial, outside);
    if (failed(checkRepeatable(kernel, repeated, iname.getResult(),
                               "adding the iname '" + iname.getName() + "'")))
      return failure();
  }
  for (auto [instruction, iname] : additions)
    instruction.addIname(iname);
  for (InstructionOp instruction : partial)
    instruction.setPartial(true);
  return success();
}

namespace {

struct AddInamesToInsnPass
    : KernelPass<impl::AddInamesToInsnBase<AddInamesToInsnPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    return hasInames(op, *inames) && hasMatch(op, asQuery(insnMatch));
  }

  LogicalResult transform(KernelOp op) override {
    return addInamesToInsn(op, {llvm::to_vector(inames), insnMatch});
  }
};

struct RemoveInamesFromInsnPass
    : KernelPass<impl::RemoveInamesFromInsnBase<RemoveInamesFromInsnPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    return hasInames(op, *inames) && hasMatch(op, asQuery(insnMatch));
  }

  LogicalResult transform(KernelOp op) override {
    return removeInamesFromInsn(op, {llvm::to_vector(inames), insnMatch});
  }
};

struct AddInamesForUnusedHwAxesPass
    : KernelPass<
          impl::AddInamesForUnusedHwAxesBase<AddInamesForUnusedHwAxesPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override { return hasMatch(op, within); }

  LogicalResult transform(KernelOp op) override {
    return addInamesForUnusedHwAxes(op, {within});
  }
};

} // namespace
} // namespace mlir::loopy
