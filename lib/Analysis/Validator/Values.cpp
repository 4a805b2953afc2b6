// Which stores may change places: updates that commute, and equal values.

#include "LoopyDialect/Analysis/Execution.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace mlir::loopy {

using Kind = std::pair<const void *, Attribute>;

/// How many scalars may stand between a stored value and its inputs.
static constexpr unsigned maxScalars = 8;

template <typename Op>
static const void *kind() {
  return TypeID::get<Op>().getAsOpaquePointer();
}

/// `a or b` and `a and b` are conditionals with a constant branch.
static const void *logicalKind(scf::IfOp choice) {
  if (choice.getNumResults() != 1 || !choice.getType(0).isInteger(1))
    return nullptr;
  if (matchPattern(choice.thenYield().getOperand(0), m_One()))
    return kind<arith::OrIOp>();
  return matchPattern(choice.elseYield().getOperand(0), m_Zero())
             ? kind<arith::AndIOp>()
             : nullptr;
}

/// The associative and commutative operation that `use` goes into, or null.
static const void *operationOf(OpOperand &use) {
  using namespace arith;
  Operation *op = use.getOwner();
  bool isFirst = use.getOperandNumber() == 0;
  if (isa<AddFOp, AddIOp, complex::AddOp>(op) ||
      (isFirst && isa<SubFOp, SubIOp, complex::SubOp>(op)))
    return kind<AddIOp>();
  if (isa<MulFOp, MulIOp, complex::MulOp>(op) ||
      (isFirst && isa<DivFOp, complex::DivOp>(op)))
    return kind<MulIOp>();
  if (isa<AndIOp, OrIOp, XOrIOp, MinSIOp, MaxSIOp, MinUIOp, MaxUIOp, MinNumFOp,
          MaxNumFOp, MinimumFOp, MaximumFOp>(op))
    return op->getName().getTypeID().getAsOpaquePointer();
  auto choice =
      dyn_cast<scf::IfOp>(isa<scf::YieldOp>(op) ? op->getParentOp() : op);
  return choice ? logicalKind(choice) : nullptr;
}

/// The one operation that takes `former` to `store`, between conversions that
/// it commutes with. A sum may be taken modulo a constant at the end.
static Kind followChain(Value former, StoreOp store) {
  using namespace arith;
  Kind result;
  bool wraps = false;
  for (Value value = former; value.hasOneUse();) {
    OpOperand &use = *value.use_begin();
    Operation *op = use.getOwner();
    if (op == store) {
      bool isRing =
          llvm::is_contained({kind<AddIOp>(), kind<MulIOp>(), kind<AndIOp>(),
                              kind<OrIOp>(), kind<XOrIOp>()},
                             result.first);
      return use.getOperandNumber() == 0 && (isRing || !wraps) ? result
                                                               : Kind();
    }
    if (isa<ModOp>(op)) {
      if (result.first != kind<AddIOp>() || result.second || wraps ||
          !matchPattern(op->getOperand(1), m_Constant(&result.second)))
        return {};
    } else if (isa<TruncIOp, IndexCastOp, IndexCastUIOp>(op)) {
      wraps |= !op->getResult(0).getType().isIndex();
    } else if (!isa<ExtSIOp, ExtUIOp, ExtFOp, TruncFOp>(op)) {
      const void *next = operationOf(use);
      if (!next || result.second || (result.first && result.first != next))
        return {};
      result.first = next;
    }
    value = (isa<scf::YieldOp>(op) ? op->getParentOp() : op)->getResult(0);
  }
  return {};
}

/// Whether `value` is `a if a < b else b`, or the like, with `former` for one.
static bool isExtremum(Value value, Value former) {
  SmallVector<Value> choice;
  if (auto select = value.getDefiningOp<arith::SelectOp>())
    choice = select->getOperands();
  else if (auto branch = value.getDefiningOp<scf::IfOp>())
    choice = {branch.getCondition(), branch.thenYield().getOperand(0),
              branch.elseYield().getOperand(0)};
  Operation *test = choice.empty() ? nullptr : choice[0].getDefiningOp();
  auto integers = dyn_cast_if_present<arith::CmpIOp>(test);
  auto reals = dyn_cast_if_present<arith::CmpFOp>(test);
  StringRef relation = integers ? stringifyEnum(integers.getPredicate())
                       : reals  ? stringifyEnum(reals.getPredicate())
                                : "";
  if (!relation.contains('l') && !relation.contains('g'))
    return false;
  auto isCompared = [&](Value branch) {
    return llvm::any_of(test->getOperands(),
                        [&](Value v) { return areEquivalent(v, branch); });
  };
  return isCompared(choice[1]) && isCompared(choice[2]) &&
         areEquivalent(choice[1], former) != areEquivalent(choice[2], former);
}

Execution::Update Execution::findUpdate(StoreOp store) {
  auto instruction = cast<InstructionOp>(store->getParentOp());
  SmallVector<Operation *, 1> formers;
  instruction.getBody()->walk([&](LoadOp load) {
    if (load.getVariable() == store.getVariable() &&
        load.getLinear() == store.getLinear() &&
        !load->getParentOfType<ReduceOp>() &&
        llvm::equal(load.getIndices(), store.getIndices(), areEquivalent))
      formers.push_back(load);
  });
  if (formers.empty())
    return {};
  if (store.getAtomic() == Atomicity::Update &&
      !llvm::hasSingleElement(instruction.getBody()->getOps<StoreOp>()))
    return {{kind<AtomicityAttr>(), {}}, formers};
  for (Operation *former : formers)
    if (Kind kind = followChain(former->getResult(0), store); kind.first)
      return {kind, {former}};

  // These commute with other instances of themselves only.
  if (formers.size() == 2 &&
      isExtremum(store.getValue(), formers[0]->getResult(0)))
    return {{store, {}}, formers};
  SetVector<Operation *> used(llvm::from_range,
                              expressionOps(store.getValue()));
  Keys keys = findKeys(store.getValue(), instruction, formers);
  if (keys && keys->empty() && llvm::all_of(formers, [&](Operation *former) {
        return llvm::all_of(former->getUsers(), [&](Operation *user) {
          return used.contains(
              instruction.getBody()->findAncestorOpInBlock(*user));
        });
      }))
    return {{store, {}}, formers};
  return {};
}

Kind Execution::kindOf(const Access &access) {
  for (const Access &own : accesses.of(access.instruction)) {
    if (own.variable != access.variable || !isa<StoreOp>(own.op))
      continue;
    if (!updates.contains(own.op)) {
      Update update = findUpdate(cast<StoreOp>(own.op));
      updates[own.op] = update;
    }
    const Update &update = updates[own.op];
    // A scalar's repeated reads are listed once, so each must be its own.
    auto isFormer = [&](Operation *op) {
      return llvm::is_contained(update.formers, op);
    };
    if (own.op == access.op ||
        (isFormer(access.op) &&
         (!access.indices.empty() ||
          llvm::all_of(VariableOp(access.variable)->getUsers(),
                       [&](Operation *user) {
                         return user == own.op || isFormer(user) ||
                                user->getBlock() != own.op->getBlock();
                       }))))
      return update.kind;
  }
  return {};
}

bool Execution::isUpdate(const Access &access) { return kindOf(access).first; }

bool Execution::commute(const Access &a, const Access &b) {
  return a.variable == b.variable && isUpdate(a) && kindOf(a) == kindOf(b);
}

Execution::Keys Execution::findKeys(Value value, InstructionOp user,
                                    ArrayRef<Operation *> ignored,
                                    unsigned depth) {
  SmallVector<isl::PwAff> keys;
  SetVector<Value> pending;
  pending.insert(value);
  for (size_t next = 0; next < pending.size(); ++next) {
    Value part = pending[next];
    Operation *op = part.getDefiningOp();
    if (op->hasTrait<OpTrait::ConstantLike>() ||
        llvm::is_contained(ignored, op))
      continue;
    if (isa<CollectiveOpInterface, ApplyOp>(op))
      return std::nullopt;
    if (isl::PwAff function = sets.affine(part)) {
      if (llvm::any_of(isl::usedParameters(function), [](const isl::Id &id) {
            return asIname(KernelSets::valueOf(id));
          }))
        keys.push_back(function);
      continue;
    }
    auto load = dyn_cast<LoadOp>(op);
    pending.insert_range(op->getOperands().drop_front(bool(load)));
    for (Region &branch : op->getRegions())
      pending.insert_range(branch.front().back().getOperands());
    if (!load || accessesTo(load.getVariableOp()).empty())
      continue;

    // A scalar that was just given its only value stands for that.
    auto stores = llvm::filter_to_vector(
        accessesTo(load.getVariableOp()),
        [](const Access *access) { return access->isWrite; });
    InstructionOp writer = stores[0]->instruction;
    auto store = dyn_cast<StoreOp>(stores[0]->op);
    if (stores.size() > 1 || !store || !store.getIndices().empty() ||
        store.getVariable() != load.getVariable() || depth == maxScalars ||
        writer.getCondition() || !sets.getOrder().precedes(writer, user) ||
        !llvm::all_of(writer.getWithin(),
                      [&](Value iname) { return user.isWithin(iname); }))
      return std::nullopt;
    Keys inner = findKeys(store.getValue(), writer, {}, depth + 1);
    if (!inner)
      return std::nullopt;
    llvm::append_range(keys, *inner);
  }
  return keys;
}

bool Execution::mayBeUniform(const Access &write) {
  auto store = dyn_cast<StoreOp>(write.op);
  return store && findKeys(store.getValue(), write.instruction);
}

SmallVector<Value> Execution::valueInames(const Access &write) {
  auto store = dyn_cast<StoreOp>(write.op);
  Keys keys = store ? findKeys(store.getValue(), write.instruction) : Keys();
  return llvm::filter_to_vector(write.getInames(), [&](Value iname) {
    return !keys || llvm::any_of(*keys, [&](const isl::PwAff &key) {
      return llvm::any_of(isl::usedParameters(key), [&](const isl::Id &id) {
        return KernelSets::valueOf(id) == iname;
      });
    });
  });
}

isl::Set Execution::equalValues(const Access &a, const Access &b) {
  auto first = dyn_cast<StoreOp>(a.op), second = dyn_cast<StoreOp>(b.op);
  if (!first || !second || a.variable != b.variable)
    return sets.nothing();
  auto areEqual = [&](const isl::PwAff &x, const isl::PwAff &y) {
    isl::Set graph = isl::own(isl_set_from_pw_aff(y.copy()));
    return isl::own(isl_set_params((isl::own(isl_set_from_pw_aff(x.copy())) &
                                    sets.rename(graph, b.getInames(), 1))
                                       .release()));
  };
  if (!areEquivalent(first.getValue(), second.getValue())) {
    isl::PwAff x = sets.affine(first.getValue());
    isl::PwAff y = sets.affine(second.getValue());
    return x && y ? areEqual(x, y) : sets.nothing();
  }
  Keys keys = findKeys(first.getValue(), a.instruction);
  if (!keys || !findKeys(second.getValue(), b.instruction))
    return sets.nothing();
  isl::Set equal = sets.universe();
  for (const isl::PwAff &key : *keys)
    equal = equal & areEqual(key, key);
  return equal;
}

} // namespace mlir::loopy
