// Lowers the lanes of a `vec` iname as one vector. What does not vary along the
// lanes stays scalar, and subscripts are scalar too: adjacent elements are one
// vector access, and others one access for each lane.

#include "LoopyDialect/Dialect/Editing.h"
#include "Statements.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::loopy {

/// The values of an instruction that depend on `lane`.
static DenseSet<Value> varyingValues(InstructionOp instruction, Value lane) {
  DenseSet<Value> varying = {lane};
  instruction.walk([&](Operation *op) {
    auto varies = [&](Value value) { return varying.contains(value); };
    if (op != instruction && llvm::any_of(op->getOperands(), varies))
      varying.insert_range(
          (isa<scf::YieldOp>(op) ? op->getParentOp() : op)->getResults());
  });
  return varying;
}

bool canVectorize(InstructionOp instruction, Value lane) {
  DenseSet<Value> varying = varyingValues(instruction, lane);
  WalkResult result = instruction.walk([&](Operation *op) {
    auto isPlain = [](Type type) { return !isa<ComplexType>(type); };
    auto write = dyn_cast<StoreOp>(op);
    bool varies = op->getNumResults() && varying.contains(op->getResult(0));
    bool fits =
        llvm::all_of(op->getOperandTypes(), isPlain) &&
        llvm::all_of(op->getResultTypes(), isPlain) &&
        op->getNumResults() <= 1 && !isa<CallOp>(op) &&
        !(write && write.getAtomic() == Atomicity::Update) &&
        !(varies &&
          isa<MathOp, math::IPowIOp, math::CtPopOp, math::CountLeadingZerosOp>(
              op)) &&
        !spansGroup(op);
    return fits ? WalkResult::advance() : WalkResult::interrupt();
  });
  return !result.wasInterrupted();
}

class VectorStatement {
public:
  VectorStatement(Statements &scalars, InstructionOp instruction, Value lane,
                  Value first, int64_t count)
      : scalars(scalars), math(scalars.math), lane(lane), first(first),
        count(count), varying(varyingValues(instruction, lane)) {}

  void lower(InstructionOp instruction, function_ref<Value()> isActive) {
    Value mask =
        gather(math.builder.getI1Type(), [&](int64_t) { return isActive(); });
    // Most vectors lie wholly in the domain, and need no test for each access.
    scalars.buildIf(
        allOf(mask), [&] { lowerLanes(instruction, splat(mask, true)); },
        [&] { lowerLanes(instruction, mask); });
  }

private:
  Value splat(Value mask, bool value) {
    return math.constant(
        DenseElementsAttr::get(cast<VectorType>(mask.getType()), value));
  }

  void lowerLanes(InstructionOp instruction, Value mask) {
    scalars.values.clear();
    opaque.clear();
    math.roundProducts();
    scalars.buildIf(anyOf(mask), [&] {
      if (Value condition = instruction.getCondition()) {
        lowerBlock(instruction.getPredicate().front(), mask);
        mask = both(mask, vectorOf(condition));
      }
      scalars.buildIf(instruction.getCondition() ? anyOf(mask) : anyOf({}),
                      [&] { lowerBlock(*instruction.getBody(), mask); });
    });
  }

  VectorType vectorType(Type element) {
    return VectorType::get(count, element);
  }
  static bool isFull(Value mask) {
    return !mask || matchPattern(mask, m_One());
  }

  Value laneOf(Value vector, int64_t k) {
    return math.builder.createOrFold<vector::ExtractOp>(math.loc, vector, k);
  }
  Value both(Value a, Value b) {
    return math.builder.createOrFold<arith::AndIOp>(math.loc, a, b);
  }
  Value anyOf(Value mask) {
    Value any = math.constant(math.builder.getBoolAttr(isFull(mask)));
    for (int64_t k = 0; k < count && !isFull(mask); ++k)
      any = math.builder.createOrFold<arith::OrIOp>(math.loc, laneOf(mask, k),
                                                    any);
    return any;
  }

  /// A vector of what `build` gives with the iname bound to each lane in turn.
  Value gather(Type element, function_ref<Value(int64_t)> build) {
    SmallVector<Value> elements;
    for (int64_t k = 0; k < count; ++k) {
      scalars.bindIname(lane, math.add(first, math.index(k)));
      elements.push_back(build(k));
    }
    return math.builder.createOrFold<vector::FromElementsOp>(
        math.loc, vectorType(element), elements);
  }

  Value vectorOf(Value source) {
    if (source == lane)
      return gather(source.getType(),
                    [&](int64_t) { return scalars.indexValue(lane); });
    if (varying.contains(source))
      return vectors.lookup(source);
    return math.builder.createOrFold<vector::BroadcastOp>(
        math.loc, vectorType(source.getType()), scalars.valueOf(source).re);
  }

  /// How much `index` grows from lane to lane, if that is a known constant.
  std::optional<int64_t> stepOf(Value index, unsigned depth = 0) {
    if (index == lane || !varying.contains(index))
      return index == lane;
    Operation *op = index.getDefiningOp();
    if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) || depth > 16)
      return std::nullopt;
    auto a = stepOf(op->getOperand(0), depth + 1),
         b = stepOf(op->getOperand(1), depth + 1);
    if (!a || !b)
      return std::nullopt;
    if (!isa<arith::MulIOp>(op))
      return isa<arith::AddIOp>(op) ? *a + *b : *a - *b;
    std::optional<int64_t> factor =
        getConstantIntValue(op->getOperand(*a != 0));
    return factor && std::abs(*factor) < 1024
               ? std::optional(*factor * (*a + *b))
               : std::nullopt;
  }

  template <typename AccessOp>
  bool isContiguous(AccessOp access) {
    VariableOp variable = access.getVariableOp();
    if (scalars.memory.bufferOf(scalars.storages.of(variable)).copies)
      return false;
    if (access.getLinear())
      return stepOf(access.getIndices()[0]) == 1;
    int64_t total = 0;
    for (auto [index, stride] :
         llvm::zip(access.getIndices(), variable.getLayout().getStrides())) {
      std::optional<int64_t> step = stepOf(index);
      auto constant = dyn_cast<AffineConstantExpr>(stride);
      if (!step || (*step && !constant))
        return false;
      total += *step ? *step * constant.getValue() : 0;
    }
    return total == 1;
  }

  /// The address of the element of lane `k`.
  template <typename AccessOp>
  std::pair<Value, Value> addressOf(AccessOp access, int64_t k) {
    scalars.bindIname(lane, math.add(first, math.index(k)));
    for (Operation *op : expressionOps(access.getIndices(), &opaque)) {
      if (!varying.contains(op->getResult(0)))
        continue;
      for (Value operand : op->getOperands())
        bindLane(operand, k);
      scalars.lowerOp(op);
    }
    for (Value index : access.getIndices())
      bindLane(index, k);
    VariableOp variable = access.getVariableOp();
    return scalars.addressOf(
        variable,
        scalars.positionOf(variable, access.getIndices(), access.getLinear()),
        0);
  }

  void bindLane(Value source, int64_t k) {
    if (opaque.contains(source))
      scalars.values[source] = {laneOf(vectors.lookup(source), k)};
  }

  /// `mask` without the lanes that would leave the array, which are reported.
  template <typename AccessOp>
  Value keepInBounds(AccessOp access, Value mask) {
    if (!scalars.storages.unproved.contains(access))
      return mask;
    Value yes = anyOf({}), isFine = yes;
    Value inside = gather(yes.getType(), [&](int64_t k) {
      addressOf(access, k);
      Value test = scalars.isInBounds(access);
      Value isIdle = math.builder.createOrFold<arith::XOrIOp>(
          math.loc, laneOf(mask, k), yes);
      isFine =
          both(math.builder.createOrFold<arith::OrIOp>(math.loc, test, isIdle),
               isFine);
      return test;
    });
    scalars.buildIf(isFine, [] {}, [&] { scalars.reportOutOfBounds(access); });
    return both(inside, mask);
  }

  Value load(LoadOp read, Value mask) {
    mask = keepInBounds(read, mask);
    Type element = scalars.storages.of(read.getVariableOp()).element;
    auto laneByLane = [&](Value active) {
      return gather(element, [&](int64_t k) {
        return choose(
            isFull(active) ? anyOf({}) : laneOf(active, k), element,
            [&] {
              auto [memref, index] = addressOf(read, k);
              return math.make<memref::LoadOp>(memref, index);
            },
            [&] { return math.constant(element, 0); });
      });
    };
    auto atOnce = [&] {
      auto [memref, index] = addressOf(read, 0);
      return math.make<vector::LoadOp>(vectorType(element), memref, index);
    };
    Value stored = !isContiguous(read)
                       ? laneByLane(mask)
                       : choose(allOf(mask), vectorType(element), atOnce,
                                [&] { return laneByLane(mask); });
    return scalars.fromStored(stored, read.getVariableOp());
  }

  void store(StoreOp write, Value mask) {
    mask = keepInBounds(write, mask);
    Value stored =
        scalars.toStored(vectorOf(write.getValue()), write.getVariableOp());
    scalars.forwarded.erase(write.getVariableOp());
    auto laneByLane = [&] {
      for (int64_t k = 0; k < count; ++k)
        scalars.buildIf(laneOf(mask, k), [&] {
          auto [memref, index] = addressOf(write, k);
          memref::StoreOp::create(math.builder, math.loc, laneOf(stored, k),
                                  memref, index);
        });
    };
    if (!isContiguous(write))
      return laneByLane();
    scalars.buildIf(
        allOf(mask),
        [&] {
          auto [memref, index] = addressOf(write, 0);
          scalars.memory.noteStore(
              write, vector::StoreOp::create(math.builder, math.loc, stored,
                                             memref, index));
        },
        laneByLane);
  }

  Value allOf(Value mask) {
    Value all = anyOf({});
    for (int64_t k = 0; k < count && !isFull(mask); ++k)
      all = both(laneOf(mask, k), all);
    return all;
  }

  Value choose(Value test, Type type, function_ref<Value()> yes,
               function_ref<Value()> no) {
    if (std::optional<int64_t> known = getConstantIntValue(test))
      return *known ? yes() : no();
    auto choice =
        scf::IfOp::create(math.builder, math.loc, type, test, true, true);
    for (auto [block, build] :
         {std::pair(choice.thenBlock(), yes), {choice.elseBlock(), no}})
      scalars.inBlock(block, [&, build = build] {
        Value result = build();
        scf::YieldOp::create(math.builder, math.loc, result);
      });
    return choice.getResult(0);
  }

  /// Runs each branch for its lanes, if it has any.
  Value lowerConditional(scf::IfOp choice, Value mask) {
    VectorType type = vectorType(choice.getResult(0).getType());
    Value test = vectorOf(choice.getCondition());
    auto branch = [&](Block *block, Value lanes) {
      return choose(
          anyOf(lanes), type,
          [&] {
            lowerBlock(*block, lanes);
            return vectorOf(block->getTerminator()->getOperand(0));
          },
          [&] { return math.constant(type, 0); });
    };
    Value opposite = math.builder.createOrFold<arith::XOrIOp>(
        math.loc, test, splat(test, true));
    Value yes = branch(choice.thenBlock(), both(mask, test));
    return math.select(test, yes,
                       branch(choice.elseBlock(), both(mask, opposite)));
  }

  void lowerBlock(Block &block, Value mask) {
    for (Operation &op : block) {
      math.loc = op.getLoc();
      if (auto write = dyn_cast<StoreOp>(op)) {
        store(write, mask);
        continue;
      }
      if (op.getNumResults() == 0)
        continue;
      Value source = op.getResult(0), result;
      if (!varying.contains(source)) {
        scalars.lowerOp(&op);
        continue;
      }
      if (auto read = dyn_cast<LoadOp>(op))
        result = load(read, mask);
      else if (auto choice = dyn_cast<scf::IfOp>(op))
        result = lowerConditional(choice, mask);
      else
        result = scalars.lowerReal(
            &op,
            llvm::map_to_vector(op.getOperands(),
                                [&](Value v) { return vectorOf(v); }),
            vectorType(source.getType()));
      vectors[source] = result;
      if (isa<LoadOp, scf::IfOp>(op))
        opaque.map(source, result);
    }
  }

  Statements &scalars;
  Arithmetic &math;
  Value lane, first;
  int64_t count;
  DenseSet<Value> varying;
  DenseMap<Value, Value> vectors;
  /// The varying values that a subscript takes from their vector, lane by lane.
  IRMapping opaque;
};

void Statements::lowerVector(InstructionOp instruction, Value lane, Value first,
                             int64_t count, function_ref<Value()> isActive) {
  VectorStatement(*this, instruction, lane, first, count)
      .lower(instruction, isActive);
}

} // namespace mlir::loopy
