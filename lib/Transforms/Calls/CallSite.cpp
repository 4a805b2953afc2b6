// Replaces one call by a copy of its function, with the arguments put in.

#include "CallSite.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Variables.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::loopy {
namespace {

/// The function's body is first copied as it is, arguments included. The copies
/// of the arguments are then replaced one by one.
class CallSite {
public:
  CallSite(Additions &additions, CallOp call, KernelOp function)
      : additions(additions), sets(additions.sets), call(call),
        caller(cast<InstructionOp>(call->getParentOp())), function(function),
        prefix(function.getSymName().take_front(4).str() + "_") {}

  LogicalResult inlineFunction(SmallVectorImpl<Overlap> &overlaps);

private:
  InFlightDiagnostic refuse() {
    return emitError(call.getLoc())
           << "cannot call '" << function.getSymName() << "' here, because ";
  }
  LogicalResult checkStableOperands();
  LogicalResult copyBody();
  void rename(Operation *copy);
  void bindScalar(VariableOp formal, Value actual, OpBuilder &atStart);
  isl::Set withActuals(const isl::Set &set);
  LogicalResult adoptAssumption(AssumeOp fact);
  LogicalResult adoptLayout(VariableOp temporary);
  LogicalResult adoptDeclarations();
  FailureOr<SmallVector<isl::PwAff>> findSweepStarts(VariableOp formal,
                                                     SubarrayOp part);
  LogicalResult bindArray(VariableOp formal, SubarrayOp part);
  void adoptInstructions(InstructionOp start);

  Additions &additions;
  KernelSets &sets;
  CallOp call;
  InstructionOp caller;
  KernelOp function;
  std::string prefix;

  SmallVector<VariableOp> formals;
  SmallVector<Operation *> declarations;
  SmallVector<InstructionOp> instructions;
  llvm::StringMap<std::string> sharedNames;
  /// The scalar arguments that are affine in the caller's terms.
  llvm::MapVector<Value, isl::PwAff> affineActuals;
  DenseMap<Value, SmallVector<Operation *>> accesses;
};

} // namespace

/// Subscripts and the predicate are evaluated again in each instruction, so the
/// call must not change them.
LogicalResult CallSite::checkStableOperands() {
  SmallVector<Value> roots;
  if (Value condition = caller.getCondition())
    roots.push_back(condition);
  for (SubarrayOp part : caller.getBody()->getOps<SubarrayOp>())
    llvm::append_range(roots, part.getIndices());
  SetVector<Value> written = writtenVariables(caller);
  Value changed;
  for (Operation *op : expressionOps(roots))
    op->walk([&](LoadOp load) {
      if (written.contains(load.getVariable()))
        changed = load.getVariable();
    });
  if (changed)
    return refuse() << "it writes '" << nameOf(changed)
                    << "', which the call's subscripts or condition read";
  return success();
}

void CallSite::rename(Operation *copy) {
  // Temporaries of one storage stay together.
  auto shared = [&](StringRef name) -> StringRef {
    std::string &fresh = sharedNames[name];
    if (fresh.empty())
      fresh = additions.names.freshName(prefix + name);
    return fresh;
  };
  if (auto instruction = dyn_cast<InstructionOp>(copy)) {
    instruction.setName(
        additions.names.freshId(prefix + instruction.getName()));
  } else if (auto iname = dyn_cast<InameOp>(copy)) {
    iname.setName(shared(iname.getName()));
  } else if (auto variable = dyn_cast<VariableOp>(copy);
             variable && !variable.isArgument()) {
    variable.setName(shared(variable.getName()));
    if (variable.getBaseStorage())
      variable.setBaseStorage(shared(*variable.getBaseStorage()));
  }
}

LogicalResult CallSite::copyBody() {
  OwningOpRef<KernelOp> copy = function.clone();
  dropSchedule(*copy);
  if (failed(expandAllRules(*copy)))
    return failure();
  formals = copy->getArguments();
  for (Operation &op : llvm::make_early_inc_range(*copy->getBody())) {
    rename(&op);
    if (auto instruction = dyn_cast<InstructionOp>(op)) {
      op.moveBefore(caller);
      instructions.push_back(instruction);
    } else {
      op.remove();
      declarations.push_back(additions.declare().insert(&op));
    }
  }
  return success();
}

/// A value that the call cannot change is put in for each use. Any other is
/// computed once, into the argument's copy, which becomes a temporary.
void CallSite::bindScalar(VariableOp formal, Value actual, OpBuilder &atStart) {
  auto load = actual.getDefiningOp<LoadOp>();
  bool isArgument = load && load.getVariableOp().isScalarArgument();
  isl::PwAff value;
  if (formal.getDtype().isUnsignedInteger() && isArgument)
    value = sets.of(load.getVariable());
  else
    value = sets.affine(actual);
  if (value)
    affineActuals[formal] = value;
  if (!value && !isArgument && !matchPattern(actual, m_Constant())) {
    formal.setName(additions.names.freshName(prefix + formal.getName()));
    formal.setRole(Role::Temporary);
    formal.setSpace(AddressSpace::Private);
    StoreOp::create(atStart, call.getLoc(), cloneExpression(atStart, actual),
                    formal);
    return;
  }
  for (Operation *user : llvm::to_vector(formal->getUsers()))
    if (auto read = dyn_cast<LoadOp>(user)) {
      OpBuilder builder(read);
      read.replaceAllUsesWith(cloneExpression(builder, actual));
      read.erase();
    }
}

isl::Set CallSite::withActuals(const isl::Set &set) {
  isl::Set result = set;
  for (auto &[formal, value] : affineActuals)
    if (isl::uses(result, sets.id(formal)))
      result = isl::projectOut(result & isl::eq(sets.of(formal), value),
                               sets.id(formal));
  return result;
}

/// The caller assumes what makes the fact hold in each of its calls. A fact
/// about values read from data is dropped.
LogicalResult CallSite::adoptAssumption(AssumeOp fact) {
  isl::Set holds = withActuals(assumedSet(sets, fact));
  fact.erase();
  Estimate calls = evaluatedInstances(sets, call);
  if (!calls.isExact || sets.withoutData(holds).get() != holds.get())
    return success();
  if (isl::isEmpty(calls.set) == isl::Answer::No &&
      isl::isEmpty(calls.set & holds) == isl::Answer::Yes)
    return refuse() << "its assumptions never hold";
  isl::Set broken =
      isl::projectOut(calls.set - holds, sets.ids(caller.getWithin()));
  isl::Answer isKept = isl::isEmpty(broken);
  if (isKept == isl::Answer::GaveUp)
    return refuse() << "isl gave up on its assumptions";
  if (isKept == isl::Answer::No) {
    OpBuilder builder = additions.declare();
    sets.createAssumption(builder, call.getLoc(),
                          isl::coalesce(sets.universe() - broken));
  }
  return success();
}

/// A size that varies between calls becomes the largest.
LogicalResult CallSite::adoptLayout(VariableOp temporary) {
  Layout old = temporary.getLayout(), layout = old;
  layout.parameters.clear();
  SmallVector<AffineExpr> symbols;
  for (Value formal : old.parameters) {
    isl::PwAff value = affineActuals.lookup(formal);
    AffineExpr size =
        value ? toExtent(value, call.getContext(), layout) : nullptr;
    if (value && !size)
      size = boundOver(sets, value, sets.instances(caller.getWithin()), true,
                       layout);
    if (!size)
      return refuse() << "the caller's arguments do not bound the size of '"
                      << temporary.getName() << "'";
    symbols.push_back(size);
  }
  for (AffineExpr &size :
       llvm::concat<AffineExpr>(layout.extents, layout.strides))
    size = size.replaceSymbols(symbols);
  if (layout.offset)
    layout.offset = layout.offset.replaceSymbols(symbols);
  temporary.setLayout(layout);
  return success();
}

LogicalResult CallSite::adoptDeclarations() {
  for (Operation *op : declarations) {
    if (auto domain = dyn_cast<DomainOp>(op)) {
      auto inames = llvm::to_vector_of<Value>(domain.getInames());
      if (!domain.getParameters().empty() &&
          !sets.replaceDomain(domain, inames, withActuals(sets.domain(domain))))
        return refuse() << "the domain of " << quotedNames(inames)
                        << " is too complex";
    } else if (auto fact = dyn_cast<AssumeOp>(op)) {
      if (failed(adoptAssumption(fact)))
        return failure();
    } else if (auto variable = dyn_cast<VariableOp>(op)) {
      if (variable.isTemporary() && failed(adoptLayout(variable)))
        return failure();
    }
  }
  return success();
}

/// The value of each swept iname at the function's subscript 0.
FailureOr<SmallVector<isl::PwAff>> CallSite::findSweepStarts(VariableOp formal,
                                                             SubarrayOp part) {
  Layout layout = formal.getLayout();
  ValueRange swept = part.getSwept();
  // One element fits an argument with no axes, or with one.
  if (swept.size() != formal.getRank() && swept.size() + formal.getRank() != 1)
    return refuse() << "its argument '" << formal.getName() << "' has "
                    << formal.getRank() << " axes, and the sub-array of '"
                    << nameOf(part.getVariable()) << "' has " << swept.size();
  auto outer = llvm::filter_to_vector(caller.getWithin(), [&](Value iname) {
    return !llvm::is_contained(swept, iname);
  });
  SmallVector<isl::PwAff> starts;
  for (auto [axis, iname] : llvm::enumerate(swept)) {
    outer.push_back(iname);
    isl::Set points = sets.instances(outer) & sets.assumptions();
    outer.pop_back();
    starts.push_back(leastValue(sets, points, iname));
    isl::Set gaps =
        (points & isl::lt(starts.back(), sets.of(iname))) -
        isl::projectOut(
            sets.rename(points, iname, 1) &
                isl::eq(sets.of(iname, 1) + sets.constant(1), sets.of(iname)),
            sets.id(iname, 1));
    if (isl::isEmpty(gaps) != isl::Answer::Yes)
      return refuse() << "the swept iname '" << nameOf(iname)
                      << "' does not take consecutive values";
    if (axis >= formal.getRank() || (axis == 0 && layout.unsized))
      continue;
    isl::PwAff extent = sets.affine(layout.extents[axis], layout.parameters);
    isl::Set suffices =
        withActuals(points & isl::le(starts.back() + extent,
                                     sets.of(iname) + sets.constant(1)));
    if (isl::isEmpty(suffices) == isl::Answer::Yes &&
        isl::isEmpty(points) == isl::Answer::No)
      return refuse() << "axis " << axis << " of its argument '"
                      << formal.getName() << "' is longer than '"
                      << nameOf(iname) << "' sweeps in '"
                      << nameOf(part.getVariable()) << "'";
  }
  if (swept.empty() && formal.getRank() && !layout.unsized &&
      layout.getConstantSize(call.getContext()).value_or(1) > 1)
    return refuse() << "its argument '" << formal.getName()
                    << "' is longer than one element of '"
                    << nameOf(part.getVariable()) << "'";
  return starts;
}

LogicalResult CallSite::bindArray(VariableOp formal, SubarrayOp part) {
  auto starts = findSweepStarts(formal, part);
  if (failed(starts))
    return failure();
  isl::Set known = sets.instances(caller.getWithin());
  auto redirect = [&](auto access) {
    OpBuilder builder(access);
    Location loc = access.getLoc();
    IRMapping mapping;
    for (auto [axis, iname] : llvm::enumerate(part.getSwept())) {
      Value value = formal.getRank() ? access.getIndices()[axis] : Value();
      if (!value || isl::toInteger((*starts)[axis]) != 0) {
        Value start = buildFunction(builder, loc, (*starts)[axis], known);
        if (!start)
          return false;
        value =
            value ? arith::AddIOp::create(builder, loc, value, start) : start;
      }
      mapping.map(iname, value);
    }
    auto subscripts = llvm::map_to_vector(part.getIndices(), [&](Value index) {
      return cloneExpression(builder, index, mapping);
    });
    access.getVariableMutable().assign(part.getVariable());
    access.getIndicesMutable().assign(subscripts);
    return true;
  };
  for (Operation *user : accesses[formal] = llvm::to_vector(formal->getUsers()))
    if (!TypeSwitch<Operation *, bool>(user).Case<LoadOp, StoreOp, SubarrayOp>(
            redirect))
      return refuse() << "the sub-array of '" << nameOf(part.getVariable())
                      << "' is too complex";
  return success();
}

/// Puts the function's instructions between `start` and the call's own, which
/// is left empty.
void CallSite::adoptInstructions(InstructionOp start) {
  DenseSet<Value> awaited;
  bool usesAxes = false;
  for (InstructionOp instruction : instructions) {
    awaited.insert_range(instruction.getAfter());
    usesAxes |= llvm::any_of(instruction.getWithin(), [](Value iname) {
      return asIname(iname).isHardware();
    });
    instruction.getWithinMutable().assign(llvm::to_vector(
        llvm::concat<Value>(caller.getWithin(), instruction.getWithin())));
    if (instruction.getAfter().empty())
      instruction.addDependency(start);
  }
  if (!instructions.empty())
    awaited.insert(start);
  instructions.push_back(start);
  SmallVector<Value> last;
  for (InstructionOp instruction : instructions) {
    if (!awaited.contains(instruction))
      last.push_back(instruction);
    if (Value condition = caller.getCondition())
      addPredicate(instruction, [&](OpBuilder &builder) {
        return cloneExpression(builder, condition);
      });
  }
  shareAttributes(caller, instructions);
  caller.getAfterMutable().assign(last);
  caller.getBody()->clear();
  caller.getPredicate().getBlocks().clear();
  if (usesAxes) {
    start.setPartial(true);
    caller.setPartial(true);
  }
}

LogicalResult CallSite::inlineFunction(SmallVectorImpl<Overlap> &overlaps) {
  SmallVector<VariableOp> originals = function.getArguments();
  if (failed(checkStableOperands()))
    return failure();
  auto pairs = findOverlaps(sets, call, originals);
  InstructionOp start = additions.addInstruction(
      caller, prefix + "_start", caller.getWithin(), caller.getAfter());
  if (failed(copyBody()))
    return failure();

  for (VariableOp formal : formals)
    removeLinearAccesses(formal);
  auto atStart = OpBuilder::atBlockEnd(start.getBody());
  for (auto [formal, actual] : llvm::zip(formals, call.getArguments()))
    if (formal.isScalarArgument())
      bindScalar(formal, actual, atStart);
  if (failed(adoptDeclarations()))
    return failure();
  for (auto [formal, actual] : llvm::zip(formals, call.getArguments()))
    if (auto part = actual.getDefiningOp<SubarrayOp>())
      if (failed(bindArray(formal, part)))
        return failure();
  for (auto [i, j] : pairs)
    overlaps.push_back({caller,
                        function,
                        {originals[i], accesses[formals[i]]},
                        {originals[j], accesses[formals[j]]}});
  adoptInstructions(start);

  llvm::erase_if(formals, [](VariableOp v) { return v.isTemporary(); });
  for (VariableOp formal : formals)
    formal->dropAllReferences();
  for (VariableOp formal : formals)
    formal.erase();
  return success();
}

LogicalResult inlineCall(Additions &additions, CallOp call, KernelOp function,
                         SmallVectorImpl<Overlap> &overlaps) {
  return CallSite(additions, call, function).inlineFunction(overlaps);
}

} // namespace mlir::loopy
