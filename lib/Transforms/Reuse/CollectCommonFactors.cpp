// Moves the factors that all increments of a variable share to its reads.

#include "Expressions.h"
#include "LoopyDialect/Analysis/Execution.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "Staging.h"
#include "mlir/IR/Matchers.h"

namespace mlir::loopy {

namespace {

/// One term of a store: a sign, and factors over divisors.
struct Product {
  explicit Product(const Term &term);
  Term build(OpBuilder &builder, Location loc, Type type) const;

  bool isNegated;
  SmallVector<Value> factors, divisors;
};

/// A store that is not of zero.
struct Update {
  StoreOp store;
  /// The load of its own target, if it is an increment.
  Value former;
  SmallVector<Product, 1> terms;
};

/// The updates of elements with the same factors. `key` holds the subscripts of
/// the first along the axes that factors vary by: an iname, or else a constant.
struct Group {
  SmallVector<Value> key;
  SmallVector<Update *> updates;
  SmallVector<Value> factors;
};

class Collection {
public:
  explicit Collection(VariableOp variable)
      : variable(variable), execution(variable.getParentOp()) {}

  LogicalResult run(ArrayRef<std::string> varyByAxes);

private:
  InFlightDiagnostic refuse(Location loc) {
    return emitError(loc) << "cannot collect factors of '" << variable.getName()
                          << "': ";
  }
  LogicalResult readAccesses();
  LogicalResult chooseAxes(ArrayRef<std::string> varyByAxes);
  SmallVector<Value> keyOf(Operation *access);
  FailureOr<Group *> findGroup(Operation *access);
  bool isFixedPerElement(Value iname);
  bool isSettled(Value operand, const Group &group);
  bool isInvariant(Value factor, const Group &group);
  Value instantiate(OpBuilder builder, Value factor, const Group &group,
                    Operation *access);
  bool takeOut(Value factor, Group &group);
  void rewrite(Update &update);
  bool isUpdatedBefore(LoadOp read, const Group &group);
  LogicalResult rewriteReads();

  VariableOp variable;
  Execution execution;
  SmallVector<Update, 0> updates;
  SmallVector<LoadOp> reads;
  SmallVector<unsigned> axes;
  SmallVector<Group, 0> groups;
};

} // namespace

Product::Product(const Term &term) : isNegated(term.isNegated) {
  for (SmallVector<Value> pending = {term.value}; !pending.empty();) {
    Value value = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    if (isa<arith::MulIOp, arith::MulFOp, complex::MulOp>(op)) {
      llvm::append_range(pending, llvm::reverse(op->getOperands()));
    } else if (isa<arith::NegFOp, complex::NegOp>(op)) {
      isNegated = !isNegated;
      pending.push_back(op->getOperand(0));
    } else if (isa<arith::DivFOp>(op)) {
      divisors.push_back(op->getOperand(1));
      pending.push_back(op->getOperand(0));
    } else {
      factors.push_back(value);
    }
  }
}

Term Product::build(OpBuilder &builder, Location loc, Type type) const {
  Value value = buildProduct(builder, loc, type, factors);
  for (Value divisor : llvm::reverse(divisors))
    value = arith::DivFOp::create(builder, loc, value, divisor);
  return {value, isNegated};
}

static bool isZero(Value value) {
  auto pair = value.getDefiningOp<complex::ConstantOp>();
  if (!pair)
    return matchPattern(value, m_Zero()) ||
           matchPattern(value, m_AnyZeroFloat());
  return llvm::all_of(pair.getValue(), [](Attribute part) {
    return matchPattern(part, m_AnyZeroFloat());
  });
}

LogicalResult Collection::readAccesses() {
  SetVector<InstructionOp> users;
  for (const Access *access : execution.accessesTo(variable))
    users.insert(access->instruction);
  SmallVector<Access> accesses;
  for (InstructionOp user : users)
    llvm::append_range(accesses, collectAccesses(user, execution.getSets()));
  for (Access access : accesses) {
    if (access.variable != variable)
      continue;
    if (access.isLinear || !isa<LoadOp, StoreOp>(access.op))
      return refuse(access.op->getLoc()) << "this is no plain load or store";
    auto store = dyn_cast<StoreOp>(access.op);
    if (!store && !writtenVariables(access.instruction).contains(variable))
      reads.push_back(cast<LoadOp>(access.op));
    if (!store || isZero(store.getValue()))
      continue;
    Update &update = updates.emplace_back(Update{store});
    for (const Term &term : termsOf(store.getValue())) {
      if (!update.former && !term.isNegated && readsTarget(term.value, store))
        update.former = term.value;
      else
        update.terms.emplace_back(term);
    }
    if (!llvm::all_of(collectAccesses(access.instruction, execution.getSets()),
                      [&](const Access &other) {
                        return other.variable != variable ||
                               other.op == store ||
                               other.op->getResult(0) == update.former;
                      }))
      return refuse(store.getLoc())
             << "instruction '" << access.instruction.getName()
             << "' is no increment of it";
  }
  return success();
}

LogicalResult Collection::chooseAxes(ArrayRef<std::string> varyByAxes) {
  auto all = llvm::seq(variable.getRank());
  for (StringRef name : varyByAxes)
    if (llvm::none_of(all, [&](unsigned axis) {
          return name == axisLabel(variable, axis) ||
                 name == std::to_string(axis);
        }))
      return refuse(variable.getParentOp().getLoc())
             << "it has no axis '" << name.str() << "'";
  for (unsigned axis : all) {
    auto isIname = [&](Update &update) {
      return asIname(update.store.getIndices()[axis]);
    };
    if (llvm::is_contained(varyByAxes, axisLabel(variable, axis)) ||
        llvm::is_contained(varyByAxes, std::to_string(axis)) ||
        llvm::all_of(updates, isIname))
      axes.push_back(axis);
  }
  return success();
}

SmallVector<Value> Collection::keyOf(Operation *access) {
  ValueRange indices = accessOf(access).indices;
  return llvm::map_to_vector(axes,
                             [&](unsigned axis) { return indices[axis]; });
}

/// The group of the element that `access` touches, or null if it is in none.
FailureOr<Group *> Collection::findGroup(Operation *access) {
  SmallVector<Value> key = keyOf(access);
  for (Group &group : groups) {
    bool fits = true, isApart = false;
    for (auto [pattern, own] : llvm::zip(group.key, key)) {
      if (asIname(pattern) || areAlike(pattern, own))
        continue;
      fits = false;
      isApart |= matchPattern(pattern, m_Constant()) &&
                 matchPattern(own, m_Constant());
    }
    if (fits)
      return &group;
    if (!isApart)
      return refuse(access->getLoc())
             << "this subscript does not tell which factors apply";
  }
  return nullptr;
}

/// Whether all accesses that share a value of an element agree on `iname`.
bool Collection::isFixedPerElement(Value iname) {
  if (llvm::is_contained(execution.privateLoops(variable), iname))
    return true;
  KernelSets &sets = execution.getSets();
  SmallVector<Operation *> scaled(reads.begin(), reads.end());
  for (Update &update : updates)
    scaled.push_back(update.store);
  return llvm::all_of(scaled, [&](Operation *op) {
    Access access = accessOf(op);
    return llvm::is_contained(access.getInames(), iname) &&
           llvm::all_of(updates, [&](Update &update) {
             return isl::isEmpty(
                        findConflicts(sets, accessOf(update.store), access)
                            .set &
                        isl::ne(sets.of(iname), sets.of(iname, 1))) ==
                    isl::Answer::Yes;
           });
  });
}

/// Whether the variable `operand` is written only before the updates and reads.
bool Collection::isSettled(Value operand, const Group &group) {
  InstructionOrder &order = execution.getSets().getOrder();
  SmallVector<Value> afresh = execution.privateLoops(variable);
  SmallVector<Operation *> scaled(reads.begin(), reads.end());
  for (Update *update : group.updates)
    scaled.push_back(update->store);
  for (Access write :
       llvm::make_pointee_range(execution.accessesTo(asVariable(operand))))
    for (Operation *op : scaled) {
      Access access = accessOf(op);
      auto comesAgain = [&](Value iname) {
        return write.instruction.isWithin(iname) &&
               !llvm::is_contained(afresh, iname);
      };
      if (write.isWrite &&
          (!order.precedes(write.instruction, access.instruction) ||
           llvm::any_of(access.getInames(), comesAgain)))
        return false;
    }
  return true;
}

bool Collection::isInvariant(Value factor, const Group &group) {
  SetVector<Value> inames = freeInames(factor);
  inames.set_subtract(group.key);
  bool isFixed =
      llvm::all_of(inames, [&](Value v) { return isFixedPerElement(v); });
  walkExpression(factor, [&](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    isFixed = isFixed && !isa<ReduceOp>(op) &&
              (!load || isSettled(load.getVariable(), group));
  });
  return isFixed;
}

/// Builds `factor` for the element of `access`.
Value Collection::instantiate(OpBuilder builder, Value factor,
                              const Group &group, Operation *access) {
  IRMapping mapping;
  for (auto [pattern, own] : llvm::zip(group.key, keyOf(access)))
    if (asIname(pattern))
      mapping.map(pattern, own);
  return cloneExpression(builder, factor, mapping);
}

/// Removes `factor` from all terms of `group`, if they all have it.
bool Collection::takeOut(Value factor, Group &group) {
  SmallVector<std::pair<Product *, Value *>> found;
  for (Update *update : group.updates) {
    Value own =
        instantiate(OpBuilder(update->store), factor, group, update->store);
    for (Product &term : update->terms) {
      Value *same = llvm::find_if(
          term.factors, [&](Value other) { return areAlike(own, other); });
      if (same == term.factors.end())
        return false;
      found.emplace_back(&term, same);
    }
  }
  if (!isInvariant(factor, group))
    return false;
  for (auto [term, same] : found)
    term->factors.erase(same);
  return true;
}

void Collection::rewrite(Update &update) {
  OpBuilder builder(update.store);
  Location loc = update.store.getLoc();
  Type type = variable.getValueType();
  SmallVector<Term> terms;
  if (update.former)
    terms.push_back({update.former});
  for (const Product &term : update.terms)
    terms.push_back(term.build(builder, loc, type));
  update.store.getValueMutable().assign(buildSum(builder, loc, type, terms));
}

/// Whether the factors are sure to have been evaluated for what `read` sees.
bool Collection::isUpdatedBefore(LoadOp read, const Group &group) {
  KernelSets &sets = execution.getSets();
  Access access = accessOf(read);
  isl::Set lacking =
      sets.rename(footprint(sets, access).set, access.getInames(), 1) &
      sets.assumptions();
  for (Update *update : group.updates) {
    Access store = accessOf(update->store);
    Estimate pairs = findConflicts(sets, store, access);
    isl::Set served = pairs.set & execution.before(store, 0, access, 1) &
                      sameIteration(sets, execution.privateLoops(variable));
    if (pairs.isExact)
      lacking = lacking - isl::projectOut(served, sets.ids(store.getInames()));
  }
  return isl::isEmpty(lacking) == isl::Answer::Yes;
}

static Value buildIsZero(OpBuilder &builder, Location loc, Value value) {
  Value zero = buildConstant(builder, loc, value.getType(), 0);
  if (isa<ComplexType>(value.getType()))
    return complex::EqualOp::create(builder, loc, value, zero);
  if (isa<FloatType>(value.getType()))
    return arith::CmpFOp::create(builder, loc, arith::CmpFPredicate::OEQ, value,
                                 zero);
  return arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq, value,
                               zero);
}

LogicalResult Collection::rewriteReads() {
  for (LoadOp read : reads) {
    FailureOr<Group *> group = findGroup(read);
    if (failed(group))
      return failure();
    if (!*group)
      continue;
    OpBuilder builder(read);
    Location loc = read.getLoc();
    Value sum = builder.clone(*read)->getResult(0);
    auto scale = [&](OpBuilder &inside) {
      auto factors = llvm::map_to_vector((*group)->factors, [&](Value factor) {
        return instantiate(inside, factor, **group, read);
      });
      factors.push_back(sum);
      return buildProduct(inside, loc, read.getType(), factors);
    };
    if (isUpdatedBefore(read, **group)) {
      read.replaceAllUsesWith(scale(builder));
      continue;
    }
    // Where no increment has run, a factor may be infinite or out of bounds.
    auto choice = scf::IfOp::create(
        builder, loc, buildIsZero(builder, loc, sum),
        [&](OpBuilder &inside, Location) {
          scf::YieldOp::create(inside, loc, sum);
        },
        [&](OpBuilder &inside, Location) {
          scf::YieldOp::create(inside, loc, scale(inside));
        });
    read.replaceAllUsesWith(choice.getResult(0));
  }
  return success();
}

LogicalResult Collection::run(ArrayRef<std::string> varyByAxes) {
  if (failed(readAccesses()) || failed(chooseAxes(varyByAxes)))
    return failure();
  for (Update &update : updates) {
    FailureOr<Group *> group = findGroup(update.store);
    if (failed(group))
      return failure();
    (*group ? **group : groups.emplace_back(Group{keyOf(update.store)}))
        .updates.push_back(&update);
  }
  for (Group &group : groups) {
    ArrayRef<Product> terms = group.updates[0]->terms;
    for (Value factor : terms.empty() ? SmallVector<Value>() : terms[0].factors)
      if (takeOut(factor, group))
        group.factors.push_back(factor);
  }
  llvm::erase_if(groups, [](Group &group) { return group.factors.empty(); });
  if (groups.empty())
    return refuse(variable.getParentOp().getLoc())
           << "its increments share no factor that stays the same until it is "
              "read";
  if (failed(rewriteReads()))
    return failure();
  for (Group &group : groups)
    for (Update *update : group.updates)
      rewrite(*update);
  return success();
}

LogicalResult
collectCommonFactorsOnIncrement(Transaction &edit, VariableOp variable,
                                ArrayRef<std::string> varyByAxes) {
  KernelOp kernel = edit.getKernel();
  if (!variable.isTemporary()) {
    InFlightDiagnostic error = emitError(kernel.getLoc());
    error << "cannot collect factors of '" << variable.getName()
          << "': it is no temporary, so its result would lack them";
    error.attachNote() << "--buffer-array gives it one";
    return error;
  }
  return edit.apply("collect-common-factors-on-increment",
                    "collecting the factors", [&](Changes &changes) {
                      changes.movesReads = true;
                      if (failed(expandAllRules(kernel)) ||
                          failed(Collection(variable).run(varyByAxes)))
                        return failure();
                      eraseUnusedExpressions(kernel);
                      return success();
                    });
}

const Transformation CollectCommonFactorsOnIncrementTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      VariableOp variable = arguments.variable("var-name");
      return arguments ? LogicalResult(collectCommonFactorsOnIncrement(
                             edit, variable, arguments.texts("vary-by-axes")))
                       : failure();
    },
    [](Arguments &arguments) { return arguments.hasVariables("var-name"); }};

} // namespace mlir::loopy
