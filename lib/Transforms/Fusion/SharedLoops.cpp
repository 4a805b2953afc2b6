// Merges the inames of fused kernels, and orders the data flow through them.

#include "Fusion.h"
#include "LoopyDialect/Analysis/AccessTables.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Analysis/LoopNesting.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Legality.h"

#include <deque>
#include <set>

namespace mlir::loopy {

namespace {
/// The points for which an instruction, a reduction or a sweep runs.
struct Statement {
  InstructionOp instruction;
  SmallVector<Value> inames;
  isl::Set points;
};
} // namespace

/// One statement for each distinct list of inames.
static SmallVector<Statement, 0> collectStatements(KernelSets &sets) {
  SmallVector<Statement, 0> statements;
  std::set<SmallVector<void *>> seen;
  for (auto instruction : sets.getKernel().getOps<InstructionOp>()) {
    auto add = [&](SmallVector<Value> outer, ValueRange own) {
      SetVector<Value> inames(llvm::from_range, outer);
      inames.insert_range(own);
      SmallVector<void *> key;
      for (Value iname : inames)
        key.push_back(iname.getAsOpaquePointer());
      if (seen.insert(key).second)
        statements.push_back({instruction, llvm::to_vector(inames),
                              sets.instances(inames.getArrayRef())});
    };
    add({}, instruction.getWithin());
    walkThroughRules(instruction, [&](Operation *op) {
      if (auto reduce = dyn_cast<ReduceOp>(op))
        add(llvm::to_vector(
                llvm::concat<Value>(ValueRange(instruction.getWithin()),
                                    ValueRange(enclosingInames(op)))),
            reduce.getInames());
      else if (auto part = dyn_cast<SubarrayOp>(op))
        add(instruction.getWithin(), part.getSwept());
    });
  }
  return statements;
}

LogicalResult Fusion::mergeIname(InameOp kept, InameOp other) {
  if ((kept.getTag() && other.getTag() && kept.getTag() != other.getTag()) ||
      (kept.getSlabs() && other.getSlabs() &&
       kept.getSlabs() != other.getSlabs()))
    return refuse(kept, other) << "they differ in the tag or the slabs of '"
                               << kept.getName() << "'";
  if (!kept.getTag())
    kept.setTagAttr(other.getTagAttr());
  if (!kept.getSlabs())
    kept.setSlabsAttr(other.getSlabsAttr());
  return success();
}

/// Erases the priorities and assumptions that an earlier op states already.
static void eraseRepeats(KernelOp kernel) {
  SmallVector<Operation *> kept;
  for (Operation &op : llvm::make_early_inc_range(*kernel.getBody())) {
    if (!isa<PriorityOp, AssumeOp>(op))
      continue;
    if (llvm::any_of(kept, [&](Operation *other) {
          return other->getAttrDictionary() == op.getAttrDictionary() &&
                 llvm::equal(other->getOperands(), op.getOperands());
        }))
      op.erase();
    else
      kept.push_back(&op);
  }
}

/// A shared iname keeps its first domain. The later domain keeps its other
/// inames, and gets the shared ones as outer inames.
LogicalResult Fusion::mergeInames() {
  KernelSets sets(fused);
  llvm::StringMap<InameOp> kept;
  IRMapping merged;
  for (InameOp iname : fused.getOps<InameOp>())
    if (auto [entry, isNew] = kept.try_emplace(iname.getName(), iname);
        !isNew) {
      if (failed(mergeIname(entry->second, iname)))
        return failure();
      merged.map(iname.getResult(), entry->second.getResult());
    }
  auto mergedOf = [&](ValueRange inames) {
    return llvm::map_to_vector(
        inames, [&](Value iname) { return merged.lookupOrDefault(iname); });
  };
  SmallVector<Statement, 0> statements = collectStatements(sets);
  for (Statement &statement : statements) {
    SmallVector<Value> inames = mergedOf(statement.inames);
    statement.points =
        substitute(sets, statement.points, statement.inames, inames);
    statement.inames = inames;
  }

  for (DomainOp domain : fused.list<DomainOp>()) {
    auto own = llvm::filter_to_vector(domain.getInames(), [&](Value iname) {
      return !merged.contains(iname);
    });
    if (own.size() == domain.getInames().size())
      continue;
    if (own.empty())
      domain.erase();
    else if (!sets.replaceDomain(domain, own, sets.domain(domain)))
      return emitError(fused.getLoc())
             << "the domain of " << quotedNames(own) << " is too complex";
  }
  for (InameOp iname : fused.list<InameOp>())
    if (Value replacement = merged.lookupOrNull(iname.getResult())) {
      iname.replaceAllUsesWith(replacement);
      iname.erase();
    }
  eraseRepeats(fused);

  sets.refresh();
  if (isl::isEmpty(sets.assumptions()) == isl::Answer::Yes)
    return emitError(fused.getLoc())
           << "cannot fuse kernels whose assumptions contradict each other";
  for (Statement &statement : statements) {
    if (isl::isEqual(statement.points & sets.assumptions(),
                     sets.instances(statement.inames) & sets.assumptions()) ==
        isl::Answer::Yes)
      continue;
    InFlightDiagnostic error = emitError(statement.instruction.getLoc());
    error << "cannot fuse '" << sourceOf(statement.instruction)
          << "', because another kernel has another domain for "
          << quotedNames(statement.inames);
    error.attachNote() << "rename the inames of one kernel, or add assumptions "
                          "under which the domains agree";
    return error;
  }
  return success();
}

namespace {
struct Edge {
  StringRef variable;
  /// The ids of the instructions that write it and of those that use it next.
  SmallVector<StringRef> writers, users;
};
} // namespace

static LogicalResult reportBrokenFlow(KernelSets &sets, const Access &write,
                                      const Access &use,
                                      const Estimate &pairs) {
  InstructionOp writer = write.instruction, user = use.instruction;
  SmallVector<Value> inames = use.getInames();
  auto shared = llvm::filter_to_vector(writer.getWithin(), [&](Value iname) {
    return asIname(iname).isSequential() && llvm::is_contained(inames, iname);
  });
  InFlightDiagnostic error = emitError(user.getLoc());
  error << "sharing the loop " << quotedNames(shared)
        << (pairs.isExact && pairs.set ? " breaks" : " may break")
        << " the data flow of '" << VariableOp(write.variable).getName() << "'";
  if (pairs.isExact && pairs.set) {
    Witness witness(sets, pairs.set);
    error << ": " << witness.iteration(shared, 1) << " uses "
          << witness.element(write.variable) << " before "
          << witness.iteration(shared, 0) << " writes it"
          << witness.arguments();
  }
  error.attachNote() << "rename the iname in one of the kernels before fusing";
  return error;
}

/// Refuses an edge on which some use comes before a write of its element.
static LogicalResult checkEdge(KernelSets &sets, LoopNesting &nesting,
                               const KernelNames &names, const Edge &edge) {
  auto accessesIn = [&](ArrayRef<StringRef> ids, bool writesOnly) {
    SmallVector<Access> accesses;
    for (StringRef id : ids)
      for (Access &access : collectAccesses(names.findInstruction(id), sets))
        if (access.variable.getName() == edge.variable &&
            (access.isWrite || !writesOnly))
          accesses.push_back(access);
    return accesses;
  };
  SmallVector<Access> uses = accessesIn(edge.users, false);
  SmallVector<Access> writes = accessesIn(edge.writers, true);
  AccessIndex index;
  for (const Access &write : writes)
    index.insert(&write);
  for (const Access &use : uses) {
    auto isBroken = [&](const Access &write) {
      if (write.instruction == use.instruction ||
          areTriviallyDisjoint(write, use))
        return false;
      Estimate pairs = findConflicts(sets, write, use);
      pairs.set =
          pairs.set & (sets.universe() - nesting.happensBefore(write, use));
      return isl::isEmpty(pairs.set) != isl::Answer::Yes &&
             failed(reportBrokenFlow(sets, write, use, pairs));
    };
    if (index.anyConflicting(use, isBroken))
      return failure();
  }
  return success();
}

static constexpr size_t mostDirectPairs = 64;

using Nests = SmallVector<SmallVector<InstructionOp>, 1>;

/// Groups instructions by their inames.
static Nests groupByInames(const KernelNames &names, ArrayRef<StringRef> ids) {
  Nests nests;
  DenseMap<ArrayRef<Value>, size_t> positions;
  std::deque<SmallVector<Value>> keys;
  for (StringRef id : ids) {
    InstructionOp instruction = names.findInstruction(id);
    auto [entry, isNew] = positions.try_emplace(
        keys.emplace_back(instruction.getWithin()), nests.size());
    if (isNew)
      nests.emplace_back();
    nests[entry->second].push_back(instruction);
  }
  return nests;
}

/// Makes each of `users` depend on each of `writers`. Many such pairs go
/// through one empty instruction in the loops that they share.
static void orderNests(KernelNames &names, StringRef variable,
                       ArrayRef<InstructionOp> writers,
                       ArrayRef<InstructionOp> users) {
  auto earlier = llvm::map_to_vector(
      writers, [](InstructionOp op) -> Value { return op; });
  InstructionOp writer = writers[0], user = users[0];
  DenseSet<Value> all(llvm::from_range, earlier);
  if (writers.size() * users.size() > mostDirectPairs &&
      llvm::none_of(users,
                    [&](InstructionOp op) { return all.contains(op); })) {
    OpBuilder builder(user);
    auto shared = llvm::filter_to_vector(
        writer.getWithin(), [&](Value iname) { return user.isWithin(iname); });
    earlier = {InstructionOp::create(builder, user.getLoc(),
                                     names.freshId(variable + "_written"),
                                     shared, earlier)};
  }
  for (InstructionOp later : users)
    for (Value instruction : earlier)
      later.addDependency(asInstruction(instruction));
}

static LogicalResult checkEdges(KernelOp fused, ArrayRef<Edge> edges) {
  if (InstructionOrder(fused).hasCycle())
    return emitError(fused.getLoc()) << "the data flow forms a cycle";
  OwningOpRef<KernelOp> copy = expandedCopy(fused);
  if (!copy)
    return failure();
  KernelSets sets(*copy);
  KernelNames names(*copy);
  LoopNesting nesting(sets);
  return success(llvm::all_of(edges, [&](const Edge &edge) {
    return succeeded(checkEdge(sets, nesting, names, edge));
  }));
}

LogicalResult Fusion::addDataFlow(ArrayRef<std::string> texts) {
  KernelNames names(fused);
  SmallVector<Edge, 2> edges;
  for (StringRef text : texts) {
    auto [name, ends] = text.split(':');
    unsigned from = 0, to = 0;
    if (ends.split(':').first.getAsInteger(10, from) ||
        ends.split(':').second.getAsInteger(10, to) || from == to ||
        std::max(from, to) >= parts.size())
      return emitError(fused.getLoc())
             << "the data flow '" << text
             << "' is not a variable and two different kernels, from 0 to "
             << parts.size() - 1 << ", as in 'x:0:1'";
    VariableOp variable = names.requireVariable(name);
    if (!variable)
      return failure();
    Edge &edge = edges.emplace_back(Edge{name});
    for (auto [id, instruction] : parts[from].instructions)
      if (writtenVariables(instruction).contains(variable))
        edge.writers.push_back(instruction.getName());
    for (auto [id, instruction] : parts[to].instructions)
      if (readVariables(instruction).contains(variable) ||
          writtenVariables(instruction).contains(variable))
        edge.users.push_back(instruction.getName());
    if (edge.writers.empty() || edge.users.empty())
      return emitError(fused.getLoc())
             << "the data flow '" << text << "' does not exist, because '"
             << parts[edge.writers.empty() ? from : to].source.getSymName()
             << "' does not " << (edge.writers.empty() ? "write" : "use")
             << " '" << name << "'";
    Nests users = groupByInames(names, edge.users);
    for (ArrayRef<InstructionOp> writers : groupByInames(names, edge.writers))
      for (ArrayRef<InstructionOp> nest : users)
        orderNests(names, name, writers, nest);
  }
  return edges.empty() ? success() : checkEdges(fused, edges);
}

} // namespace mlir::loopy
