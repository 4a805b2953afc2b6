// Finds the assignments that can be computed again where their values are read.

#include "Recomputation.h"
#include "DataFlow.h"
#include "Expressions.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Names.h"

namespace mlir::loopy {

namespace {

class Recomputation {
public:
  Recomputation(VariableOp variable, ValueRange extra)
      : variable(variable), extra(extra), writers(writersOf(variable)),
        sets(variable.getParentOp()),
        flow(sets, view, {}, "turn '" + variable.getName() + "' into a rule") {}

  FailureOr<SmallVector<InstructionOp>> run(ArrayRef<Site> sites,
                                            Changes &changes);

private:
  InstructionOp findDefinition(const Site &site);
  LogicalResult checkForm(InstructionOp definition);
  LogicalResult findScope(const Access &read, Changes::Staging &staging);
  void protect(const Conflict &threat, InstructionOp reader);

  VariableOp variable;
  SmallVector<Value> extra;
  SmallVector<InstructionOp> writers;
  KernelSets sets;
  ExpandedView view{sets};
  DataFlow flow;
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
  WalkResult shares = definition.walk([](CollectiveOpInterface op) {
    return WalkResult(failure(op.spansGroup() || op.givesPrefixes()));
  });
  if (!llvm::hasSingleElement(stores) || shares.wasInterrupted())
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

/// Adds the inames that must mean the same at `read` as in the assignment.
LogicalResult Recomputation::findScope(const Access &read,
                                       Changes::Staging &staging) {
  if (read.isLinear)
    return flow.refuse(read.op->getLoc()) << "this read has a linear subscript";
  InstructionOp definition = staging.fill;
  StoreOp store = *definition.getBody()->getOps<StoreOp>().begin();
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
    if (!definition.isWithin(iname) || !llvm::is_contained(loops, iname))
      return flow.refuse(read.op->getLoc())
             << "its value depends on '" << nameOf(iname)
             << "', which is not the same here as in the assignment";
  for (Value iname : loops)
    if (reduced.contains(iname))
      return flow.refuse(read.op->getLoc())
             << "its value is a reduction over '" << nameOf(iname)
             << "', which this read is within";
  needed.insert_range(staging.outer);
  staging.outer = llvm::to_vector(needed);
  return success();
}

/// Lets a write to an operand wait for `reader` too, if it follows the
/// assignment.
void Recomputation::protect(const Conflict &threat, InstructionOp reader) {
  InstructionOp writer = threat.other.instruction;
  InstructionOrder &order = sets.getOrder();
  if (!threat.moved.isWrite && writer != reader &&
      order.precedes(threat.moved.instruction, writer) &&
      !order.precedes(writer, reader) && !order.precedes(reader, writer)) {
    writer.addDependency(reader);
    sets.refresh();
  }
}

FailureOr<SmallVector<InstructionOp>> Recomputation::run(ArrayRef<Site> sites,
                                                         Changes &changes) {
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
  DenseMap<Operation *, SmallVector<Conflict, 0>> threats;
  for (const Access &access : accesses)
    llvm::append_range(threats[access.instruction], flow.conflictsOf(access));

  for (Operation *definition : distinct)
    changes.stagings.push_back({variable,
                                cast<InstructionOp>(definition),
                                {},
                                {},
                                /*isRecomputed=*/true});
  SmallVector<size_t> numbers;
  for (auto [site, definition] : llvm::zip(sites, definitions)) {
    size_t number = llvm::find(distinct, definition) - distinct.begin();
    for (Operation *image : view.imagesOf(numbers.size()))
      if (failed(findScope(accessOf(image), changes.stagings[number])))
        return failure();
    for (const Conflict &threat : threats[definition])
      protect(threat, site.instruction);
    numbers.push_back(number);
  }
  view.close();
  for (auto [site, number] : llvm::zip(sites, numbers))
    Changes::stage(site.op, number);
  return definitions;
}

FailureOr<SmallVector<InstructionOp>> planRecomputation(VariableOp variable,
                                                        ArrayRef<Site> sites,
                                                        ValueRange extra,
                                                        Changes &changes) {
  return Recomputation(variable, extra).run(sites, changes);
}

} // namespace mlir::loopy
