// Takes vectors apart. SPIR-V has only a few vector lengths, and a work-item of
// a GPU computes one lane at a time anyway.

#include "Stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::loopy::shader {
namespace {

class Scalarizer {
public:
  explicit Scalarizer(Location location) : b(location, location.getContext()) {}

  /// Builds the scalar form of `op` in front of it.
  LogicalResult scalarize(Operation *op);

private:
  /// A scalar is the same in all lanes.
  Value getLane(Value value, int64_t lane) {
    return isa<VectorType>(value.getType()) ? lanes[value][lane] : value;
  }

  /// Makes the result of `op` lane by lane.
  void define(Operation *op, function_ref<Value(int64_t)> makeLane);

  template <typename AccessOp>
  Value getIndex(AccessOp op, int64_t lane) {
    return arith::AddIOp::create(b, op.getIndices().front(),
                                 arith::ConstantIndexOp::create(b, lane));
  }

  Value copyForLane(Operation *op, int64_t lane);

  /// Moves the branches to a conditional with one result for each lane.
  void splitResults(scf::IfOp choice);

  ImplicitLocOpBuilder b;
  DenseMap<Value, SmallVector<Value>> lanes;
};

} // namespace

void Scalarizer::define(Operation *op, function_ref<Value(int64_t)> makeLane) {
  Value result = op->getResult(0);
  int64_t count = cast<VectorType>(result.getType()).getNumElements();
  SmallVector<Value> values = llvm::map_to_vector(llvm::seq(count), makeLane);
  lanes[result] = std::move(values);
}

Value Scalarizer::copyForLane(Operation *op, int64_t lane) {
  Operation *copy = b.clone(*op);
  for (OpOperand &operand : copy->getOpOperands())
    operand.set(getLane(operand.get(), lane));
  Value result = copy->getResult(0);
  result.setType(getElementTypeOrSelf(result));
  return result;
}

static int64_t countLanes(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getNumElements() : 1;
}

void Scalarizer::splitResults(scf::IfOp choice) {
  SmallVector<Type> types;
  for (Type type : choice.getResultTypes())
    types.append(countLanes(type), getElementTypeOrSelf(type));
  auto split = scf::IfOp::create(b, types, choice.getCondition());
  split.getThenRegion().takeBody(choice.getThenRegion());
  split.getElseRegion().takeBody(choice.getElseRegion());
  ValueRange rest = split.getResults();
  for (Value result : choice.getResults()) {
    int64_t count = countLanes(result.getType());
    if (isa<VectorType>(result.getType()))
      lanes[result] = rest.take_front(count);
    else
      result.replaceAllUsesWith(rest.front());
    rest = rest.drop_front(count);
  }
}

/// The lane that a `vector.extract` or `vector.insert` names, if constant.
template <typename OpTy>
static std::optional<int64_t> getPosition(OpTy op) {
  if (op.getStaticPosition().size() != 1 || op.getStaticPosition()[0] < 0)
    return std::nullopt;
  return op.getStaticPosition()[0];
}

LogicalResult Scalarizer::scalarize(Operation *op) {
  b.setLoc(op->getLoc());
  b.setInsertionPoint(op);
  DenseElementsAttr elements;
  if (matchPattern(op, m_Constant(&elements))) {
    define(op, [&](int64_t lane) {
      return arith::ConstantOp::create(b,
                                       elements.getValues<TypedAttr>()[lane]);
    });
  } else if (isa<vector::StepOp>(op)) {
    define(op, [&](int64_t lane) {
      return arith::ConstantIndexOp::create(b, lane);
    });
  } else if (auto load = dyn_cast<vector::LoadOp>(op)) {
    define(op, [&](int64_t lane) {
      return memref::LoadOp::create(b, load.getBase(), getIndex(load, lane));
    });
  } else if (auto store = dyn_cast<vector::StoreOp>(op)) {
    for (auto [lane, value] : llvm::enumerate(lanes[store.getValueToStore()]))
      memref::StoreOp::create(b, value, store.getBase(), getIndex(store, lane));
  } else if (auto spread = dyn_cast<vector::BroadcastOp>(op)) {
    define(op, [&](int64_t lane) {
      bool same = spread.getSourceType() == spread.getType();
      return getLane(spread.getSource(), same ? lane : 0);
    });
  } else if (isa<vector::FromElementsOp>(op)) {
    define(op, [&](int64_t lane) { return op->getOperand(lane); });
  } else if (isa<vector::ToElementsOp>(op)) {
    op->replaceAllUsesWith(lanes[op->getOperand(0)]);
  } else if (auto extract = dyn_cast<vector::ExtractOp>(op);
             extract && getPosition(extract)) {
    extract.replaceAllUsesWith(
        getLane(extract.getSource(), extract.getStaticPosition()[0]));
  } else if (auto insert = dyn_cast<vector::InsertOp>(op);
             insert && getPosition(insert)) {
    define(op, [&](int64_t lane) {
      bool chosen = lane == getPosition(insert);
      return getLane(chosen ? insert.getValueToStore() : insert.getDest(),
                     lane);
    });
  } else if (auto choice = dyn_cast<scf::IfOp>(op)) {
    splitResults(choice);
  } else if (isa<scf::YieldOp>(op)) {
    SmallVector<Value> values;
    for (Value value : op->getOperands())
      for (int64_t lane : llvm::seq(countLanes(value.getType())))
        values.push_back(getLane(value, lane));
    scf::YieldOp::create(b, values);
  } else if (op->hasTrait<OpTrait::Scalarizable>() &&
             op->getNumResults() == 1) {
    define(op, [&](int64_t lane) { return copyForLane(op, lane); });
  } else {
    return refuse(op) << " for vectors";
  }
  return success();
}

LogicalResult scalarizeVectors(gpu::GPUFuncOp kernel) {
  SmallVector<Operation *> ops;
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<VectorType>) ||
        llvm::any_of(op->getResultTypes(), llvm::IsaPred<VectorType>))
      ops.push_back(op);
  });
  Scalarizer scalarizer(kernel.getLoc());
  for (Operation *op : ops)
    if (failed(scalarizer.scalarize(op)))
      return failure();
  for (Operation *op : llvm::reverse(ops))
    op->erase();
  return success();
}

} // namespace mlir::loopy::shader
