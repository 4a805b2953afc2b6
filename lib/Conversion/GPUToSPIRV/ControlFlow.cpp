// Turns `scf` into the selections and loops that GLSL compilers write, with
// variables for the values that leave a region. Upstream's pattern leaves the
// results of an `scf.for` without trips undefined.

#include "Stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVTypes.h"

namespace mlir::loopy::shader {

Value createVariable(ImplicitLocOpBuilder &b, Type type, Attribute contents) {
  OpBuilder::InsertionGuard guard(b);
  auto function = b.getBlock()->getParent()->getParentOfType<spirv::FuncOp>();
  b.setInsertionPointToStart(&function.front());
  Value initial =
      contents ? spirv::ConstantOp::create(b, type, contents) : Value();
  constexpr auto storage = spirv::StorageClass::Function;
  return spirv::VariableOp::create(b, spirv::PointerType::get(type, storage),
                                   storage, initial);
}

namespace {

/// One variable for each of the values that pass between regions.
class Variables {
public:
  Variables(ImplicitLocOpBuilder &b, TypeRange types) : b(b) {
    for (Type type : types)
      pointers.push_back(createVariable(b, type));
  }

  void store(ValueRange values) const {
    for (auto [pointer, value] : llvm::zip_equal(pointers, values))
      spirv::StoreOp::create(b, pointer, value);
  }

  SmallVector<Value> load() const {
    return llvm::map_to_vector(pointers, [&](Value pointer) -> Value {
      return spirv::LoadOp::create(b, pointer);
    });
  }

  /// Replaces `values` by what the variables hold at the insertion point.
  void loadAs(ValueRange values) const {
    for (auto [value, loaded] : llvm::zip_equal(values, load()))
      value.replaceAllUsesWith(loaded);
  }

private:
  ImplicitLocOpBuilder &b;
  SmallVector<Value> pointers;
};

} // namespace

/// Moves all but the terminator of `source` to the end of the builder's block,
/// and returns the terminator.
static Operation *append(OpBuilder &b, Block &source) {
  Block *target = b.getBlock();
  target->getOperations().splice(target->end(), source.getOperations(),
                                 source.begin(), std::prev(source.end()));
  return &source.back();
}

static void convertIf(ImplicitLocOpBuilder &b, scf::IfOp op) {
  Variables results(b, op.getResultTypes());
  auto selection = spirv::SelectionOp::create(b, spirv::SelectionControl::None);
  Block *header = b.createBlock(&selection.getBody());
  Block *merge = b.createBlock(&selection.getBody(), selection.getBody().end());
  spirv::MergeOp::create(b);
  auto convertBranch = [&](Region &region) {
    if (region.empty())
      return merge;
    Block *block = b.createBlock(merge);
    results.store(append(b, region.front())->getOperands());
    spirv::BranchOp::create(b, merge);
    return block;
  };
  Block *ifTrue = convertBranch(op.getThenRegion());
  Block *ifFalse = convertBranch(op.getElseRegion());
  b.setInsertionPointToEnd(header);
  spirv::BranchConditionalOp::create(b, op.getCondition(), ifTrue, ValueRange(),
                                     ifFalse, ValueRange());
  b.setInsertionPointAfter(selection);
  results.loadAs(op.getResults());
}

/// Builds `while (buildTest()) buildBody();`.
static void buildLoop(ImplicitLocOpBuilder &b, function_ref<Value()> buildTest,
                      function_ref<void()> buildBody) {
  auto loop = spirv::LoopOp::create(b, spirv::LoopControl::None);
  loop.addEntryAndMergeBlock(b);
  Block *merge = loop.getMergeBlock();
  Block *header = b.createBlock(merge);
  Block *test = b.createBlock(merge);
  Block *body = b.createBlock(merge);
  Block *latch = b.createBlock(merge);
  auto link = [&](Block *from, Block *to) {
    b.setInsertionPointToEnd(from);
    spirv::BranchOp::create(b, to);
  };
  link(loop.getEntryBlock(), header);
  link(header, test);
  b.setInsertionPointToEnd(test);
  spirv::BranchConditionalOp::create(b, buildTest(), body, ValueRange(), merge,
                                     ValueRange());
  b.setInsertionPointToEnd(body);
  buildBody();
  link(body, latch);
  link(latch, header);
  b.setInsertionPointAfter(loop);
}

static void convertFor(ImplicitLocOpBuilder &b, scf::ForOp op) {
  Variables counter(b, op.getLowerBound().getType());
  Variables carried(b, op.getResultTypes());
  counter.store(op.getLowerBound());
  carried.store(op.getInitArgs());
  auto below = op.getUnsignedCmp() ? arith::CmpIPredicate::ult
                                   : arith::CmpIPredicate::slt;
  Value index;
  buildLoop(
      b,
      [&]() -> Value {
        index = counter.load().front();
        return arith::CmpIOp::create(b, below, index, op.getUpperBound());
      },
      [&] {
        op.getInductionVar().replaceAllUsesWith(index);
        carried.loadAs(op.getRegionIterArgs());
        carried.store(append(b, *op.getBody())->getOperands());
        counter.store(Value(arith::AddIOp::create(b, index, op.getStep())));
      });
  carried.loadAs(op.getResults());
}

static void convertWhile(ImplicitLocOpBuilder &b, scf::WhileOp op) {
  Variables tested(b, op.getInits().getTypes());
  Variables passed(b, op.getResultTypes());
  tested.store(op.getInits());
  buildLoop(
      b,
      [&] {
        tested.loadAs(op.getBeforeArguments());
        auto test = cast<scf::ConditionOp>(append(b, *op.getBeforeBody()));
        passed.store(test.getArgs());
        return Value(test.getCondition());
      },
      [&] {
        passed.loadAs(op.getAfterArguments());
        tested.store(append(b, *op.getAfterBody())->getOperands());
      });
  passed.loadAs(op.getResults());
}

/// Whether unrolling `loop` would copy other loops, and could move no private
/// array to registers.
static bool isOuterLoopOverMemory(spirv::LoopOp loop) {
  bool hasInnerLoop = false;
  bool usesPrivateArray = false;
  loop.getBody().walk([&](Operation *op) {
    hasInnerLoop |= isa<spirv::LoopOp>(op);
    if (auto element = dyn_cast<spirv::AccessChainOp>(op))
      usesPrivateArray |=
          cast<spirv::PointerType>(element.getType()).getStorageClass() ==
          spirv::StorageClass::Function;
  });
  return hasInnerLoop && !usesPrivateArray;
}

/// Drivers judge each loop alone, and take minutes over a function in which
/// they have unrolled many whole nests.
static void limitUnrolling(spirv::FuncOp function) {
  constexpr size_t mostLoops = 32;
  SmallVector<spirv::LoopOp> loops;
  function.walk([&](spirv::LoopOp loop) { loops.push_back(loop); });
  if (loops.size() <= mostLoops)
    return;
  for (spirv::LoopOp loop : loops)
    if (isOuterLoopOverMemory(loop))
      loop.setLoopControl(spirv::LoopControl::DontUnroll);
}

void convertControlFlow(spirv::FuncOp function) {
  function.walk([](Operation *op) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    if (auto branch = dyn_cast<scf::IfOp>(op))
      convertIf(b, branch);
    else if (auto counted = dyn_cast<scf::ForOp>(op))
      convertFor(b, counted);
    else if (auto general = dyn_cast<scf::WhileOp>(op))
      convertWhile(b, general);
    else
      return;
    op->erase();
  });
  limitUnrolling(function);
}

} // namespace mlir::loopy::shader
