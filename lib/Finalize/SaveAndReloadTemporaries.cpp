// Carries private and local temporaries across global barriers.

#include "LoopyDialect/Analysis/Grid.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Analysis/Liveness.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Analysis/Validator.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Additions.h"
#include "LoopyDialect/Transforms/AutomaticAxes.h"
#include "LoopyDialect/Transforms/LaunchPasses.h"
#include "LoopyDialect/Transforms/Launches.h"
#include "LoopyDialect/Transforms/Prepare.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "LoopyDialect/Transforms/Variables.h"

namespace mlir::loopy {

namespace {

/// What the storages of one launch share.
struct Launch {
  std::unique_ptr<Grid> grid;
  /// The instructions that were added to it.
  SmallVector<InstructionOp> transfers;
};
using Launches = DenseMap<Operation *, Launch>;

/// Saves and reloads one storage. The copies are made within the hardware
/// inames of the instructions that use it, so they change no grid.
class Saver {
public:
  Saver(Additions &additions, LiveStorage &live, Launches &launches)
      : additions(additions), sets(additions.sets), live(live),
        launches(launches) {}

  LogicalResult run();

private:
  InFlightDiagnostic refuse(Location loc) {
    return emitError(loc) << "cannot save '" << temporary.getName()
                          << "', because ";
  }
  bool isLocal() {
    return temporary.getEffectiveSpace() == AddressSpace::Local;
  }
  LogicalResult chooseVariable();
  /// The inames of `instruction` that tell the temporary's copies apart.
  SmallVector<Value> copyInames(InstructionOp instruction);
  LogicalResult chooseAxes();
  AffineExpr measureAxis(TagAttr tag, Layout &layout);
  LogicalResult createSlot();
  FailureOr<SmallVector<Value>> addElementInames(const Grid &grid,
                                                 StringRef mode);
  FailureOr<InstructionOp> addTransfer(const Grid &grid, Operation *position,
                                       ValueRange inames, bool isSave);
  LogicalResult addTransfers(LaunchUse &use, bool isSave);

  Additions &additions;
  KernelSets &sets;
  LiveStorage &live;
  Launches &launches;
  VariableOp temporary, slot;
  SmallVector<TagAttr> axes;
  /// What the next transfer waits for.
  SmallVector<Value> previous;
};

} // namespace

/// Of several names for the storage, takes one whose elements cover the others.
LogicalResult Saver::chooseVariable() {
  auto bytes = [](VariableOp variable) {
    auto size = variable.getLayout().getConstantSize(variable.getContext());
    return size ? *size * dtypeSize(variable.getDtype()) : INT64_MAX;
  };
  temporary =
      *llvm::max_element(live.variables, [&](VariableOp a, VariableOp b) {
        return bytes(a) < bytes(b);
      });
  for (VariableOp other : live.variables)
    if (other != temporary && !findDifference(other, temporary).empty() &&
        (bytes(temporary) == INT64_MAX || temporary.getStrides() ||
         temporary.getOffset() || temporary.getDtype().isInteger(1)))
      return refuse(temporary.getLoc())
             << "it may not cover all of '" << other.getName()
             << "', which shares its storage";
  return success();
}

SmallVector<Value> Saver::copyInames(InstructionOp instruction) {
  return llvm::filter_to_vector(instruction.getWithin(), [&](Value iname) {
    return isLocal() ? asIname(iname).isGroup() : asIname(iname).isHardware();
  });
}

LogicalResult Saver::chooseAxes() {
  for (LaunchUse &use : live.uses)
    for (InstructionOp writer : use.writers)
      if (use.leavesValues)
        for (Value iname : copyInames(writer))
          if (!llvm::is_contained(axes, asIname(iname).getTagAttr()))
            axes.push_back(asIname(iname).getTagAttr());
  llvm::sort(axes, [](TagAttr a, TagAttr b) {
    return std::pair(a.getKind(), b.getNumber()) <
           std::pair(b.getKind(), a.getNumber());
  });
  for (LaunchUse &use : live.uses)
    for (InstructionOp user : use.needsEarlierValues ? use.users : use.writers)
      for (TagAttr tag : axes)
        if ((use.needsEarlierValues || use.leavesValues) &&
            !Grid::Axis{tag}.inameAmong(user.getWithin()))
          return refuse(user.getLoc())
                 << "it has a copy for each index of " << tag.str()
                 << ", and instruction '" << user.getName()
                 << "' does not use that axis";
  return success();
}

/// An extent that holds the index of every transfer along one hardware axis.
AffineExpr Saver::measureAxis(TagAttr tag, Layout &layout) {
  AffineExpr sum = getAffineConstantExpr(0, tag.getContext());
  isl::PwAff largest;
  for (LaunchUse &use : live.uses) {
    if (!use.needsEarlierValues && !use.leavesValues)
      continue;
    const Grid &grid = *launches[use.launch].grid;
    SetVector<Value> inames;
    for (InstructionOp user : use.users)
      if (Value iname = Grid::Axis{tag}.inameAmong(user.getWithin()))
        inames.insert(iname);
    for (Value iname : inames) {
      SmallVector<Value> loops(grid.getHostLoops());
      loops.push_back(iname);
      AffineExpr last = boundOver(sets, grid.copyIndex(iname, temporary),
                                  sets.instances(loops), true, layout);
      if (!last)
        return {};
      isl::PwAff extent = sets.affine(last + 1, layout.parameters);
      largest = largest
                    ? isl::own(isl_pw_aff_max(largest.copy(), extent.copy()))
                    : extent;
      sum = sum + last + 1;
    }
  }
  AffineExpr extent = boundOver(
      sets, largest, isl::lt(sets.constant(0), largest), true, layout);
  return extent ? extent : sum;
}

LogicalResult Saver::createSlot() {
  Layout own = temporary.getLayout(), layout;
  layout.parameters = own.parameters;
  for (TagAttr tag : axes)
    if (!layout.extents.emplace_back(measureAxis(tag, layout)))
      return refuse(temporary.getLoc())
             << "the kernel's arguments do not bound the axis " << tag.str();
  llvm::append_range(layout.extents, own.extents);
  // Neighbouring work-items get neighbouring addresses.
  if (!isLocal() && !axes.empty() && !own.extents.empty()) {
    int64_t rank = layout.extents.size(), count = axes.size();
    for (int64_t axis = 0; axis < rank; ++axis)
      layout.axes.push_back(axis < count ? count - 1 - axis
                                         : rank - 1 - axis + count);
  }
  slot = additions.addTemporary(
      temporary.getLoc(), temporary.getName() + "_save_slot",
      temporary.getDtype(), AddressSpace::Global, layout);
  return success();
}

FailureOr<SmallVector<Value>> Saver::addElementInames(const Grid &grid,
                                                      StringRef mode) {
  Layout layout = temporary.getLayout();
  size_t parallel =
      isLocal() ? llvm::count_if(grid.getAxes(),
                                 [](auto &axis) { return axis.isLocal(); })
                : 0;
  SmallVector<Value> inames;
  isl::Set box = sets.universe();
  for (auto [axis, extent] : llvm::enumerate(layout.extents)) {
    TagAttr tag;
    if (axis + parallel >= layout.extents.size())
      tag = TagAttr::get(slot.getContext(), TagKind::LocalAuto, 0);
    inames.push_back(additions.addIname(
        slot.getLoc(),
        temporary.getName() + "_" + mode + "_axis_" + Twine(axis), tag));
    isl::PwAff index = sets.of(inames.back());
    box = box & isl::le(sets.constant(0), index) &
          isl::lt(index, sets.affine(extent, layout.parameters));
  }
  if (!inames.empty() &&
      failed(additions.addDomain(slot.getLoc(), inames, {}, box)))
    return failure();
  return inames;
}

FailureOr<InstructionOp> Saver::addTransfer(const Grid &grid,
                                            Operation *position,
                                            ValueRange inames, bool isSave) {
  StringRef mode = isSave ? "save" : "reload";
  auto element = addElementInames(grid, mode);
  if (failed(element))
    return failure();
  SmallVector<Value> within(grid.getHostLoops());
  llvm::append_range(within, inames);
  isl::Set known = sets.instances(within);
  llvm::append_range(within, *element);
  InstructionOp transfer = additions.addInstruction(
      position, temporary.getName() + "_" + mode, within, previous);
  transfer.setPartial(true);
  if (isSave)
    transfer->moveAfter(position);

  Location loc = transfer.getLoc();
  auto builder = OpBuilder::atBlockEnd(transfer.getBody());
  SmallVector<Value> cell;
  for (TagAttr tag : axes) {
    Value iname = Grid::Axis{tag}.inameAmong(inames);
    isl::PwAff index = grid.copyIndex(iname, temporary);
    cell.push_back(isl::toInteger(sets.of(iname) - index) == 0
                       ? iname
                       : buildFunction(builder, loc, index, known));
    if (!cell.back())
      return refuse(loc) << "the range of '" << nameOf(iname)
                         << "' is too complex";
  }
  llvm::append_range(cell, *element);
  Value value = LoadOp::create(builder, loc, isSave ? temporary : slot,
                               isSave ? *element : cell);
  StoreOp::create(builder, loc, value, isSave ? slot : temporary,
                  isSave ? cell : *element);
  return transfer;
}

LogicalResult Saver::addTransfers(LaunchUse &use, bool isSave) {
  const Grid &grid = *launches[use.launch].grid;
  SmallVector<SmallVector<Value>, 1> done;
  for (InstructionOp user : isSave ? use.writers : use.users) {
    // A reload within a further iname would hide a value's flow across it.
    auto inames = llvm::filter_to_vector(copyInames(user), [&](Value iname) {
      return llvm::is_contained(axes, asIname(iname).getTagAttr());
    });
    if (llvm::any_of(done, [&](ArrayRef<Value> other) {
          return std::is_permutation(other.begin(), other.end(), inames.begin(),
                                     inames.end());
        }))
      continue;
    done.push_back(inames);
    auto transfer = addTransfer(
        grid, isSave ? use.users.back() : use.users.front(), inames, isSave);
    if (failed(transfer))
      return failure();
    launches[use.launch].transfers.push_back(*transfer);
    previous = {transfer->getResult()};
  }
  return success();
}

LogicalResult Saver::run() {
  if (failed(checkOwnCopy(live)))
    return failure();
  if (live.variables.empty())
    return success();
  if (failed(chooseVariable()) || failed(chooseAxes()) || failed(createSlot()))
    return failure();
  // All accesses to the temporary and its slot form one chain.
  Value lastTransfer;
  for (LaunchUse &use : live.uses) {
    if (use.needsEarlierValues) {
      if (failed(addTransfers(use, /*isSave=*/false)))
        return failure();
      lastTransfer = previous.front();
    }
    previous.clear();
    for (InstructionOp user : use.users) {
      if (lastTransfer)
        user.addDependency(asInstruction(lastTransfer));
      previous.push_back(user);
    }
    if (use.leavesValues) {
      if (failed(addTransfers(use, /*isSave=*/true)))
        return failure();
      lastTransfer = previous.front();
    }
  }
  return success();
}

/// Puts each instruction between the global barriers around its launch, so that
/// the next linearization has the same launches.
static void pinToLaunches(KernelOp kernel, const Launches &launches) {
  InstructionOrder order(kernel);
  InstructionOp lastBarrier;
  SmallVector<InstructionOp> since;
  SmallVector<std::pair<InstructionOp, InstructionOp>> edges;
  auto require = [&](InstructionOp earlier, InstructionOp later) {
    if (earlier && !order.precedes(earlier, later))
      edges.emplace_back(earlier, later);
  };
  kernel.getSchedule().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<LaunchOp>(op)) {
      llvm::append_range(since, instructionsUnder(op));
      llvm::append_range(since, launches.at(op).transfers);
      return WalkResult::skip();
    }
    if (auto run = dyn_cast<RunOp>(op)) {
      since.push_back(run.getInstructionOp());
      for (InstructionOp instruction : since)
        require(lastBarrier, instruction);
      lastBarrier = since.pop_back_val();
      for (InstructionOp instruction : std::exchange(since, {}))
        require(instruction, lastBarrier);
    }
    return WalkResult::advance();
  });
  for (InstructionOp instruction : since)
    require(lastBarrier, instruction);
  for (auto [earlier, later] : edges)
    later.getAfterMutable().append(earlier.getResult());
}

/// Copies through a slot would hide that the space is wider than the meant one.
static LogicalResult checkMeantSpace(VariableOp variable) {
  auto meant = variable->getAttrOfType<StringAttr>(meantSpaceMark);
  if (!meant ||
      symbolizeAddressSpace(meant.getValue()) >= variable.getEffectiveSpace())
    return success();
  InFlightDiagnostic error = emitError(variable.getLoc());
  error << "cannot save '" << variable.getName()
        << "' across a launch: this schedule keeps the result only if it is "
        << meant.getValue();
  blamePasses(error, variable.getResult());
  return error;
}

static LogicalResult saveAndReload(KernelOp kernel) {
  if (failed(linearize(kernel)))
    return failure();
  Additions additions(kernel);
  auto storages = findLiveAcrossLaunches(additions.sets);
  if (!storages.empty()) {
    Launches launches;
    kernel.getSchedule().walk([&](LaunchOp launch) {
      launches[launch].grid = std::make_unique<Grid>(additions.sets, launch);
    });
    for (LiveStorage &live : storages)
      if (llvm::any_of(live.variables,
                       [](VariableOp variable) {
                         return failed(checkMeantSpace(variable));
                       }) ||
          failed(Saver(additions, live, launches).run()))
        return failure();
    pinToLaunches(kernel, launches);
  }
  dropSchedule(kernel);
  return success();
}

FailureOr<SmallVector<VariableOp>> saveAndReloadTemporaries(Transaction &edit) {
  KernelOp kernel = edit.getKernel();
  if (kernel.getFunction())
    return emitError(kernel.getLoc())
           << "cannot save the temporaries of the function '"
           << kernel.getSymName() << "', which has no launches of its own";
  StringRef pass = "save-and-reload-temporaries";
  FailureOr<SmallVector<VariableOp>> added;
  auto steps = [&]() -> LogicalResult {
    if (failed(prepareKernel(edit)))
      return failure();
    return added = edit.collect<VariableOp>([&] {
      return edit.rewrite(pass, [&] { return saveAndReload(kernel); });
    });
  };
  if (failed(edit.group(pass, steps)))
    return failure();
  return added;
}

LogicalResult saveAcrossAddedBarriers(KernelOp kernel) {
  auto barriers = llvm::filter_to_vector(
      kernel.getOps<InstructionOp>(), [](InstructionOp instruction) {
        BarrierOp barrier = instruction.getBarrier();
        return barrier && barrier.isGlobal();
      });
  if (barriers.empty() || kernel.getSchedule() ||
      !llvm::all_of(barriers, [](InstructionOp op) { return op.getPartial(); }))
    return success();
  return failed(saveAndReload(kernel)) ? failure()
                                       : assignAutomaticAxes(kernel);
}

const Transformation SaveAndReloadTemporariesTransformation = {
    [](Transaction &edit, Arguments &) -> LogicalResult {
      return saveAndReloadTemporaries(edit);
    },
    [](Arguments &arguments) { return !arguments.getKernel().getFunction(); },
    [](ModuleOp module, Arguments &arguments) {
      if (arguments.text("kernel").empty())
        arguments.set("kernel", arguments.text("entrypoint"));
      return SaveAndReloadTemporariesTransformation.applyToKernels(module,
                                                                   arguments);
    }};

} // namespace mlir::loopy
