// Turns a schedule's sets into bounds and guards. Each part of the tree is
// restricted to the points of the inames that all its instructions share, so no
// union of their domains is ever formed.

#include "Plan.h"
#include "FullTiles.h"
#include "LoopyDialect/Analysis/EarlyExits.h"
#include "ScheduleNodes.h"
#include "Statements.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy {

using isl::own;

/// The most operations that unrolling may multiply a kernel to.
static constexpr int64_t maxUnrolledOps = 2'000'000;
/// Full tiles get code of their own where all versions together stay below so
/// many operations, and so many versions.
static constexpr int64_t maxVersionedOps = 200'000, maxVersions = 4;
/// A larger body gains little from losing its guards.
static constexpr int64_t maxTileOps = 4'000;

void Step::walk(function_ref<void(const Step &)> visit) const {
  visit(*this);
  for (const std::vector<Step> *steps : {&body, &otherwise, &afterBlock})
    for (const Step &step : *steps)
      step.walk(visit);
}

namespace {

using Steps = std::vector<Step>;
using Node = ScheduleNode;

class Planner {
public:
  Planner(KernelSets &sets, const PlanOptions &options)
      : sets(sets), tiles(sets, options.loopsOverItems),
        versionsBarriers(options.versionsBarriers) {
    if (options.speculates)
      speculation.emplace(sets, tiles);
  }
  FailureOr<Steps> plan();

private:
  void planHost(ArrayRef<Node> nodes, const isl::Set &known, Steps &out);
  void planLaunch(const Node &node, const isl::Set &known, Steps &out);
  void planGroup(ArrayRef<Node> nodes, const isl::Set &known, Steps &out);
  void planGroupLoop(const Node &node, const isl::Set &known, Steps &out);
  void planRun(ArrayRef<Node> nodes, const isl::Set &known, Steps &out);
  void planNode(const Node &node, const isl::Set &known, Steps &out);
  void planCollective(const Node &node, Steps &out);
  bool planVector(const Node &node, Value lane, Step &unrolled,
                  const isl::Set &known);

  using PlanBody = function_ref<void(const isl::Set &known, Steps &out)>;
  void planLoop(const Node &node, Value iname, const isl::Set &known,
                Steps &out, PlanBody body);
  void planUnrolled(const Node &node, Value iname, const isl::Set &points,
                    const LoopRange &range, const isl::Set &known, Steps &out,
                    PlanBody body);
  void planGuard(Location loc, const isl::Set &points, const isl::Set &known,
                 Steps &out, PlanBody body);

  /// When the tile of `nodes` that `inames` select is full; null if it should
  /// have no code of its own.
  isl::Set findFullTile(ArrayRef<Node> nodes, ValueRange inames,
                        const isl::Set &known);
  bool mayVersion(ArrayRef<Node> nodes) const {
    return versionsBarriers || llvm::none_of(nodes, [](const Node &node) {
             return node.isCollective;
           });
  }
  /// Plans `body` once for where `test`, if not null, holds and once for the
  /// rest.
  void planVersions(Location loc, const isl::Set &test, const isl::Set &known,
                    Steps &out, PlanBody body);

  /// Whether `node` is a loop with a bound that has been read from data. That
  /// has no value in the gaps of the domains around it.
  bool readsBound(const Node &node) const {
    return node.iname &&
           (!sets.dataParameters(node.iname).empty() || findExit(node));
  }
  /// The flag that ends the loop `node`, if all who enter it have set it, and
  /// agree on it where they must.
  static VariableOp findExit(const Node &node);
  /// The bound inames that all statements of `nodes` are within.
  SmallVector<Value> sharedInames(ArrayRef<Node> nodes) const;
  /// Their points, without the data bounds that `nodes` have yet to write.
  isl::Set pointsOf(ArrayRef<Node> nodes);
  SetExpression checked(SetExpression expression, Location loc);
  /// Reports the first error only.
  void refuse(Location loc, const Twine &message, StringRef remedy = "");

  KernelSets &sets;
  FullTiles tiles;
  bool versionsBarriers;
  std::optional<Speculation> speculation;
  DenseSet<Value> bound;
  /// Guards by their points and context, which the entries keep alive.
  DenseMap<std::pair<isl_set *, isl_set *>, std::array<isl::Set, 3>> guards;
  int64_t copies = 1, unrolledOps = 0, versions = 1;
  bool hasFailed = false;
};

} // namespace

void Planner::refuse(Location loc, const Twine &message, StringRef remedy) {
  if (std::exchange(hasFailed, true))
    return;
  InFlightDiagnostic error = emitError(loc, message.str());
  if (!remedy.empty())
    error.attachNote() << remedy;
}

SetExpression Planner::checked(SetExpression expression, Location loc) {
  if (!expression)
    refuse(loc, "the domain is too complex: isl gave up on its loop bounds");
  return expression;
}

VariableOp Planner::findExit(const Node &node) {
  VariableOp flag = node.holdsLaunch ? nullptr : findExitFlag(node.iname);
  if (!flag || (node.isCollective && variesInGroup(flag)))
    return {};
  auto isShared = [&](Value iname) {
    return asIname(iname).isSequential() ||
           llvm::is_contained(*node.common, iname);
  };
  for (Operation *user : flag->getUsers())
    if (isa<StoreOp, SubarrayOp>(user) &&
        !llvm::all_of(user->getParentOfType<InstructionOp>().getWithin(),
                      isShared))
      return {};
  return flag;
}

SmallVector<Value> Planner::sharedInames(ArrayRef<Node> nodes) const {
  bool isUniform = nodes[0].isCollective || nodes[0].holdsLaunch;
  return llvm::filter_to_vector(*nodes[0].common, [&](Value iname) {
    return bound.contains(iname) && !(isUniform && asIname(iname).isLocal()) &&
           llvm::all_of(nodes.drop_front(), [&](const Node &node) {
             return llvm::is_contained(*node.common, iname);
           });
  });
}

isl::Set Planner::pointsOf(ArrayRef<Node> nodes) {
  SmallVector<Value> inames = sharedInames(nodes);
  isl::Set points = sets.instances(inames);
  if (nodes[0].holdsLaunch)
    return sets.withoutData(points);
  if (llvm::all_of(nodes, std::mem_fn(&Node::mayOverrun)))
    return speculation->widen(points);
  SmallVector<Value> unknown = sets.dataParameters(inames);
  llvm::erase_if(unknown, [&](Value data) {
    return !(nodes[0].isCollective && variesInGroup(data)) &&
           llvm::none_of(nodes, [&](const Node &node) {
             return llvm::is_contained(node.writtenBounds, data);
           });
  });
  return isl::projectOut(points, sets.ids(unknown));
}

void Planner::planGuard(Location loc, const isl::Set &points,
                        const isl::Set &known, Steps &out, PlanBody body) {
  auto [entry, isNew] = guards.try_emplace({points.get(), known.get()});
  if (isNew) {
    sets.getContext().renewBudget();
    isl::Set test = isl::isEmpty(points & known) == isl::Answer::Yes
                        ? sets.nothing()
                        : isl::gist(points, known);
    entry->second = {test ? test : points, points, known};
  }
  isl::Set test = entry->second[0];
  if (isl::isUniverse(test))
    return body(known, out);
  if (isl_set_plain_is_empty(test.get()) == isl_bool_true)
    return;
  sets.getContext().renewBudget();
  Step guard{Step::Kind::Guard, loc};
  guard.test = checked(SetExpression(test, relax(known)), loc);
  body(isl_set_n_basic_set(test.get()) == 1 ? known & test : known, guard.body);
  if (!guard.body.empty())
    out.push_back(std::move(guard));
}

isl::Set Planner::findFullTile(ArrayRef<Node> nodes, ValueRange inames,
                               const isl::Set &known) {
  if (versions >= maxVersions || inames.empty() || nodes[0].holdsLaunch ||
      !mayVersion(nodes))
    return {};
  if (llvm::sum_of(llvm::map_range(
          nodes, [](const Node &node) { return node.ops; })) > maxTileOps)
    return {};
  SmallVector<isl::Set> domains;
  DenseSet<isl_set *> seen;
  forEachStatement(nodes, [&](const Node &node) {
    if (isl::Set domain = sets.instances(*node.common);
        seen.insert(domain.get()).second)
      domains.push_back(domain);
  });
  isl::Set full = tiles.findCondition(domains, inames, bound, known);
  if (!full)
    return {};
  double size = 0, overrunning = 0;
  forEachStatement(nodes, [&](const Node &node) {
    double ops = node.ops;
    for (Value iname : *node.common)
      if (!bound.contains(iname) && isUnrolled(asIname(iname)))
        ops *= tiles.countValues(iname).value_or(maxTileOps);
    size += ops;
    overrunning += node.mayOverrun ? ops : 0;
  });
  // A group at the edge then does most of its work without guards anyway.
  if (asIname(inames[0]).isGroup() && 2 * overrunning > size)
    return {};
  return 2 * size * copies * versions <= maxVersionedOps ? full : isl::Set();
}

void Planner::planVersions(Location loc, const isl::Set &test,
                           const isl::Set &known, Steps &out, PlanBody body) {
  if (!test)
    return body(known, out);
  llvm::SaveAndRestore doubled(versions, 2 * versions);
  Step choice{Step::Kind::Guard, loc};
  choice.test = checked(SetExpression(test, relax(known)), loc);
  body(known & test, choice.body);
  body(known, choice.otherwise);
  out.push_back(std::move(choice));
}

void Planner::planUnrolled(const Node &node, Value iname,
                           const isl::Set &points, const LoopRange &range,
                           const isl::Set &known, Steps &out, PlanBody body) {
  auto unrolled = findUnrolledRange(sets, points & known, range, iname);
  if (!unrolled)
    return refuse(
        node.loc,
        "'" + nameOf(iname) + "' is tagged " +
            asIname(iname).getTagAttr().str() +
            ", but its trip count has no constant bound",
        "split it and tag the inner iname, or bound it with --assume");
  auto [first, count] = *unrolled;
  Step step{Step::Kind::Unrolled, node.loc};
  step.iname = iname;
  step.count = count;
  step.lower.push_back(checked(SetExpression(first, relax(known)), node.loc));
  isl::Set inside = known & isl::le(first, sets.of(iname)) &
                    isl::lt(sets.of(iname), first + sets.constant(count));
  if (count > maxUnrolledOps / copies)
    return refuse(node.loc, "unrolling '" + nameOf(iname) +
                                "' would make more than " +
                                Twine(maxUnrolledOps) + " operations");
  llvm::SaveAndRestore multiplied(copies, copies * count);
  if (!planVector(node, iname, step, inside))
    body(inside, step.body);
  out.push_back(std::move(step));
}

/// Turns `unrolled` into a vector statement, if `lane` is the last and is
/// `vec`.
bool Planner::planVector(const Node &node, Value lane, Step &unrolled,
                         const isl::Set &known) {
  if (!asIname(lane).hasTag(TagKind::Vector) || unrolled.count < 2 ||
      unrolled.count > 64 || node.isCollective ||
      sharedInames(node).size() < node.common->size() ||
      !canVectorize(node.instruction, lane))
    return false;
  unrolled.kind = Step::Kind::VectorStatement;
  unrolled.instruction = node.instruction;
  if (isl::Set test = isl::gist(pointsOf(node), known); !isl::isUniverse(test))
    unrolled.test = checked(SetExpression(test, relax(known)), node.loc);
  return true;
}

void Planner::planLoop(const Node &node, Value iname, const isl::Set &known,
                       Steps &out, PlanBody body) {
  bound.insert(iname);
  llvm::scope_exit unbind([&] { bound.erase(iname); });
  isl::Set points = pointsOf(node);
  if (isl::isEmpty(points & known) == isl::Answer::Yes)
    return;
  LoopRange range = findRange(sets, points, known, iname);
  InameOp op = asIname(iname);
  if (!node.holdsLaunch && isUnrolled(op))
    return planUnrolled(node, iname, points, range, known, out, body);
  VariableOp exitFlag = iname == node.iname ? findExit(node) : nullptr;
  if (range.upper.empty() && node.holdsLaunch && isEndless(sets, iname))
    return refuse(node.loc,
                  "the loop '" + op.getName() +
                      "' has no upper bound, and holds a global barrier",
                  "in the place of such a 'while', call the kernel once for "
                  "each iteration");
  if (range.lower.empty() || (range.upper.empty() && !exitFlag))
    return refuse(
        node.loc,
        "the loop '" + op.getName() + "' has no " +
            (range.lower.empty() ? "lower" : "upper") +
            " bound that is known when it starts",
        sets.dataParameters(iname).empty() ? ""
        : node.holdsLaunch
            ? "a loop around a global barrier cannot be bounded by data"
            : "a bound that is read from data must be written outside the "
              "loop");

  Step whole{Step::Kind::Loop, node.loc};
  isl::Set plainlyKnown = relax(known);
  auto express = [&](isl_pw_aff *function) {
    return checked(SetExpression(own(function), plainlyKnown), node.loc);
  };
  for (const isl::PwAff &limit : range.lower)
    whole.lower.push_back(express(isl_pw_aff_ceil(limit.copy())));
  auto endAfter = [&](const isl::PwAff &limit) {
    return express(isl_pw_aff_floor((limit + sets.constant(1)).release()));
  };
  for (const isl::PwAff &limit : range.upper)
    whole.upper.push_back(endAfter(withoutLocalInames(limit, known)));
  if (range.stride > 1)
    whole.phase = express(range.phase.copy());
  auto addLoop = [&](Step::Slab slab = Step::Slab::Whole) -> Step & {
    sets.getContext().renewBudget();
    return out.emplace_back(Step{Step::Kind::Loop, node.loc, nullptr, iname,
                                 SetExpression(), whole.lower, whole.upper,
                                 range.stride, whole.phase, slab});
  };
  auto inRange = [&](int64_t first = 0, int64_t last = 0) {
    sets.getContext().renewBudget();
    return known & range.facts(sets, iname, first, last);
  };
  if (exitFlag) {
    addLoop().exitFlag = exitFlag;
    return body(inRange(), out.back().body);
  }

  if (auto slabs = op.getSlabs();
      slabs && range.stride == 1 && !node.holdsLaunch) {
    int64_t first = (*slabs)[0], last = (*slabs)[1];
    if (first)
      body(inRange(), addLoop(Step::Slab::First).body);
    body(inRange(first, last), addLoop(Step::Slab::Bulk).body);
    if (last)
      body(inRange(first), addLoop(Step::Slab::Last).body);
    return;
  }

  // Where the full tiles come first, they get a loop of their own.
  isl::Set inside = inRange(), full = findFullTile(node, iname, inside);
  isl::PwAff lastFull =
      full ? findSoleUpperBound(sets, full, iname) : isl::PwAff();
  if (!lastFull)
    return planVersions(node.loc, full, inside, addLoop().body, body);
  llvm::SaveAndRestore doubled(versions, 2 * versions);
  SetExpression middle = endAfter(lastFull);
  addLoop().upper.push_back(middle);
  body(inside & full, out.back().body);
  addLoop().lower.push_back(middle);
  body(inside, out.back().body);
}

/// The next `ilp` or `vec` iname of a statement to enter, `vec` ones last.
static Value nextLane(const Node &node, const DenseSet<Value> &bound) {
  Value next;
  for (Value iname : *node.common)
    if (asIname(iname).isLane() && !bound.contains(iname) &&
        (!next || asIname(next).hasTag(TagKind::Vector)))
      next = iname;
  return next;
}

void Planner::planNode(const Node &node, const isl::Set &known, Steps &out) {
  if (Value iname = node.iname ? node.iname : nextLane(node, bound))
    return planLoop(
        node, iname, known, out, [&](const isl::Set &inside, Steps &body) {
          planRun(node.iname ? ArrayRef(node.children) : ArrayRef(node), inside,
                  body);
        });
  out.push_back({Step::Kind::Statement, node.loc, node.instruction});
  if (copies == 1)
    return;
  unrolledOps += copies * node.ops / versions;
  if (unrolledOps > maxUnrolledOps)
    refuse(node.loc, "unrolling would make more than " + Twine(maxUnrolledOps) +
                         " operations");
}

/// Plans nodes that one work-item runs by itself.
void Planner::planRun(ArrayRef<Node> nodes, const isl::Set &known, Steps &out) {
  if (hasFailed)
    return;
  // Neighbours with the same inames share a guard, unless one writes a bound.
  SmallVector<ArrayRef<Node>> parts;
  for (ArrayRef<Node> rest = nodes; !rest.empty();) {
    SmallVector<Value> inames = sharedInames(rest.front());
    size_t count = 1;
    while (count < rest.size() && rest[count - 1].writtenBounds.empty() &&
           rest[count].writtenBounds.empty()) {
      SmallVector<Value> next = sharedInames(rest[count]);
      if (!std::is_permutation(next.begin(), next.end(), inames.begin(),
                               inames.end()))
        break;
      ++count;
    }
    parts.push_back(rest.take_front(count));
    rest = rest.drop_front(count);
  }

  // Only the guard just around a statement or a bound from data must be exact.
  bool isLast =
      parts.size() == 1 && llvm::any_of(nodes, [&](const Node &node) {
        return (node.instruction && !nextLane(node, bound)) || readsBound(node);
      });
  isl::Set points = pointsOf(nodes);
  planGuard(nodes[0].loc, isLast ? points : relax(points), known, out,
            [&](const isl::Set &inside, Steps &body) {
              if (parts.size() > 1)
                for (ArrayRef<Node> part : parts)
                  planRun(part, inside, body);
              else
                for (const Node &node : nodes)
                  planNode(node, inside, body);
            });
}

/// Idle work-items take part too, so an operation across a group has no guard.
void Planner::planCollective(const Node &node, Steps &out) {
  Step step{Step::Kind::Collective, node.loc, node.instruction};
  for (Value lane : *node.common) {
    if (!asIname(lane).isLane())
      continue;
    auto [least, greatest] = sets.constantBounds(lane);
    if (!least || !greatest)
      return refuse(node.loc, "'" + nameOf(lane) + "' needs constant bounds");
    Step unrolled{Step::Kind::Unrolled, node.loc, nullptr, lane};
    unrolled.lower.emplace_back(sets.constant(*least), sets.universe());
    unrolled.count = *greatest - *least + 1;
    unrolled.body.push_back(std::move(step));
    step = std::move(unrolled);
  }
  out.push_back(std::move(step));
}

void Planner::planGroupLoop(const Node &node, const isl::Set &known,
                            Steps &out) {
  auto loop = [&](const isl::Set &around, Steps &steps) {
    planLoop(node, node.iname, around, steps,
             [&](const isl::Set &inside, Steps &body) {
               planGroup(node.children, inside, body);
             });
  };
  if (readsBound(node))
    return planGuard(node.loc, pointsOf(node), known, out, loop);
  loop(known, out);
}

/// Plans nodes that the work-items of a group go through together.
void Planner::planGroup(ArrayRef<Node> nodes, const isl::Set &known,
                        Steps &out) {
  while (!nodes.empty()) {
    const Node &node = nodes.front();
    ArrayRef<Node> run =
        nodes.take_until([](const Node &n) { return n.isCollective; });
    nodes = nodes.drop_front(std::max<size_t>(run.size(), 1));
    if (!run.empty())
      planRun(run, known,
              out.emplace_back(Step{Step::Kind::Items, node.loc}).body);
    else if (node.isBarrier())
      out.push_back({Step::Kind::Barrier, node.loc});
    else if (node.instruction)
      planCollective(node, out);
    else
      planGroupLoop(node, known, out);
  }
}

void Planner::planLaunch(const Node &node, const isl::Set &known, Steps &out) {
  Step step{Step::Kind::Launch, node.loc};
  step.launch = std::make_unique<LaunchPlan>(sets, node.launch);
  const Grid &grid = step.launch->grid;
  isl::Set plainlyKnown = relax(known);
  SmallVector<Value> groupInames;
  for (const Grid::Axis &axis : grid.getAxes()) {
    step.launch->extents.push_back(
        checked(SetExpression(axis.extent, plainlyKnown), node.loc));
    for (Value iname : axis.inames) {
      step.launch->lowerBounds[iname] = checked(
          SetExpression(grid.lowerBound(iname), plainlyKnown), node.loc);
      bound.insert(iname);
      if (!axis.isLocal())
        groupInames.push_back(iname);
    }
  }
  isl::Set inside = known & grid.knownRanges(),
           full = mayVersion(node.children) ? tiles.findBulk(grid) : isl::Set();
  if (!full)
    full = findFullTile(node.children, groupInames, inside);
  planVersions(node.loc, full, inside, step.body,
               [&](const isl::Set &facts, Steps &body) {
                 planGroup(node.children, facts, body);
               });
  for (auto &entry : step.launch->lowerBounds)
    bound.erase(entry.first);
  guards.clear();
  out.push_back(std::move(step));
}

void Planner::planHost(ArrayRef<Node> nodes, const isl::Set &known,
                       Steps &out) {
  for (const Node &node : nodes) {
    if (node.launch)
      planLaunch(node, known, out);
    else
      planLoop(node, node.iname, known, out,
               [&](const isl::Set &inside, Steps &body) {
                 planHost(node.children, inside, body);
               });
  }
}

FailureOr<Steps> Planner::plan() {
  isl::Set known = sets.assumptions();
  Steps steps;
  planHost(readSchedule(sets.getKernel(), speculation),
           isl_set_n_basic_set(known.get()) > 1 ? relax(known) : known, steps);
  if (hasFailed)
    return failure();
  return steps;
}

FailureOr<Steps> planKernel(KernelSets &sets, const PlanOptions &options) {
  return Planner(sets, options).plan();
}

} // namespace mlir::loopy
