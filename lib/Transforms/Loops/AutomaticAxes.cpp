// Chooses local axes for inames that are tagged `l.auto`.

#include "LoopyDialect/Transforms/AutomaticAxes.h"
#include "LoopyDialect/Analysis/LoopSurvey.h"
#include "LoopyDialect/Transforms/Inames.h"

#include <map>

namespace mlir::loopy {

static bool isAutomatic(Value iname) {
  return asIname(iname).hasTag(TagKind::LocalAuto);
}

static std::optional<unsigned> localAxis(Value iname) {
  if (!asIname(iname).hasTag(TagKind::Local))
    return std::nullopt;
  return asIname(iname).getTagAttr().getNumber();
}

static bool usesAxis(InstructionOp instruction, unsigned axis) {
  return llvm::any_of(loopsOf(instruction),
                      [&](Value iname) { return localAxis(iname) == axis; });
}

namespace {

class AxisAssigner {
public:
  explicit AxisAssigner(KernelOp kernel);

  LogicalResult run(Changes &changes);

private:
  /// The extent of each local axis of a launch, where it is constant.
  using Group = std::map<unsigned, std::optional<int64_t>>;

  SmallVector<Value> rankByStride(InstructionOp instruction);
  LogicalResult assign(Value iname, const Group &group, Changes &changes);

  KernelSets sets;
  KernelNames names;
  DenseMap<Operation *, unsigned> launches;
  DenseMap<unsigned, Group> groups;
  DenseMap<Value, SmallVector<InstructionOp>> users;
  SetVector<InstructionOp> pending;
};

} // namespace

AxisAssigner::AxisAssigner(KernelOp kernel)
    : sets(kernel), names(kernel), launches(numberLaunches(sets)) {
  DenseSet<std::pair<unsigned, Value>> measured;
  for (InstructionOp instruction : kernel.getOps<InstructionOp>())
    for (Value iname : loopsOf(instruction)) {
      if (isAutomatic(iname)) {
        users[iname].push_back(instruction);
        pending.insert(instruction);
      }
      unsigned launch = launches[instruction];
      if (!localAxis(iname) || !measured.insert({launch, iname}).second)
        continue;
      std::optional<int64_t> length = constantLength(sets, iname);
      auto &extent =
          groups[launch].try_emplace(*localAxis(iname), 1).first->second;
      extent = extent && length ? std::max(extent, length) : std::nullopt;
    }
}

/// The automatic inames of `instruction`, smallest stride first. Strides in
/// other memory decide only where those in global memory do not.
SmallVector<Value> AxisAssigner::rankByStride(InstructionOp instruction) {
  SmallVector<Value> inames =
      llvm::filter_to_vector(loopsOf(instruction), isAutomatic);
  DenseMap<Value, std::array<double, 2>> strides;
  for (Access &access : collectAccesses(instruction, sets))
    for (Value iname : inames)
      strides[iname]
             [access.variable.getEffectiveSpace() != AddressSpace::Global] +=
          approximateStride(sets, access, iname);
  auto rank = [&](Value iname) {
    auto [global, other] = strides.lookup(iname);
    return std::tuple(global == 0, global, other == 0, other);
  };
  llvm::stable_sort(inames,
                    [&](Value a, Value b) { return rank(a) < rank(b); });
  return inames;
}

LogicalResult AxisAssigner::assign(Value iname, const Group &group,
                                   Changes &changes) {
  auto free = llvm::find_if(group, [&](auto &axis) {
    return llvm::none_of(users[iname], [&](InstructionOp user) {
      return usesAxis(user, axis.first);
    });
  });
  asIname(iname).removeTagAttr();
  if (free == group.end())
    return success();

  auto [axis, extent] = *free;
  MLIRContext *context = iname.getContext();
  if (extent && constantLength(sets, iname).value_or(INT64_MAX) > *extent) {
    std::string name = nameOf(iname).str();
    std::string outer = names.freshName(name + "_outer");
    std::string inner = names.freshName(name + "_inner");
    FailureOr<Halves> loops =
        splitLoop(sets, changes, iname, *extent, outer, inner);
    if (failed(loops))
      return failure();
    iname = loops->inner;
  }
  asIname(iname).setTagAttr(TagAttr::get(context, TagKind::Local, axis));
  return success();
}

LogicalResult AxisAssigner::run(Changes &changes) {
  for (InstructionOp instruction : pending) {
    const Group &group = groups[launches[instruction]];
    for (Value iname : rankByStride(instruction))
      if (failed(assign(iname, group, changes)))
        return failure();
    for (auto &[axis, extent] : group)
      if (!usesAxis(instruction, axis))
        instruction.setPartial(true);
  }
  for (InameOp unused : sets.getKernel().getOps<InameOp>())
    if (isAutomatic(unused))
      unused.removeTagAttr();
  return success();
}

LogicalResult assignAutomaticAxes(KernelOp kernel) {
  if (llvm::none_of(kernel.getOps<InameOp>(), isAutomatic))
    return success();
  Transaction edit(kernel);
  auto assign = [&](Changes &changes) {
    return AxisAssigner(kernel).run(changes);
  };
  if (failed(edit.apply("", "fitting the l.auto inames to the group", assign)))
    return failure();
  return edit.commit();
}

} // namespace mlir::loopy
