// Resolves `dep` and `nosync`, and infers dependencies on single writers.

#include "Importer.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Analysis/Match.h"
#include "llvm/ADT/BitVector.h"

namespace mlir::loopy::knl {

/// Appends to `found` what `selector` names. A pattern never names `self`.
LogicalResult KernelImporter::select(const Selector &selector, unsigned self,
                                     Indices &found) {
  if (auto exact = ids.find(selector.text);
      !selector.isQuery && exact != ids.end()) {
    found.push_back(exact->second);
    return success();
  }
  auto [entry, isNew] = selections.try_emplace(
      (Twine(selector.isQuery ? "?" : "=") + selector.text).str());
  if (isNew) {
    FailureOr<Match> match = Match::parse(selector.isQuery ? selector.text : "",
                                          source.locate(selector.text));
    if (failed(match))
      return failure();
    for (auto [position, other] : llvm::enumerate(instructions))
      if (selector.isQuery ? match->matches(other.op)
                           : matchesGlob(selector.text, other.op.getName()))
        entry->second.push_back(position);
  }
  size_t before = found.size();
  llvm::copy_if(entry->second, std::back_inserter(found),
                [&](unsigned other) { return other != self; });
  if (found.size() > before)
    return success();
  InFlightDiagnostic diagnostic = error(selector.text);
  diagnostic << "no other instruction "
             << (selector.isQuery ? "matches" : "has the id") << " '"
             << selector.text << "'";
  if (!selector.isQuery)
    suggestNearest(diagnostic, selector.text,
                   llvm::map_to_vector(instructions, [](Instruction &other) {
                     return other.op.getName();
                   }));
  return diagnostic;
}

namespace {
/// An inferred dependency.
struct Edge {
  unsigned reader, writer, variable;
};
} // namespace

/// The nodes that `start` reaches over the edges of `graphs`.
static llvm::BitVector reachedFrom(unsigned start,
                                   ArrayRef<ArrayRef<Indices>> graphs) {
  llvm::BitVector reached(graphs[0].size());
  Indices pending = {start};
  while (!pending.empty()) {
    unsigned node = pending.pop_back_val();
    for (ArrayRef<Indices> graph : graphs)
      for (unsigned next : graph[node])
        if (!reached[next]) {
          reached.set(next);
          pending.push_back(next);
        }
  }
  return reached;
}

/// For each node, the position of its component.
static Indices numberComponents(ArrayRef<Indices> graph) {
  Indices numbers(graph.size());
  std::vector<Indices> components = findComponents(graph);
  for (auto [number, members] : llvm::enumerate(components))
    for (unsigned member : members)
      numbers[member] = number;
  return numbers;
}

/// Adds to `inferred` those of `edges` that make no cycle with `stated`.
/// Returns one that makes a cycle with inferred edges alone, if there is one.
static std::optional<Edge> addAcyclic(ArrayRef<Edge> edges,
                                      ArrayRef<Indices> stated,
                                      std::vector<Indices> &inferred) {
  std::vector<Indices> all = stated;
  for (const Edge &edge : edges)
    all[edge.reader].push_back(edge.writer);
  Indices component = numberComponents(all), rank = numberComponents(stated);
  SmallVector<Edge> doubtful;
  for (const Edge &edge : edges)
    if (component[edge.reader] != component[edge.writer] ||
        rank[edge.writer] < rank[edge.reader])
      inferred[edge.reader].push_back(edge.writer);
    else
      doubtful.push_back(edge);

  // An edge to a writer does not change what that writer reaches.
  llvm::stable_sort(doubtful, [](const Edge &a, const Edge &b) {
    return a.writer < b.writer;
  });
  llvm::BitVector byAny, byStated, byInferred;
  for (auto [position, edge] : llvm::enumerate(doubtful)) {
    if (!position || doubtful[position - 1].writer != edge.writer) {
      byAny = reachedFrom(edge.writer, {stated, inferred});
      byStated = reachedFrom(edge.writer, {stated});
      byInferred = reachedFrom(edge.writer, {inferred});
    }
    if (!byAny[edge.reader])
      inferred[edge.reader].push_back(edge.writer);
    else if (byInferred[edge.reader] && !byStated[edge.reader])
      return edge;
  }
  return std::nullopt;
}

/// Whether an instruction stands above the only writer of an input, and may
/// read an element that is written in the same iteration.
bool KernelImporter::isAmbiguous(unsigned position, unsigned index) {
  Variable &variable = variables[index];
  if (variable.op.getRole() != Role::InOut || variable.writers[0] < position)
    return false;
  Instruction &reader = instructions[position];
  Instruction &writer = instructions[variable.writers[0]];
  if (reader.uses.hasRules || writer.uses.hasRules)
    return true;
  isl::Set together = sameIteration(
      sets, llvm::filter_to_vector(reader.op.getWithin(), [&](Value iname) {
        return asIname(iname).isSequential() && writer.op.isWithin(iname);
      }));
  for (const Access &read : collectAccesses(reader.op, sets))
    for (const Access &write : collectAccesses(writer.op, sets))
      if (read.variable == variable.op && write.variable == variable.op &&
          write.isWrite &&
          isl::isEmpty(findConflicts(sets, read, write).set & together) !=
              isl::Answer::Yes)
        return true;
  return false;
}

SmallVector<std::array<unsigned, 3>> KernelImporter::orderAroundLoops() const {
  SmallVector<std::array<unsigned, 3>> pairs;
  auto loopOf = [&](unsigned i) { return instructions[i].syntax->whileLoop; };
  if (syntax.isSequential ||
      llvm::none_of(llvm::seq<unsigned>(instructions.size()), loopOf))
    return pairs;
  for (auto [self, instruction] : llvm::enumerate(instructions))
    for (unsigned variable : llvm::concat<const unsigned>(
             instruction.uses.reads, instruction.targets))
      for (unsigned writer : variables[variable].writers) {
        auto [earlier, later] = std::minmax<unsigned>({unsigned(self), writer});
        if (variables[variable].writers.size() > 1 &&
            loopOf(earlier) != loopOf(later) &&
            instructions[later].syntax->attributes.infersDependencies)
          pairs.push_back({later, earlier, variable});
      }
  return pairs;
}

LogicalResult KernelImporter::addDependencies() {
  std::vector<Indices> stated(instructions.size()), inferred(stated.size());
  SmallVector<Edge> edges, ambiguous;
  for (auto [position, instruction] : llvm::enumerate(instructions)) {
    const Attributes &attributes = instruction.syntax->attributes;
    unsigned self = position;
    for (const Selector &selector : attributes.dependencies)
      if (failed(select(selector, self, stated[self])))
        return failure();
    unsigned loop = instruction.syntax->whileLoop;
    if (self && (syntax.isSequential ||
                 (loop && instructions[self - 1].syntax->whileLoop == loop)))
      stated[self].push_back(self - 1);
    // No attribute lets a loop start before its bounds are known.
    Indices reads = instruction.bounds;
    if (attributes.infersDependencies && !syntax.isSequential)
      reads.append(instruction.uses.reads);
    for (unsigned read : reads)
      if (const Indices &writers = variables[read].writers;
          writers.size() == 1 && writers[0] != self)
        (isAmbiguous(self, read) ? ambiguous : edges)
            .push_back({self, writers[0], read});
  }

  for (auto [later, earlier, variable] : orderAroundLoops())
    edges.push_back({later, earlier, variable});

  // Only what is certain can settle an ambiguous order.
  std::vector<Indices> certain(stated.size());
  if (!ambiguous.empty() && !addAcyclic(edges, stated, certain))
    for (const Edge &edge : ambiguous) {
      if (reachedFrom(edge.reader, {stated, certain})[edge.writer] ||
          reachedFrom(edge.writer, {stated, certain})[edge.reader])
        continue;
      InstructionOp reader = instructions[edge.reader].op;
      InstructionOp writer = instructions[edge.writer].op;
      InFlightDiagnostic diagnostic = emitError(reader.getLoc());
      diagnostic << "'" << reader.getName() << "' reads the input '"
                 << variables[edge.variable].name
                 << "' above its only writer, so either the old or the new "
                    "value may be meant";
      diagnostic.attachNote(writer.getLoc())
          << "for the old value, add 'dep=" << reader.getName()
          << "' here, or use 'option seq_dependencies'";
      diagnostic.attachNote(reader.getLoc())
          << "for the new value, add 'dep=" << writer.getName()
          << "' here, or move this instruction below the writer";
      return diagnostic;
    }
  edges.append(ambiguous);

  if (std::optional<Edge> edge = addAcyclic(edges, stated, inferred)) {
    InstructionOp reader = instructions[edge->reader].op;
    InstructionOp writer = instructions[edge->writer].op;
    InFlightDiagnostic diagnostic = emitError(reader.getLoc());
    diagnostic << "inferred dependencies form a cycle: '" << reader.getName()
               << "' waits for '" << writer.getName()
               << "', the only writer of '" << variables[edge->variable].name
               << "', which needs its result";
    diagnostic.attachNote(writer.getLoc())
        << "if the old value is meant, add 'dep=" << reader.getName()
        << "' here, or use 'option seq_dependencies'";
    return diagnostic;
  }
  for (auto [instruction, after, more] :
       llvm::zip(instructions, stated, inferred)) {
    after.append(more);
    sortUnique(after);
    if (!after.empty())
      instruction.op.getAfterMutable().assign(llvm::map_to_vector(
          after, [&](unsigned i) -> Value { return instructions[i].op; }));
  }
  return success();
}

LogicalResult KernelImporter::addNosync() {
  for (auto [position, instruction] : llvm::enumerate(instructions)) {
    ArrayRef<Selector> selectors = instruction.syntax->attributes.nosync;
    if (selectors.empty())
      continue;
    for (loopy::Scope scope : {loopy::Scope::Local, loopy::Scope::Global}) {
      Indices others;
      for (const Selector &selector : selectors)
        if (selector.scope.value_or(scope) == scope &&
            failed(select(selector, position, others)))
          return failure();
      sortUnique(others);
      (scope == loopy::Scope::Local ? instruction.op.getNosyncLocalMutable()
                                    : instruction.op.getNosyncGlobalMutable())
          .assign(llvm::map_to_vector(
              others, [&](unsigned i) -> Value { return instructions[i].op; }));
    }
  }
  return success();
}

} // namespace mlir::loopy::knl
