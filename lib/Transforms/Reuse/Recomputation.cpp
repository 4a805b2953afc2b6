// Decides whether a stored value can be computed again where it is read.
//
// Sets here have up to three copies of the inames: 0 for the read, 1 for the
// assignment that it reads, and 2 for a write that may come between them.

#include "Recomputation.h"
#include "DataFlow.h"
#include "Expressions.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Names.h"

namespace mlir::loopy {

using isl::Answer;

namespace {

class Recomputation {
public:
  Recomputation(VariableOp variable, ValueRange extra)
      : variable(variable), extra(extra), writers(writersOf(variable)),
        sets(variable.getParentOp()),
        flow(sets, view, {}, "turn '" + variable.getName() + "' into a rule") {}

  FailureOr<SmallVector<InstructionOp>> run(ArrayRef<Site> sites);

private:
  InstructionOp findDefinition(const Site &site);
  LogicalResult checkForm(InstructionOp definition);
  LogicalResult checkScope(const Access &read, StoreOp store,
                           const isl::Set &flows);
  LogicalResult checkDefined(const Access &read, const Access &store,
                             const Estimate &pairs, const isl::Set &flows);
  LogicalResult checkUntouched(const Access &read, const Conflict &conflict,
                               const isl::Set &flows);
  LogicalResult check(const Access &read, InstructionOp definition);
  bool keeps(const isl::Set &flows, const Access &read, Value iname);

  VariableOp variable;
  SmallVector<Value> extra;
  SmallVector<InstructionOp> writers;
  KernelSets sets;
  ExpandedView view{sets};
  DataFlow flow;
  /// The inames in which the current read plainly agrees with its assignment.
  SmallVector<Value> commonLoops;
  /// For each definition, what may change its operands or its target.
  DenseMap<Operation *, SmallVector<Conflict, 0>> threats;
};

} // namespace

/// The one last writer that the site's instruction depends on.
InstructionOp Recomputation::findDefinition(const Site &site) {
  InstructionOrder &order = sets.getOrder();
  auto earlier = llvm::filter_to_vector(writers, [&](InstructionOp writer) {
    return order.precedes(writer, site.instruction);
  });
  auto last = llvm::filter_to_vector(earlier, [&](InstructionOp writer) {
    return llvm::none_of(earlier, [&](InstructionOp other) {
      return order.precedes(writer, other);
    });
  });
  if (last.size() == 1)
    return last[0];
  InFlightDiagnostic error = flow.refuse(site.op->getLoc());
  error << "instruction '" << InstructionOp(site.instruction).getName()
        << "' depends on ";
  if (last.empty())
    error << "no assignment to it";
  else
    error << "several assignments to it: "
          << quotedNames(llvm::to_vector_of<Value>(last));
  return {};
}

LogicalResult Recomputation::checkForm(InstructionOp definition) {
  auto refuse = [&](StringRef reason) {
    return flow.refuse(definition.getLoc())
           << "instruction '" << definition.getName() << "' " << reason;
  };
  auto stores = definition.getBody()->getOps<StoreOp>();
  if (!llvm::hasSingleElement(stores) ||
      !definition.getBody()->getOps<GroupReduceOp>().empty())
    return refuse("is no plain assignment");
  if (readVariables(definition).contains(variable))
    return refuse("both reads and writes it");
  StoreOp store = *stores.begin();
  SetVector<Value> inames(llvm::from_range, store.getIndices());
  if (store.getLinear() || inames.size() != store.getIndices().size() ||
      !llvm::all_of(inames, asIname))
    return refuse("has subscripts that are not distinct inames");
  return success();
}

/// Whether `iname` has the same value at the read as at the assignment.
bool Recomputation::keeps(const isl::Set &flows, const Access &read,
                          Value iname) {
  return llvm::is_contained(commonLoops, iname) ||
         (llvm::is_contained(read.getInames(), iname) &&
          isl::isEmpty(flows & isl::ne(sets.of(iname), sets.of(iname, 1))) ==
              Answer::Yes);
}

/// Checks that the inames of the assignment's expression mean the same at
/// `read`.
LogicalResult Recomputation::checkScope(const Access &read, StoreOp store,
                                        const isl::Set &flows) {
  auto definition = cast<InstructionOp>(store->getParentOp());
  SmallVector<Value> loops = read.getInames();
  SetVector<Value> needed = freeInames(store.getValue());
  needed.set_subtract(store.getIndices());
  SetVector<Value> reduced = reducedInames(definition);
  needed.insert_range(rangeInames(sets, reduced, definition.getWithin()));
  needed.insert_range(rangeInames(sets, reduced, loops));
  for (Value iname : extra)
    if (!llvm::is_contained(loops, iname))
      needed.insert(iname);
  for (Value iname : needed)
    if (!keeps(flows, read, iname))
      return flow.refuse(read.op->getLoc())
             << "its value depends on '" << nameOf(iname)
             << "', which is not the same here as in the assignment";
  for (Value iname : loops)
    if (reduced.contains(iname))
      return flow.refuse(read.op->getLoc())
             << "its value is a reduction over '" << nameOf(iname)
             << "', which this read is within";
  return success();
}

/// Checks that the assignment has run for each element that is read.
LogicalResult Recomputation::checkDefined(const Access &read,
                                          const Access &store,
                                          const Estimate &pairs,
                                          const isl::Set &flows) {
  Value guard = InstructionOp(store.instruction).getCondition();
  Value own = InstructionOp(read.instruction).getCondition();
  if (guard && !sets.condition(guard).isExact && !(own && areAlike(guard, own)))
    return flow.refuse(read.op->getLoc())
           << "the assignment has a condition that this read does not have";
  SmallVector<isl::Id> earlier = sets.ids(store.getInames(), 1);
  // What the only writer of a temporary never writes has no value to keep.
  isl::Set wanted = variable.isTemporary() && writers.size() == 1
                        ? isl::projectOut(pairs.set, earlier)
                        : footprint(sets, read).set & sets.assumptions();
  isl::Set missing = wanted - isl::projectOut(flows, earlier);
  if (isl::isEmpty(missing) == Answer::Yes)
    return success();
  InFlightDiagnostic error = flow.refuse(read.op->getLoc());
  error << "this read may not come from instruction '"
        << InstructionOp(store.instruction).getName() << "'";
  if (missing) {
    Witness witness(sets, missing);
    std::string iteration = witness.iteration(read.getInames());
    error.attachNote() << witness.element(variable) << " is read"
                       << (iteration.empty() ? "" : " at " + iteration)
                       << witness.arguments();
  }
  return error;
}

/// Checks that the write of `conflict` does not come between its access in the
/// assignment and `read`.
LogicalResult Recomputation::checkUntouched(const Access &read,
                                            const Conflict &conflict,
                                            const isl::Set &flows) {
  auto [operand, write, pairs] = conflict;
  for (Value iname : write.instruction.getWithin())
    if (!operand.isWrite && operand.instruction.isWithin(iname) &&
        isPrivateTo(asIname(iname), write) && !keeps(flows, read, iname))
      return flow.refuse(read.op->getLoc())
             << "each iteration of '" << nameOf(iname) << "' has its own '"
             << write.variable.getName() << "'";

  InstructionOrder &order = sets.getOrder();
  if (!operand.isWrite && write.instruction != read.instruction &&
      order.precedes(operand.instruction, write.instruction) &&
      !order.precedes(write.instruction, read.instruction) &&
      !order.precedes(read.instruction, write.instruction)) {
    write.instruction.addDependency(read.instruction);
    sets.refresh();
  }
  SmallVector<Value> writeLoops = write.getInames();
  isl::Set later = pairs.set & flow.before(operand, write);
  later = sets.rename(recopy(sets, later, writeLoops, 1, 2),
                      operand.getInames(), 1);
  isl::Set between = later & isl::own(isl_set_params(flows.copy())) &
                     recopy(sets, flow.after(read, write), writeLoops, 1, 2);
  // The witness shows the assignment and the write.
  between = isl::projectOut(between, sets.ids(read.getInames()));
  between = recopy(sets, recopy(sets, between, operand.getInames(), 1, 0),
                   writeLoops, 2, 1);
  return flow.requireNone(
      between, conflict,
      "instruction '" + write.instruction.getName() + "' overwrites '" +
          write.variable.getName() + "' before instruction '" +
          InstructionOp(read.instruction).getName() + "' needs the value");
}

LogicalResult Recomputation::check(const Access &read,
                                   InstructionOp definition) {
  if (read.isLinear)
    return flow.refuse(read.op->getLoc()) << "this read has a linear subscript";
  StoreOp store = *definition.getBody()->getOps<StoreOp>().begin();
  Access assignment = accessOf(store);
  SmallVector<Value> loops = read.getInames();
  commonLoops = llvm::filter_to_vector(definition.getWithin(), [&](Value v) {
    const auto axis = llvm::find(store.getIndices(), v);
    return llvm::is_contained(loops, v) &&
           (axis == store.getIndices().end() ||
            read.indices[axis - store.getIndices().begin()] == v);
  });
  // Most reads come from their own iteration, which needs no order of loops.
  bool isOwn = commonLoops.size() == definition.getWithin().size();
  Estimate pairs = findConflicts(sets, read, assignment);
  isl::Set flows = pairs.set & sameIteration(sets, commonLoops);
  if (!isOwn)
    flows = flows & flow.after(read, assignment);
  if (failed(checkScope(read, store, flows)) ||
      ((!isOwn || definition.getCondition()) &&
       failed(checkDefined(read, assignment, pairs, flows))))
    return failure();
  SetVector<Value> varying = freeInames(store.getValue());
  varying.set_subtract(store.getIndices());
  for (const Conflict &conflict : threats.at(definition)) {
    bool repeatsItself =
        conflict.other.op == store && (isOwn || varying.empty());
    InstructionOp writer = conflict.other.instruction;
    bool comesBefore = isOwn && sets.getOrder().precedes(writer, definition) &&
                       llvm::all_of(writer.getWithin(), [&](Value v) {
                         return definition.isWithin(v);
                       });
    if (!repeatsItself && !comesBefore &&
        failed(checkUntouched(read, conflict, flows)))
      return failure();
  }
  return success();
}

FailureOr<SmallVector<InstructionOp>> Recomputation::run(ArrayRef<Site> sites) {
  SmallVector<InstructionOp> definitions;
  SetVector<Operation *> distinct;
  for (const Site &site : sites) {
    InstructionOp definition = findDefinition(site);
    if (!definition ||
        (distinct.insert(definition) && failed(checkForm(definition))))
      return failure();
    definitions.push_back(definition);
  }
  if (failed(view.addSites(sites)))
    return failure();
  SmallVector<Access> accesses;
  for (Operation *definition : distinct) {
    if (failed(view.add(cast<InstructionOp>(definition))))
      return failure();
    llvm::append_range(accesses,
                       collectAccesses(cast<InstructionOp>(definition), sets));
  }
  auto variables = llvm::map_to_vector(
      accesses, [](Access access) -> Value { return access.variable; });
  if (failed(
          flow.gather(variables, [](auto &access) { return access.isWrite; })))
    return failure();
  for (const Access &access : accesses)
    llvm::append_range(threats[access.instruction], flow.conflictsOf(access));

  for (auto [number, definition] : llvm::enumerate(definitions))
    for (Operation *image : view.imagesOf(number))
      if (failed(check(accessOf(image), definition)))
        return failure();
  return definitions;
}

FailureOr<SmallVector<InstructionOp>>
planRecomputation(VariableOp variable, ArrayRef<Site> sites, ValueRange extra) {
  return Recomputation(variable, extra).run(sites);
}

} // namespace mlir::loopy
