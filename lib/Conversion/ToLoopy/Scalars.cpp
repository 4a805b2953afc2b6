// The scalar expressions of converted code.
//
// A value goes through a temporary if a loop or a branch yields it, if it is a
// load that a store could overtake, or if several instructions share it.

#include "Converter.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::loopy {

using namespace affine;

/// The array that `op` reads one element of, or null.
static Value loadedArray(Operation *op) {
  return isa<AffineLoadOp, memref::LoadOp, tensor::ExtractOp>(op)
             ? op->getOperand(0)
             : Value();
}

/// The axis that `op` asks the size of, if that is a constant and exists.
static std::optional<unsigned> axisOf(Operation *op) {
  if (!isa<memref::DimOp, tensor::DimOp>(op))
    return std::nullopt;
  auto type = cast<ShapedType>(op->getOperand(0).getType());
  std::optional<int64_t> axis = getConstantIntValue(op->getOperand(1));
  if (!type.hasRank() || !axis || *axis < 0 || *axis >= type.getRank())
    return std::nullopt;
  return *axis;
}

/// The op of `arith` that does what `op` of the `index` dialect does, or
/// nothing.
static StringRef findArithTwin(Operation *op) {
  static const llvm::StringMap<StringRef> twins = {{"add", "addi"},
                                                   {"sub", "subi"},
                                                   {"mul", "muli"},
                                                   {"divs", "divsi"},
                                                   {"divu", "divui"},
                                                   {"rems", "remsi"},
                                                   {"remu", "remui"},
                                                   {"maxs", "maxsi"},
                                                   {"maxu", "maxui"},
                                                   {"mins", "minsi"},
                                                   {"minu", "minui"},
                                                   {"and", "andi"},
                                                   {"or", "ori"},
                                                   {"xor", "xori"},
                                                   {"shl", "shli"},
                                                   {"shrs", "shrsi"},
                                                   {"shru", "shrui"},
                                                   {"floordivs", "floordivsi"},
                                                   {"ceildivs", "ceildivsi"},
                                                   {"casts", "index_cast"},
                                                   {"castu", "index_castui"},
                                                   {"constant", "constant"}};
  return op->getName().getDialectNamespace() == "index"
             ? twins.lookup(op->getName().stripDialect())
             : "";
}

/// Whether `op` may be evaluated later than where it stands.
static bool isOnArrays(Operation *op) {
  return isa<linalg::LinalgOp>(op) ||
         (!isa<RegionBranchOpInterface>(op) &&
          llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>));
}

static bool isExpression(Operation *op) {
  return op->getNumRegions() == 0 && op->getNumResults() > 0 &&
         !isOnArrays(op) && !isa<memref::AtomicRMWOp>(op);
}

void Converter::number(Operation *op) {
  unsigned first = numbered.size();
  numbered.push_back(op);
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      number(&inner);
  spans[op] = {first, unsigned(numbered.size() - 1)};
}

/// What tells memrefs apart: their origin, or null if a loop chooses it.
static Value originOf(Value memref) {
  memref = underlying(memref);
  Operation *op = memref.getDefiningOp();
  return isa<RegionBranchOpInterface, memref::GetGlobalOp>(
             op ? op : memref.getParentBlock()->getParentOp())
             ? Value()
             : memref;
}

namespace {
/// Who evaluates an expression, and the number before which that happens.
struct Demand {
  Operation *statement = nullptr;
  bool isShared = false;
  unsigned end = 0;
};
} // namespace

void Converter::chooseTemporaries() {
  // The numbers of the ops that write each memref, and any, ascending.
  DenseMap<Value, SmallVector<unsigned>> writes;
  SmallVector<unsigned> allWrites;
  DenseMap<Operation *, Operation *> owners;
  for (Operation *op : numbered) {
    if (Operation *owner = owners.lookup(op->getParentOp());
        owner || isOnArrays(op))
      owners[op] = owner ? owner : op;
    for (Value operand : op->getOperands())
      if (isa<MemRefType>(operand.getType()) &&
          hasEffect<MemoryEffects::Write>(op, operand)) {
        writes[originOf(operand)].push_back(spans[op].first);
        allWrites.push_back(spans[op].first);
      }
  }
  DenseMap<Operation *, Demand> demands;
  for (Operation *op : llvm::reverse(numbered)) {
    if (!isExpression(op) || owners.contains(op))
      continue;
    Demand demand;
    for (Operation *user : op->getUsers()) {
      Demand use = {user, false, UINT_MAX};
      if (Operation *owner = owners.lookup(user))
        use.statement = owner;
      else if (spans.contains(user) && !isa<InvokeOp>(user))
        use = isExpression(user) ? demands.lookup(user)
                                 : Demand{user, false, spans[user].last};
      if (!use.statement)
        continue;
      // A loop or a branch evaluates it up to its own end.
      if (Operation *around = op->getBlock()->findAncestorOpInBlock(*user);
          around && around->getNumRegions() && spans.contains(around))
        use.end = std::max(use.end, spans[around].last + 1);
      demand.isShared |= use.isShared || (demand.statement &&
                                          demand.statement != use.statement);
      demand.statement = use.statement;
      demand.end = std::max(demand.end, use.end);
    }
    auto isOvertaken = [&](ArrayRef<unsigned> numbers) {
      const unsigned *next = llvm::upper_bound(numbers, spans[op].first);
      return next != numbers.end() && *next < demand.end;
    };
    bool isKept = demand.isShared && op->getNumOperands() != 0 &&
                  !op->getResult(0).getType().isIntOrIndex();
    if (Value array = loadedArray(op);
        array && isa<TensorType>(array.getType()))
      // A later op may take over the memory of a tensor.
      isKept = demand.statement && !isFromHost(array);
    else if (array)
      isKept = originOf(array) ? isOvertaken(writes[originOf(array)]) ||
                                     isOvertaken(writes[Value()])
                               : isOvertaken(allWrites);
    if (isKept)
      needsTemporary.insert(op);
    demands[op] = isKept ? Demand{op, false, spans[op].first} : demand;
  }
}

VariableOp Converter::temporaryFor(Value value) {
  VariableOp &variable = scalars[value];
  if (!variable)
    variable = addScalar(nextName("t"), Role::Temporary, value.getType());
  return variable;
}

LogicalResult Converter::checkExpression(Operation *root) {
  auto check = [&](Operation *op) -> WalkResult {
    Location loc = op->getLoc();
    if (!axisOf(op) && !loadedArray(op) && findArithTwin(op).empty() &&
        !isa<AffineApplyOp, AffineMinOp, AffineMaxOp, scf::IfOp, scf::YieldOp,
             linalg::IndexOp, linalg::YieldOp, tensor::YieldOp>(op) &&
        !isa_and_present<arith::ArithDialect, math::MathDialect,
                         complex::ComplexDialect>(op->getDialect()))
      return refuse(loc,
                    "kernels have no '" + op->getName().getStringRef() + "'");
    for (Type type : op->getResultTypes())
      if (isa<MemRefType, TensorType>(type))
        return refuse(loc, isa<MemRefType>(type)
                               ? Twine("it chooses between memrefs")
                               : "kernels have no '" +
                                     op->getName().getStringRef() +
                                     "' on tensors; apply "
                                     "--convert-elementwise-to-linalg first");
    for (TypeRange types :
         {TypeRange(op->getOperandTypes()), TypeRange(op->getResultTypes())})
      for (Type type : types)
        if (failed(checkType(loc, type)))
          return failure();
    return success();
  };
  return failure(root->walk<WalkOrder::PreOrder>(check).wasInterrupted());
}

/// The value of what needs no other value of `scope`, or null.
Value Converter::findLeaf(Scope &scope, Value value) {
  Emitter &b = scope.b;
  Operation *op = value.getDefiningOp();
  auto build = [&](AffineExpr size) {
    return castIndex(b, sizes.build(b, b.getLoc(), size), value.getType());
  };
  if (AffineExpr index = loopIndices.lookup(value))
    return build(index);
  if (auto index = dyn_cast_if_present<linalg::IndexOp>(op))
    return build(scope.loops[index.getDim()]);
  if (auto structured = dyn_cast_if_present<linalg::LinalgOp>(scope.structured);
      structured && !op && value.getParentBlock() == structured.getBlock()) {
    OpOperand *operand =
        structured.getOpOperandsMatchingBBargs()[cast<BlockArgument>(value)
                                                     .getArgNumber()];
    const Array *array = scope.operands[operand->getOperandNumber()];
    if (!array)
      return scalar(scope, operand->get());
    return load(
        b, *array,
        applyTo(structured.getMatchingIndexingMap(operand), scope.loops));
  }
  if (isa_and_present<memref::ExtractStridedMetadataOp>(op) &&
      !isFromHost(value)) {
    std::ignore =
        refuse(op->getLoc(), "kernels cannot ask for the layout of a memref");
    return build(sizes.constant(0));
  }
  if (isa_and_present<arith::ConstantOp, complex::ConstantOp>(op))
    return b.clone(*op)->getResult(0);
  if (value.getType().isIndex() && (isFromHost(value) || (op && axisOf(op))))
    return build(indexOf(value));
  VariableOp variable =
      isFromHost(value) ? scalarFromHost(value) : scalars.lookup(value);
  return variable ? castIndex(b, LoadOp::create(b, variable), value.getType())
                  : Value();
}

Indices Converter::apply(Scope &scope, AffineMap map, ValueRange operands) {
  Indices inputs = llvm::map_to_vector(operands, [&](Value operand) {
    Value value = scalar(scope, operand);
    std::optional<int64_t> number = getConstantIntValue(value);
    return number ? sizes.constant(*number) : sizes.of(value);
  });
  return applyTo(map, inputs);
}

void Converter::copy(Scope &scope, Operation *op) {
  Emitter b(op->getLoc(), scope.b);
  IRMapping &mapping = scope.mapping;
  if (Value array = loadedArray(op)) {
    ValueRange operands = op->getOperands().drop_front();
    auto access = dyn_cast<AffineLoadOp>(op);
    Indices indices = apply(scope,
                            access ? access.getMap()
                                   : b.getMultiDimIdentityMap(operands.size()),
                            operands);
    return mapping.map(op->getResult(0), load(b, *arrayOf(array), indices));
  }
  if (isa<AffineDialect>(op->getDialect())) {
    AffineMap map = cast<AffineMapAttr>(*op->getInherentAttr("map")).getValue();
    AffineExpr result = sizes.extremum(isa<AffineMaxOp>(op),
                                       apply(scope, map, op->getOperands()));
    return mapping.map(op->getResult(0), sizes.build(b, op->getLoc(), result));
  }
  if (StringRef twin = findArithTwin(op); !twin.empty()) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return mapping.lookup(operand);
    });
    return mapping.map(op->getResults(),
                       b.OpBuilder::create(op->getLoc(),
                                           b.getStringAttr("arith." + twin),
                                           operands, op->getResultTypes(),
                                           op->getAttrDictionary().getValue())
                           ->getResults());
  }
  Operation *clone = b.insert(op->cloneWithoutRegions(mapping));
  for (auto [from, to] : llvm::zip(op->getRegions(), clone->getRegions())) {
    if (from.empty())
      continue;
    // What a branch computes is not visible after it.
    Scope inner = scope;
    inner.b.createBlock(&to);
    scf::YieldOp::create(
        inner.b,
        llvm::map_to_vector(from.front().back().getOperands(),
                            [&](Value value) { return scalar(inner, value); }));
  }
}

Value Converter::scalar(Scope &scope, Value root) {
  for (SmallVector<Value> pending = {root}; !pending.empty();) {
    Value value = pending.back();
    if (scope.mapping.contains(value)) {
      pending.pop_back();
    } else if (Value leaf = findLeaf(scope, value)) {
      scope.mapping.map(value, leaf);
    } else {
      size_t count = pending.size();
      for (Value operand : llvm::reverse(value.getDefiningOp()->getOperands()))
        if (!isa<ShapedType>(operand.getType()) &&
            !scope.mapping.contains(operand))
          pending.push_back(operand);
      if (pending.size() == count)
        copy(scope, value.getDefiningOp());
    }
  }
  return scope.mapping.lookup(root);
}

Value Converter::scalar(Emitter &b, Value value) {
  Scope scope = {b};
  return scalar(scope, value);
}

void Converter::assign(Location loc, ValueRange targets, ValueRange values) {
  if (targets.empty())
    return;
  Scope scope = {addInstruction(loc)};
  auto computed = llvm::map_to_vector(
      values, [&](Value value) { return scalar(scope, value); });
  for (auto [target, value] : llvm::zip(targets, computed)) {
    VariableOp variable = temporaryFor(target);
    StoreOp::create(scope.b, castIndex(scope.b, value, variable.getValueType()),
                    variable);
  }
}

static bool isWide(Type type) { return type.isIndex() || type.isInteger(64); }

AffineExpr Converter::translateIndex(Operation *op) {
  using namespace arith;
  if (std::optional<unsigned> axis = axisOf(op)) {
    Value array = op->getOperand(0);
    // The host can measure an array that no kernel could take.
    if (isFromHost(array) && dtypeName(getElementTypeOrSelf(array)).empty())
      return {};
    return arrayOf(array)->shape[*axis];
  }
  if (!isWide(op->getResult(0).getType()) ||
      !isa<AffineApplyOp, AffineMinOp, AffineMaxOp, IndexCastOp, AddIOp, SubIOp,
           MulIOp, FloorDivSIOp, CeilDivSIOp, DivUIOp, DivSIOp, MinSIOp,
           MaxSIOp, MinUIOp, MaxUIOp>(op))
    return {};
  Indices x = llvm::map_to_vector(op->getOperands(),
                                  [&](Value value) { return indexOf(value); });
  if (llvm::is_contained(x, AffineExpr()))
    return {};
  if (isa<AffineDialect>(op->getDialect())) {
    AffineMap map = cast<AffineMapAttr>(*op->getInherentAttr("map")).getValue();
    return sizes.extremum(isa<AffineMaxOp>(op), applyTo(map, x));
  }
  auto isExtent = [&](AffineExpr size) {
    return sizeArguments.contains(sizes.toVariable(size)) ||
           sizes.toConstant(size) >= 0;
  };
  std::optional<int64_t> divisor = sizes.toConstant(x.back());
  return TypeSwitch<Operation *, AffineExpr>(op)
      .Case([&](IndexCastOp) { return x[0]; })
      .Case([&](AddIOp) { return x[0] + x[1]; })
      .Case([&](SubIOp) { return x[0] - x[1]; })
      .Case([&](MulIOp) { return x[0] * x[1]; })
      .Case<MinSIOp, MaxSIOp>(
          [&](auto) { return sizes.extremum(isa<MaxSIOp>(op), x); })
      .Case<MinUIOp, MaxUIOp>([&](auto) -> AffineExpr {
        if (!sizes.areEqual(x[0], x[1]) && !llvm::all_of(x, isExtent))
          return {};
        // This is how front ends broadcast, but a signature cannot say so.
        if (function && isa<MaxUIOp>(op) && sizes.toVariable(x[0]) &&
            sizes.toVariable(x[1]))
          equate(op->getLoc(), x[0], x[1]);
        return sizes.extremum(isa<MaxUIOp>(op), x);
      })
      .Default([&](Operation *) -> AffineExpr {
        if (!divisor || *divisor < 1)
          return {};
        if (isa<CeilDivSIOp>(op))
          return x[0].ceilDiv(*divisor);
        bool isExact =
            isa<DivSIOp>(op) && sizes.resolve(x[0]).isMultipleOf(*divisor);
        if (isa<DivSIOp, DivUIOp>(op) && !isExact && !isExtent(x[0])) {
          // These round down only what is not negative. A host can do the rest.
          if (!function || !sizes.isPlain(x[0]) || !conditions.empty())
            return {};
          require(op->getLoc(), [&](KernelSets &sets) {
            return isl::le(sets.constant(0), sizes.toIsl(sets, x[0]));
          });
        }
        return x[0].floorDiv(*divisor);
      });
}

AffineExpr Converter::indexOf(OpFoldResult given) {
  if (std::optional<int64_t> number = getConstantIntValue(given))
    return sizes.constant(*number);
  auto value = cast<Value>(given);
  if (AffineExpr index = loopIndices.lookup(value))
    return index;
  if (auto known = knownIndices.find(value); known != knownIndices.end())
    return known->second;
  Operation *op = value.getDefiningOp();
  AffineExpr index = op ? translateIndex(op) : AffineExpr();
  if (isFromHost(value) && (!index || !sizes.isPlain(index)))
    index = sizes.of(scalarFromHost(value));
  return knownIndices[value] = index;
}

AffineExpr Converter::sizeOf(Location loc, OpFoldResult value) {
  if (AffineExpr size = indexOf(value))
    return size;
  std::ignore = refuse(loc, "a size depends on data, or is not affine");
  return sizes.constant(0);
}

AffineExpr Converter::subscriptOf(Emitter &b, OpFoldResult value) {
  AffineExpr index = indexOf(value);
  return index ? index : sizes.of(scalar(b, cast<Value>(value)));
}

} // namespace mlir::loopy
