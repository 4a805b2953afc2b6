// --privatize-atomics: gives an atomic array a copy for each group or
// work-item.

#include "LoopyDialect/Analysis/LoopNesting.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Collectives.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "LoopyDialect/Transforms/Variables.h"
#include "Realization.h"
#include "UpdateChain.h"

namespace mlir::loopy {

namespace {
class Privatizer {
public:
  explicit Privatizer(VariableOp array)
      : array(array), kernel(array.getParentOp()), loc(array.getLoc()) {}

  LogicalResult findUpdates(ArrayRef<InstructionOp> within);
  /// Chooses the loops around the copy's whole life.
  LogicalResult findOuter(ValueRange owners);
  FailureOr<AtomicCopy> build(StringRef name);

private:
  InFlightDiagnostic refuse(Location where) {
    return emitError(where)
           << "cannot privatize '" << array.getName() << "', because ";
  }
  bool isUpdate(InstructionOp op) const {
    return llvm::is_contained(updates, op);
  }
  /// Whether `op` needs the array to be up to date.
  bool awaitsArray(InstructionOp op);
  /// An instruction within `outer` and new inames for the copy's axes.
  FailureOr<InstructionOp>
  addSweep(Additions &additions, StringRef role, VariableOp copy,
           function_ref<void(InstructionOp, ValueRange subscripts)> fill);

  VariableOp array;
  KernelOp kernel;
  Location loc;
  SmallVector<InstructionOp> updates;
  SmallVector<std::pair<LoadOp, StoreOp>> accesses;
  std::optional<UpdateChain> chain;
  SmallVector<Value> outer;
};
} // namespace

LogicalResult Privatizer::findUpdates(ArrayRef<InstructionOp> within) {
  if (array.getUnsized())
    return refuse(loc) << "its first extent is not known";
  if (array.getBaseStorage())
    return refuse(loc) << "it shares its memory";
  auto isAtomic = [&](StoreOp store) {
    return store.getVariableOp() == array &&
           store.getAtomic() == Atomicity::Update;
  };
  for (InstructionOp op : within)
    if (llvm::any_of(op.getBody()->getOps<StoreOp>(), isAtomic)) {
      updates.push_back(op);
      if (failed(expandRuleUses(op)))
        return failure();
    }
  if (updates.empty())
    return refuse(kernel.getLoc()) << "no instruction updates it atomically";
  eraseUnusedRules(kernel);
  removeLinearAccesses(array);
  for (InstructionOp update : updates) {
    auto stores = update.getBody()->getOps<StoreOp>();
    if (!llvm::hasSingleElement(stores))
      return refuse(update.getLoc())
             << "'" << update.getName() << "' keeps the old value";
    StoreOp store = *stores.begin();
    SmallVector<LoadOp> loads;
    update.walk([&](LoadOp load) {
      loads.append(load.getVariableOp() == array, load);
    });
    std::optional<UpdateChain> own;
    if (loads.size() == 1 && haveSameElement(loads[0], store))
      own = UpdateChain::find(loads[0], store.getValue());
    if (!own)
      return refuse(update.getLoc()) << "'" << update.getName()
                                     << "' is not just a sum, a product, an "
                                        "extremum or a bitwise operation";
    if (chain && !chain->matches(*own))
      return refuse(update.getLoc())
             << "'" << updates[0].getName() << "' and '" << update.getName()
             << "' update it in different ways";
    chain = own;
    accesses.emplace_back(loads[0], store);
  }
  return success();
}

bool Privatizer::awaitsArray(InstructionOp op) {
  BarrierOp barrier = op.getBarrier();
  return !isUpdate(op) && ((barrier && barrier.isGlobal()) ||
                           readVariables(op).contains(array) ||
                           writtenVariables(op).contains(array));
}

LogicalResult Privatizer::findOuter(ValueRange owners) {
  KernelSets sets(kernel);
  SmallVector<Value> within = updates[0].getWithin();
  bool isPrivate =
      llvm::any_of(owners, [](Value v) { return asIname(v).isLocal(); });
  SetVector<Value> needed(llvm::from_range, owners);
  for (InstructionOp update : updates)
    for (Value iname : update.getWithin())
      if (asIname(iname).isGroup() || (isPrivate && asIname(iname).isLocal()))
        needed.insert(iname);
  if (needed.empty()) {
    InFlightDiagnostic error = refuse(updates[0].getLoc());
    error << "'" << updates[0].getName() << "' is within no group iname";
    error.attachNote() << "split and tag its loop first, or name 'inames'";
    return error;
  }
  // What uses the array in a loop must find each iteration's updates there.
  for (InstructionOp other : kernel.getOps<InstructionOp>())
    for (Value iname : awaitsArray(other) ? loopsOf(other) : SetVector<Value>())
      if (!asIname(iname).isHardware() &&
          llvm::any_of(updates,
                       [&](InstructionOp op) { return op.isWithin(iname); }))
        needed.insert(iname);
  SmallVector<Value> nest = LoopNesting(sets).sort(llvm::filter_to_vector(
      within, [](Value iname) { return asIname(iname).isSequential(); }));
  while (!nest.empty() && !needed.contains(nest.back()))
    nest.pop_back();
  needed.insert_range(nest);
  for (InstructionOp update : updates)
    for (Value iname : without(needed.getArrayRef(), update.getWithin()))
      return refuse(update.getLoc())
             << "'" << update.getName() << "' is not within '" << nameOf(iname)
             << "'";
  outer = llvm::filter_to_vector(within,
                                 [&](Value v) { return needed.contains(v); });
  if (auto *lane =
          llvm::find_if(outer, [](Value v) { return asIname(v).isLane(); });
      lane != outer.end())
    return refuse(updates[0].getLoc())
           << "each lane of '" << nameOf(*lane) << "' would need a copy";
  return success();
}

FailureOr<InstructionOp>
Privatizer::addSweep(Additions &additions, StringRef role, VariableOp copy,
                     function_ref<void(InstructionOp, ValueRange)> fill) {
  KernelSets &sets = additions.sets;
  std::string stem = (array.getName() + "_" + role).str();
  Layout layout = copy.getLayout();
  SmallVector<Value> inames, within = outer;
  isl::Set box = sets.universe();
  for (auto [axis, extent] : llvm::enumerate(layout.extents)) {
    inames.push_back(additions.addIname(loc, stem + "_" + Twine(axis)));
    isl::PwAff index = sets.of(inames.back());
    box = box & isl::le(sets.constant(0), index) &
          isl::lt(index, sets.affine(extent, layout.parameters));
  }
  if (!inames.empty() && failed(additions.addDomain(loc, inames, {}, box)))
    return failure();
  llvm::append_range(within, inames);
  InstructionOp sweep = additions.addInstruction(updates[0], stem, within);
  sweep.setPartial(true);
  fill(sweep, inames);

  // The work-items that share the copy share the last axis, the lowest first.
  auto items = llvm::filter_to_vector(
      without(updates[0].getWithin(), outer),
      [](Value v) { return asIname(v).hasTag(TagKind::Local); });
  llvm::sort(items, [](Value a, Value b) {
    return asIname(a).getTagAttr().getNumber() <
           asIname(b).getTagAttr().getNumber();
  });
  for (Value item : inames.empty() ? ValueRange() : ValueRange(items)) {
    std::optional<int64_t> length = constantLength(sets, item);
    if (length.value_or(0) < 1)
      continue;
    Changes unproved;
    std::string name = nameOf(inames.back()).str();
    auto halves = splitLoop(sets, unproved, inames.back(), *length,
                            additions.names.freshName(name + "_outer"),
                            additions.names.freshName(name + "_inner"));
    if (failed(halves))
      return failure();
    halves->inner.setTagAttr(asIname(item).getTagAttr());
    inames.back() = halves->outer;
  }
  return sweep;
}

static Value buildInequality(OpBuilder &builder, Location loc, Value a,
                             Value b) {
  if (isa<ComplexType>(a.getType()))
    return complex::NotEqualOp::create(builder, loc, a, b);
  if (isa<FloatType>(a.getType()))
    return arith::CmpFOp::create(builder, loc, arith::CmpFPredicate::UNE, a, b);
  return arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::ne, a, b);
}

FailureOr<AtomicCopy> Privatizer::build(StringRef name) {
  Additions additions(kernel);
  if (!name.empty() && failed(KernelNames(kernel).claimName(name)))
    return failure();
  // The copy lacks the axes along which it would use only one element.
  SmallVector<Value> subscripts = accesses[0].second.getIndices();
  SmallVector<Value> inner = without(updates[0].getWithin(), outer);
  Layout whole = array.getLayout(), layout;
  layout.parameters = whole.parameters;
  SmallVector<unsigned> kept;
  for (auto [axis, index] : llvm::enumerate(subscripts)) {
    isl::PwAff function = additions.sets.affine(index);
    auto isSame = [&, axis = axis, index = index](auto &pair) {
      return areEquivalent(pair.second.getIndices()[axis], index);
    };
    auto isSteady = [&](Operation *op) {
      auto load = dyn_cast<LoadOp>(op);
      return (!load || load.getVariableOp().isScalarArgument()) &&
             !op->getNumRegions() &&
             without(inner, op->getOperands()).size() == inner.size();
    };
    if (function && llvm::all_of(accesses, isSame) &&
        !llvm::is_contained(inner, index) &&
        llvm::all_of(expressionOps(index), isSteady))
      continue;
    kept.push_back(axis);
    layout.extents.push_back(whole.extents[axis]);
  }
  bool isPrivate =
      llvm::any_of(outer, [](Value v) { return asIname(v).isLocal(); });
  VariableOp copy = additions.addTemporary(
      loc, name.empty() ? array.getName() + "_copy" : name, array.getDtype(),
      isPrivate ? AddressSpace::Private : AddressSpace::Local, layout);
  copy.setAtomic(true);

  Type type = array.getValueType();
  auto clear =
      addSweep(additions, "clear", copy, [&](InstructionOp op, ValueRange at) {
        auto builder = OpBuilder::atBlockEnd(op.getBody());
        StoreOp::create(builder, loc, chain->buildNeutral(builder, type), copy,
                        at);
      });
  if (failed(clear))
    return failure();
  auto combine = addSweep(
      additions, "combine", copy, [&](InstructionOp op, ValueRange at) {
        addPredicate(op, [&](OpBuilder &builder) {
          Value part = LoadOp::create(builder, loc, copy, at);
          return buildInequality(builder, loc, part,
                                 chain->buildNeutral(builder, type));
        });
        auto builder = OpBuilder::atBlockEnd(op.getBody());
        SmallVector<Value> element;
        for (auto [axis, index] : llvm::enumerate(subscripts))
          element.push_back(llvm::is_contained(kept, axis)
                                ? at[llvm::find(kept, axis) - kept.begin()]
                                : cloneExpression(builder, index));
        Value old = LoadOp::create(builder, loc, array, element);
        Value sum = chain->combine(builder, old,
                                   LoadOp::create(builder, loc, copy, at));
        StoreOp::create(builder, loc, sum, array, element)
            .setAtomic(Atomicity::Update);
      });
  if (failed(combine))
    return failure();
  (*combine)->moveAfter(updates.back());

  InstructionOrder order(kernel);
  for (InstructionOp other : kernel.list<InstructionOp>())
    if (awaitsArray(other) && llvm::any_of(updates, [&](InstructionOp update) {
          return order.precedes(update, other);
        }))
      other.addDependency(*combine);
  for (auto [update, pair] : llvm::zip(updates, accesses)) {
    auto redirect = [&](auto access) {
      auto at = llvm::map_to_vector(kept, [&](unsigned axis) -> Value {
        return access.getIndices()[axis];
      });
      access.getVariableMutable().assign(copy);
      access.getIndicesMutable().assign(at);
    };
    redirect(pair.first);
    redirect(pair.second);
    eraseUnusedExpressions(update);
    update.addDependency(*clear);
    combine->addDependency(update);
    shareAttributes(update, *combine);
  }
  return AtomicCopy{copy, *clear, *combine};
}

FailureOr<AtomicCopy> privatizeAtomics(Transaction &edit, VariableOp array,
                                       ValueRange inames,
                                       ArrayRef<InstructionOp> within,
                                       StringRef temporaryName) {
  SmallVector<InstructionOp> all = edit.getKernel().list<InstructionOp>();
  FailureOr<AtomicCopy> copy;
  auto step = [&](Changes &changes) -> LogicalResult {
    Privatizer privatizer(array);
    if (failed(privatizer.findUpdates(within.empty() ? all : within)) ||
        failed(privatizer.findOuter(inames)))
      return failure();
    changes.rebuilt.push_back(array);
    return copy = privatizer.build(temporaryName);
  };
  if (failed(edit.apply("privatize-atomics",
                        "privatizing '" + array.getName() + "'", step)))
    return failure();
  return copy;
}

const Transformation PrivatizeAtomicsTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      VariableOp array = arguments.variable("var-name");
      SmallVector<Value> inames =
          arguments.inames("inames", Arguments::Optional);
      auto within = arguments.instructions("within", Arguments::Optional);
      return arguments ? LogicalResult(
                             privatizeAtomics(edit, array, inames, within,
                                              arguments.text("temporary-name")))
                       : failure();
    },
    [](Arguments &arguments) {
      return arguments.hasVariables("var-name") && arguments.hasMatch("within");
    }};

} // namespace mlir::loopy
