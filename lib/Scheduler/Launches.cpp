// Gives each nest its launches.
//
// A loop that carries a dependence stays on the host if there is parallel work
// inside it. What has no parallel loop runs in one work-item, with its
// neighbours.

#include "LoopyDialect/Transforms/Inames.h"
#include "Stages.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

namespace {
/// How a nest has come about, and so what must not be done to it again.
struct Origin {
  bool isVersion = false, isStage = false;
};

class Launcher {
public:
  Launcher(Script &script, Effort effort) : script(script), effort(effort) {}

  bool plan(const Portion &portion, Origin origin = {});
  bool apply();

private:
  struct Launch : Portion {
    bool isParallel;
    /// Whether it holds the parts of a reduction, which are no rows of a
    /// product.
    bool isStage = false;
  };

  bool plan(const Nest &nest, Origin origin);
  bool holdsParallelWork(const Portion &portion);
  bool addVersions(const Nest &nest, const Cases &cases);
  bool shareOut(const Nest &nest, const Sharing &sharing);
  void addSerial(const Nest &nest);
  bool placeTemporaries();
  bool addBarriers();
  /// Keeps all of `steps`, and their launches, or none.
  bool attempt(function_ref<bool()> steps) {
    size_t count = launches.size();
    if (script.attempt(steps))
      return true;
    launches.truncate(count);
    return false;
  }

  Script &script;
  Effort effort;
  SmallVector<Launch, 0> launches;
};
} // namespace

bool isWide(const Machine &machine, const Nest &nest) {
  if (nest.holdsGlobalBarrier ||
      (nest.getGridLoops().empty() && nest.getInnerLanes(32).empty()))
    return false;
  // A GPU's work-item is so slow that even a short loop pays for a launch.
  return nest.work >= (machine.isGpu ? 64 : 1e5) ||
         llvm::any_of(nest.loops, [](const Loop &loop) {
           return !loop.bound && loop.isParallel;
         });
}

/// `portion` with `loop` on the host.
static Portion inside(Portion portion, const Loop &loop) {
  portion.hostLoops.push_back(loop.name);
  return portion;
}

static const Loop *findOutermost(const Nest &nest) {
  const auto *loop =
      llvm::find_if(nest.loops, [](const Loop &each) { return each.isCommon; });
  return loop == nest.loops.end() || loop->isRagged || loop->isScanned ? nullptr
                                                                       : loop;
}

/// Whether a launch for each iteration of the host's loops would pay.
bool Launcher::holdsParallelWork(const Portion &portion) {
  std::optional<SmallVector<Portion, 0>> parts = divide(script, portion);
  return parts && llvm::any_of(*parts, [&](const Portion &part) {
           Nest nest(script, part);
           if (isWide(script.machine, nest) &&
               (nest.work >= 2e3 || !script.machine.isGpu) &&
               (script.machine.isGpu || !nest.getGridLoops().empty()))
             return true;
           const Loop *loop = findOutermost(nest);
           return loop && holdsParallelWork(inside(part, *loop));
         });
}

bool Launcher::addVersions(const Nest &nest, const Cases &cases) {
  Names conditions;
  for (int64_t length : cases.lengths)
    if (conditions.emplace_back(describeShort(script, cases.loop->name, length))
            .empty())
      return false;
  KernelOp kernel = script.getKernel();
  DenseSet<InameOp> known(llvm::from_range, kernel.getOps<InameOp>());
  if (!script.run("add-versions",
                  {{"conditions", conditions},
                   {"outer-inames", nest.hostLoops},
                   {"within", matching(nest.ids)}},
                  "The best schedule depends on the length of '" +
                      cases.loop->name +
                      "', so the host chooses among versions."))
    return false;
  llvm::MapVector<Value, Portion> versions;
  for (InstructionOp instruction : kernel.getOps<InstructionOp>())
    if (ValueRange within = instruction.getWithin();
        !within.empty() && !known.contains(asIname(within[0]))) {
      Portion &version = versions[within[0]];
      version.ids.push_back(instruction.getName().str());
      version.hostLoops = nest.hostLoops;
      version.hostLoops.push_back(nameOf(within[0]).str());
    }
  return llvm::all_of(versions.values(), [&](const Portion &version) {
    return plan(version, {/*isVersion=*/true});
  });
}

/// Splits a reduction into a launch for its parts and one that adds them up.
bool Launcher::shareOut(const Nest &nest, const Sharing &sharing) {
  const Loop &loop = *sharing.loop;
  std::string reason = "There may be too few results to fill the device, so "
                       "groups share the terms of '" +
                       loop.name + "'.";
  std::string part = loop.name;
  if (sharing.length > 1) {
    part = script.freshName(loop.name + "_part");
    if (!script.run("split-iname",
                    {{"iname", loop.name},
                     {"inner-length", sharing.length},
                     {"outer-iname", part}},
                    reason))
      return false;
  }
  if (sharing.most && !loop.isAtMost(sharing.most * sharing.length)) {
    std::string all =
        std::exchange(part, script.freshName(loop.name + "_turn"));
    if (!script.run("split-iname",
                    {{"iname", all},
                     {"inner-length", sharing.most},
                     {"inner-iname", part}},
                    reason))
      return false;
  }
  Names common, axes = {part};
  for (const Loop &each : nest.loops)
    if (each.isCommon)
      common.push_back(each.name);
  SmallVector<const Loop *> grid = nest.getGridLoops();
  for (const Loop *each : llvm::reverse(grid))
    axes.push_back(each->name);
  if (axes.size() != common.size() + 1)
    return false;
  if (nest.runsAlongRows())
    std::rotate(axes.begin(), axes.begin() + 1, axes.end());
  KernelOp kernel = script.getKernel();
  DenseSet<InstructionOp> known(llvm::from_range,
                                kernel.getOps<InstructionOp>());
  if (!script.run("split-reduction-outward", {{"inames", part}}, reason) ||
      !script.run("stage-reduction", {{"iname", part}, {"storage-axes", axes}},
                  reason))
    return false;

  // The second stage is what needs the totals, and what the first does not
  // need.
  InstructionOrder order(kernel);
  Value iname = KernelNames(kernel).findIname(part);
  auto members = llvm::filter_to_vector(
      kernel.getOps<InstructionOp>(), [&](InstructionOp op) {
        return !known.contains(op) ||
               llvm::is_contained(nest.ids, op.getName());
      });
  Portion both = {{}, nest.hostLoops};
  Names second;
  for (InstructionOp op : members) {
    both.ids.push_back(op.getName().str());
    if (op.isWithin(iname))
      continue;
    if (llvm::none_of(members, [&](InstructionOp other) {
          return other.isWithin(iname) && order.precedes(op, other);
        }))
      second.push_back(op.getName().str());
    else if (!script.run("add-inames-to-insn",
                         {{"inames", part},
                          {"insn-match", matching(op.getName().str())}},
                         reason))
      return false;
  }
  return (common.empty() || script.run("duplicate-inames",
                                       {{"inames", common},
                                        {"within", matching(second)},
                                        {"suffix", "_total"}},
                                       reason)) &&
         plan(both, {true, /*isStage=*/true});
}

void Launcher::addSerial(const Nest &nest) {
  if (launches.empty() || launches.back().isParallel ||
      launches.back().hostLoops != nest.hostLoops)
    launches.push_back({{{}, nest.hostLoops}, false});
  llvm::append_range(launches.back().ids, nest.ids);
  const auto *carrier = llvm::find_if(nest.loops, [](const Loop &loop) {
    return !loop.obstacle.empty() && !loop.isAtMost(64);
  });
  if (carrier != nest.loops.end())
    script.remarks.emplace_back(
        KernelNames(script.getKernel()).findIname(carrier->name).getLoc(),
        "the loop '" + carrier->name +
            "' runs in sequence: " + carrier->obstacle);
}

bool Launcher::plan(const Nest &nest, Origin origin) {
  if (effort == Effort::Full && findParallelScan(script.machine, nest)) {
    launches.push_back({nest, true});
    return true;
  }
  const Loop *outermost = findOutermost(nest);
  bool isWideHere = isWide(script.machine, nest);
  if (outermost &&
      (nest.holdsGlobalBarrier ||
       (!outermost->isParallel && (!isWideHere || nest.getWidth() < 32) &&
        holdsParallelWork(inside(nest, *outermost)))))
    return plan(inside(nest, *outermost), origin);
  if (!isWideHere) {
    addSerial(nest);
    return true;
  }
  if (effort == Effort::Full) {
    if (Cases cases = origin.isVersion ? Cases() : findCases(script, nest);
        cases.loop && attempt([&] { return addVersions(nest, cases); }))
      return true;
    if (Sharing sharing =
            origin.isStage ? Sharing() : findSharing(script, nest);
        sharing.loop && attempt([&] { return shareOut(nest, sharing); }))
      return true;
  }
  launches.push_back({nest, true, origin.isStage});
  return true;
}

bool Launcher::plan(const Portion &portion, Origin origin) {
  std::optional<SmallVector<Portion, 0>> parts = divide(script, portion);
  return parts && llvm::all_of(*parts, [&](const Portion &part) {
           return plan(Nest(script, part), origin);
         });
}

/// A temporary is private if one work-item can keep it, and else global.
bool Launcher::placeTemporaries() {
  LoopSurvey &survey = script.getSurvey();
  DenseMap<Operation *, const Launch *> homes;
  for (const Launch &launch : launches)
    for (StringRef id : launch.ids)
      homes[survey.names.findInstruction(id)] = &launch;
  Names global, own;
  for (VariableOp variable : survey.getKernel().getOps<VariableOp>()) {
    ArrayRef<const Access *> accesses = survey.flow.accessesTo(variable);
    if (!variable.isTemporary() || accesses.empty())
      continue;
    const Launch *home = homes[accesses[0]->instruction];
    bool isOwn = llvm::all_of(accesses, [&](const Access *access) {
      return homes[access->instruction] == home;
    });
    if (isOwn && (home->isParallel || !home->hostLoops.empty())) {
      SmallVector<Value> loops = survey.flow.privateLoops(variable);
      bool isFresh = llvm::all_of(home->hostLoops, [&](StringRef host) {
        return llvm::is_contained(namesOf(loops), host);
      });
      isOwn = isFresh &&
              (!variable.getRank() || !home->isParallel ||
               llvm::any_of(loops, [&](Value loop) {
                 return !llvm::is_contained(home->hostLoops, nameOf(loop)) &&
                        survey.canHaveCopies(variable, loop);
               }));
      isOwn &= !loops.empty() || !home->isParallel ||
               (!variable.getRank() &&
                llvm::all_of(accesses, [](const Access *access) {
                  return InstructionOp(access->instruction).getWithin().empty();
                }));
    }
    if (!isOwn && variable.getSpace() != AddressSpace::Global)
      global.push_back(variable.getName().str());
    else if (isOwn && home->isParallel && variable.getRank() &&
             !variable.getSpace())
      own.push_back(variable.getName().str());
  }
  auto place = [&](const Names &names, StringRef space, StringRef reason) {
    return names.empty() ||
           script.run("set-temporary-address-space",
                      {{"temp-var-names", names}, {"address-space", space}},
                      reason);
  };
  return place(global, "global",
               "These temporaries pass between launches or groups.") &&
         place(own, "private", "These are scratch space for one iteration.");
}

bool Launcher::addBarriers() {
  // The first and the last instructions of a launch stand for all.
  auto findEnds = [&](const Launch &launch, bool isFirst) {
    KernelNames names(script.getKernel());
    SetVector<Value> members;
    for (StringRef id : launch.ids)
      members.insert(names.findInstruction(id));
    DenseSet<Value> inner;
    for (Value member : members)
      for (Value earlier : asInstruction(member).getAfter())
        if (members.contains(earlier))
          inner.insert(isFirst ? member : earlier);
    members.remove_if([&](Value member) { return inner.contains(member); });
    return matching(namesOf(members.getArrayRef()));
  };
  for (auto [position, launch] : llvm::enumerate(launches)) {
    bool isLast = position + 1 == launches.size();
    if (isLast && launch.hostLoops.empty())
      break;
    if (!script.run("add-barrier",
                    {{"insn-before", findEnds(launch, false)},
                     {"insn-after",
                      isLast ? "" : findEnds(launches[position + 1], true)},
                     {"within-inames", launch.hostLoops}},
                    "Each nest is a launch of its own."))
      return false;
  }
  return true;
}

bool Launcher::apply() {
  if (llvm::none_of(launches,
                    [](const Launch &launch) { return launch.isParallel; }))
    return true;
  if (!placeTemporaries())
    return false;
  SmallVector<std::pair<std::unique_ptr<Nest>, bool>> nests;
  for (const Launch &launch : launches)
    if (launch.isParallel)
      nests.emplace_back(std::make_unique<Nest>(script, launch),
                         launch.isStage);
  if (!addBarriers())
    return false;
  for (const auto &entry : nests)
    for (auto *map : {mapScan, mapAtomics, mapToMatrixUnits, mapProduct,
                      script.machine.isGpu ? mapToGpu : mapToCpu, mapPlainly})
      if ((effort == Effort::Full || map == mapPlainly) &&
          (!entry.second || (map != mapProduct && map != mapToMatrixUnits)) &&
          script.attempt([&] { return map(script, *entry.first); }))
        break;
  return true;
}

bool formLaunches(Script &script, Effort effort) {
  Portion whole;
  for (InstructionOp instruction : script.getKernel().getOps<InstructionOp>())
    whole.ids.push_back(instruction.getName().str());
  Launcher launcher(script, effort);
  return launcher.plan(whole) && launcher.apply();
}

} // namespace mlir::loopy
