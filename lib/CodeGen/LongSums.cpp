// Finds the `float32` sums that may be long, and plans their blocks.

#include "LongSums.h"
#include "LoopRange.h"
#include "LoopyDialect/Analysis/EarlyExits.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Dialect/Reductions.h"

namespace mlir::loopy {

/// The terms in a block. An array's carry goes through memory, and is rarer.
static constexpr int64_t scalarBlock = 1024, arrayBlock = 4096;
/// The terms up to which a register tile's one loop is not cut into blocks.
static constexpr int64_t plainTileTerms = 32768;
/// A larger accumulator is in memory anyway.
static constexpr int64_t largestTile = 256;

/// The old element in `store`, if that is `acc[...] = acc[...] + term`.
static OpOperand *findOldElement(StoreOp store) {
  Operation *sum = store.getValue().getDefiningOp();
  if (!isa<arith::AddFOp, complex::AddOp>(sum) || store.getAtomic())
    return nullptr;
  for (OpOperand &operand : sum->getOpOperands())
    if (auto old = operand.get().getDefiningOp<LoadOp>();
        old && old->hasOneUse() && old.getVariable() == store.getVariable() &&
        old.getLinear() == store.getLinear() &&
        llvm::equal(old.getIndices(), store.getIndices(), areEquivalent))
      return &operand;
  return nullptr;
}

/// Whether each value of `iname` adds to an element of its own.
static bool selectsElement(StoreOp update, Value iname) {
  bool isUsed = llvm::is_contained(update.getIndices(), iname);
  for (Operation *op : expressionOps(update.getIndices())) {
    if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ConstantOp,
             arith::IndexCastOp, LoadOp>(op))
      return false;
    isUsed |= llvm::is_contained(op->getOperands(), iname);
  }
  return isUsed;
}

/// The lanes and loops around `instruction`, from the inside out.
static SmallVector<Value> loopsAround(InstructionOp instruction) {
  auto loops = llvm::filter_to_vector(instruction.getWithin(), [](Value iname) {
    return asIname(iname).isLane();
  });
  Operation *run =
      *llvm::find_if(instruction->getUsers(), llvm::IsaPred<RunOp>);
  while ((run = run->getParentOfType<LoopOp>()))
    loops.push_back(cast<LoopOp>(run).getIname());
  return loops;
}

namespace {

/// The accesses to one accumulator.
class Accumulator {
public:
  Accumulator(KernelSets &sets, VariableOp variable);

  /// The loops of `update`. `blocked` is null if it adds few terms.
  LongSum findLoops(StoreOp update) const;
  /// Whether all of the accumulator can be carried after each block.
  bool allowsBlocks(const LongSum &sum) const;
  /// Keeps what each addition rounds away in `rest`, for the next one.
  void compensate(VariableOp rest) const;

  SmallVector<StoreOp> updates;

private:
  static bool isWithin(Operation *access, Value iname) {
    return access->getParentOfType<InstructionOp>().isWithin(iname);
  }

  KernelSets &sets;
  VariableOp variable;
  SmallVector<StoreOp> resets;
};

} // namespace

Accumulator::Accumulator(KernelSets &sets, VariableOp variable)
    : sets(sets), variable(variable) {
  for (Operation *user : variable->getUsers())
    if (auto store = dyn_cast<StoreOp>(user))
      (findOldElement(store) ? updates : resets).push_back(store);
}

LongSum Accumulator::findLoops(StoreOp update) const {
  auto instruction = cast<InstructionOp>(update->getParentOp());
  isl::Set points = sets.instances(instruction.getWithin());
  LongSum sum = {variable};
  sum.blockTerms = VariableOp(variable).getRank() ? arrayBlock : scalarBlock;
  for (Value iname : loopsAround(instruction)) {
    if (selectsElement(update, iname))
      continue;
    if (llvm::any_of(resets, [&](StoreOp op) { return isWithin(op, iname); }))
      break;
    sum.outer = iname;
    if (sum.blocked)
      continue;
    int64_t trips = constantSpan(sets, points, iname).value_or(INT64_MAX);
    int64_t terms = llvm::SaturatingMultiply<uint64_t>(trips, sum.weight) >
                            uint64_t(sum.blockTerms)
                        ? sum.blockTerms + 1
                        : std::max<int64_t>(trips * sum.weight, 1);
    if (terms > sum.blockTerms && asIname(iname).isSequential() &&
        !isUnrolled(asIname(iname)))
      sum.blocked = iname;
    else
      sum.weight = terms;
  }
  return sum;
}

bool Accumulator::allowsBlocks(const LongSum &sum) const {
  VariableOp own = variable;
  if (own.getEffectiveSpace() != AddressSpace::Private ||
      own.getBaseStorage() || updates.size() != 1 ||
      findExitFlag(sum.blocked) ||
      llvm::count_if(own->getUsers(), [&](Operation *access) {
        return isWithin(access, sum.outer);
      }) != 2)
    return false;
  if (own.getLayout().getConstantSize(own.getContext()).value_or(INT64_MAX) <=
      largestTile)
    return true;
  // A block must add to all of a large array, or the carry would cost more.
  SmallVector<Value> loops =
      loopsAround(cast<InstructionOp>(updates[0]->getParentOp()));
  return std::none_of(
      llvm::find(loops, sum.blocked), loops.end(),
      [&](Value iname) { return selectsElement(updates[0], iname); });
}

void Accumulator::compensate(VariableOp rest) const {
  Type type = rest.getDtype();
  auto storeRest = [&](OpBuilder &b, Value value, StoreOp like) {
    StoreOp::create(b, like.getLoc(), value, rest, like.getIndices())
        .setLinear(like.getLinear());
  };
  for (StoreOp reset : resets) {
    OpBuilder b(reset);
    storeRest(b, buildConstant(b, reset.getLoc(), type, 0), reset);
  }
  for (StoreOp update : updates) {
    ImplicitLocOpBuilder b(update.getLoc(), update.getValue().getDefiningOp());
    bool isComplex = isa<ComplexType>(type);
    auto subtract = [&](Value x, Value y) -> Value {
      return isComplex ? Value(complex::SubOp::create(b, x, y))
                       : arith::SubFOp::create(b, x, y);
    };
    OpOperand *old = findOldElement(update);
    OpOperand &term = old->getOwner()->getOpOperand(!old->getOperandNumber());
    auto lost = cast<LoadOp>(b.clone(*old->get().getDefiningOp()));
    lost.getVariableMutable().assign(rest);
    term.set(buildCombination(b, b.getLoc(), ReductionKind::Sum, false,
                              lost.getResult(), term.get())[0]);
    b.setInsertionPoint(update);
    Value sum = update.getValue();
    Value isInfinite =
        convert(b, b.getLoc(), subtract(sum, sum), type, b.getI1Type());
    Value error = subtract(term.get(), subtract(sum, old->get()));
    Value zero = buildConstant(b, b.getLoc(), type, 0);
    storeRest(b, arith::SelectOp::create(b, isInfinite, zero, error), update);
  }
}

LongSums::LongSums(KernelSets &sets) {
  KernelOp kernel = sets.getKernel();
  std::optional<KernelNames> names;
  for (VariableOp variable : kernel.list<VariableOp>()) {
    if (!variable->hasAttr(accumulatorMark) || !mayStall(variable.getDtype()))
      continue;
    Accumulator accumulator(sets, variable);
    LongSum sum;
    for (StoreOp update : accumulator.updates)
      if (!sum.blocked)
        sum = accumulator.findLoops(update);
    if (!sum.blocked)
      continue;

    OpBuilder builder(variable);
    auto declare = [&](StringRef suffix, Type dtype, const Layout &layout) {
      if (!names)
        names.emplace(kernel);
      auto added =
          VariableOp::create(builder, variable.getLoc(),
                             names->freshName(variable.getName() + suffix),
                             Role::Temporary, dtype, layout);
      added.setSpace(variable.getEffectiveSpace());
      return added;
    };
    Layout layout = variable.getLayout();
    if (!accumulator.allowsBlocks(sum)) {
      accumulator.compensate(declare("_rest", variable.getDtype(), layout));
      continue;
    }
    MLIRContext *context = kernel.getContext();
    if (variable.getRank()) {
      sum.carries = declare("_carries", builder.getI64Type(), {});
      if (auto size = layout.getConstantSize(context);
          size && *size <= largestTile) {
        sum.tileSize = *size;
        layout = Layout::withExtents(context, 2 * *size);
      }
    }
    if (sum.outer != sum.blocked && !sum.carriesAlways())
      sum.pending = declare("_terms", builder.getI32Type(), {});
    sum.total = declare("_total", variable.getDtype(), layout);
    sums.push_back(sum);
  }
}

/// Whether the loop around a block would slow a short sum down. The first block
/// then does without, at the price of a second copy of the body.
static bool isWorthPeeling(const Step &loop) {
  constexpr int64_t smallBody = 64;
  int64_t size = 0;
  for (const Step &step : loop.body)
    step.walk([&](const Step &inner) {
      if (inner.kind == Step::Kind::Loop || inner.kind == Step::Kind::Items ||
          inner.count > 4)
        size += smallBody;
      if (InstructionOp instruction = inner.instruction)
        size += llvm::range_size(*instruction.getBody());
    });
  return size < smallBody && loop.count > 1 &&
         llvm::all_of(loop.afterBlock, [](const Step &step) {
           return step.sum && !step.sum->pending && !step.sum->carries;
         });
}

void LongSums::addSteps(std::vector<Step> &steps, bool isInItem) const {
  if (sums.empty())
    return;
  auto add = [&](Step::Kind kind, const LongSum &sum, std::vector<Step> &to) {
    Step step{kind, sum.accumulator->getLoc()};
    step.sum = &sum;
    (isInItem ? to : to.emplace_back(Step{Step::Kind::Items, step.loc}).body)
        .push_back(std::move(step));
  };
  std::vector<Step> result;
  // Slabs and full tiles make several steps of one loop.
  for (MutableArrayRef<Step> rest = steps; !rest.empty();) {
    Value iname = rest[0].iname;
    MutableArrayRef<Step> parts =
        rest.take_while([&](const Step &step) { return step.iname == iname; });
    rest = rest.drop_front(parts.size());
    for (const LongSum &sum : sums)
      if (sum.outer == iname)
        add(Step::Kind::StartSum, sum, result);
    for (Step &step : parts) {
      for (std::vector<Step> *inner : {&step.body, &step.otherwise})
        addSteps(*inner, isInItem || step.kind == Step::Kind::Items);
      bool hasOnlyTiles = true;
      for (const LongSum &sum : sums)
        if (sum.blocked == iname && step.slab != Step::Slab::First &&
            step.slab != Step::Slab::Last) {
          int64_t trips =
              sum.carriesAlways()
                  ? 1
                  : std::max<int64_t>(sum.blockTerms / sum.weight, 1);
          step.count = step.count ? std::min(step.count, trips) : trips;
          hasOnlyTiles &= sum.tileSize && !sum.pending;
          add(Step::Kind::CarrySum, sum, step.afterBlock);
        }
      if (hasOnlyTiles && !step.afterBlock.empty())
        step.plainTrips = step.count * (plainTileTerms / arrayBlock);
      step.peelsBlock = !step.afterBlock.empty() && isWorthPeeling(step);
      result.push_back(std::move(step));
    }
    for (const LongSum &sum : sums)
      if (sum.outer == iname)
        add(Step::Kind::FinishSum, sum, result);
  }
  steps = std::move(result);
}

} // namespace mlir::loopy
