// The parts of a function for Hopper's `wgmma` and its copy engine.

#include "HopperFunction.h"
#include "LoopyDialect/Transforms/GpuPasses.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::loopy::hopper {

static std::string listOperands(size_t first, size_t count) {
  return llvm::join(
      llvm::map_range(llvm::seq(first, first + count),
                      [](size_t n) { return "$" + std::to_string(n); }),
      ", ");
}

static Index barrierOf(Function &function, const Ring &ring, Index stage,
                       bool isFull) {
  return function.locate(ring.barriers + (isFull ? 0 : stageBarrierBytes / 2)) +
         stage * stageBarrierBytes;
}

Function::Function(const MatrixSite &site, const Twine &suffix, int64_t columns,
                   Index units)
    : TileFunction(site, suffix, /*isForHopper=*/true, 3 * teamItems),
      unit(*MatrixUnit::find("sm_90", contraction.element)),
      tile{tileRows, columns} {
  Index count = site.countTiles(tile);
  groups = count.min(units);
  tileCount = {math, receive(count)};
  groupCount = {math, receive(groups)};
}

/// The runtime fills the map's parameter. Further ones, which the function
/// ignores, tell it the array.
BoxedTile Function::addTile(const TensorSource &source, int64_t length,
                            int64_t depth) {
  Builder &b = math.builder;
  auto positionOf = [&](Value value) -> int64_t {
    return cast<BlockArgument>(receive(value)).getArgNumber();
  };
  Value empty = site.host.math.make<LLVM::ZeroOp>(
      LLVM::LLVMPointerType::get(b.getContext()));
  SmallVector<int64_t> parameters = {
      positionOf(empty), positionOf(source.array), positionOf(source.offset)};
  for (Index each : source.lengths)
    parameters.push_back(positionOf(each));
  for (Value stride : source.strides)
    parameters.push_back(positionOf(stride));
  auto [lines, along] = source.runsAlongTerms ? std::pair(length, depth)
                                              : std::pair(depth, length);
  mapParameters.push_back(parameters[0]);
  mapDescriptions.push_back(b.getDictionaryAttr(
      {{"parameters", b.getDenseI64ArrayAttr(parameters)},
       {"element_bytes", b.getI64IntegerAttr(unit.getElementBytes())},
       {"lines", b.getI64IntegerAttr(lines)}}));
  return {&source, lines, along * unit.getElementBytes() / lineBytes,
          receive(empty)};
}

void Function::run(ArrayRef<Ring> rings, bool isLarge,
                   function_ref<void()> produce, function_ref<void()> consume) {
  reserve(rings.back().barriers + rings.back().stages * stageBarrierBytes);
  statements.buildIf(item.is(0), [&] {
    for (const Ring &ring : rings)
      for (int64_t stage : llvm::seq(ring.stages))
        for (bool isFull : {true, false})
          inlineAssembly(
              math,
              "mbarrier.init.shared::cta.b64 [$0], " +
                  Twine(isFull ? 1 : workingWarps) + ";",
              "r",
              barrierOf(*this, ring, constant(stage), isFull).toInteger(32));
    inlineAssembly(math, "fence.proxy.async.shared::cta;");
  });
  gpu::BarrierOp::create(math.builder, site.loc);
  statements.buildIf(
      item.isBelow(teamItems),
      [&] {
        if (isLarge)
          inlineAssembly(math, "setmaxnreg.dec.sync.aligned.u32 40;");
        statements.buildIf(item.is(0), produce);
      },
      [&] {
        if (isLarge)
          inlineAssembly(math, "setmaxnreg.inc.sync.aligned.u32 232;");
        consume();
      });
  Builder &b = math.builder;
  launchGroups(groups)->setDiscardableAttr(tensorMapsMark,
                                           b.getArrayAttr(mapDescriptions));
  getFunction()->setDiscardableAttr(tensorMapsMark,
                                    b.getDenseI64ArrayAttr(mapParameters));
  getFunction()->setDiscardableAttr(residentGroupsMark, b.getI32IntegerAttr(1));
}

void Function::forEachTile(function_ref<void(Point)> body) {
  forRange(getGroup(0), tileCount, groupCount,
           [&](Index number) { body(locateTile(number, tile)); });
}

Index Function::locate(int64_t offset) {
  return addressOf(math, viewAs(math.builder.getI8Type())) + offset;
}

void Function::copy(const BoxedTile &tile, const Point &point, Index target,
                    Index barrier) {
  ArrayRef<unsigned> axes = tile.source->axes;
  std::string constraints = "r,l,r";
  for ([[maybe_unused]] unsigned axis : axes)
    constraints += ",r";
  for (int64_t box : llvm::seq(tile.boxes)) {
    SmallVector<Value> operands = {
        (target + box * tile.lines * lineBytes).toInteger(32), tile.map,
        barrier.toInteger(32)};
    operands.push_back(
        (point[axes[0]] + box * lineBytes / unit.getElementBytes())
            .toInteger(32));
    for (unsigned axis : axes.drop_front())
      operands.push_back(point[axis].toInteger(32));
    inlineAssembly(math,
                   "cp.async.bulk.tensor." + Twine(axes.size()) +
                       "d.shared::cluster.global.mbarrier::complete_tx::bytes "
                       "[$0], [$1, {" +
                       listOperands(3, axes.size()) + "}], [$2];",
                   constraints, operands);
  }
}

/// The fields are the address, the distance between boxes, that between eight
/// lines and the next, all in units of 16 bytes, and the swizzle.
Value Function::describe(const BoxedTile &tile, Index start, int64_t part) {
  constexpr int64_t swizzled = int64_t(1) << 62, eightLines = 8 * lineBytes,
                    partsOfLine = lineBytes / instructionBytes;
  int64_t boxBytes = tile.lines * lineBytes;
  bool alongTerms = tile.source->runsAlongTerms;
  int64_t offset = alongTerms ? part / partsOfLine * boxBytes +
                                    part % partsOfLine * instructionBytes
                              : part * 2 * eightLines;
  return (start / 16 % (1 << 14) +
          (offset / 16 + ((alongTerms ? 1 : boxBytes / 16) << 16) +
           (eightLines / 16 << 32) + swizzled))
      .toInteger(64);
}

static StringRef getPtxType(Type type) {
  return type.isBF16()  ? "bf16"
         : type.isF16() ? "f16"
         : type.isF32() ? "tf32"
                        : "s8";
}

SmallVector<Value> Function::multiply(ArrayRef<Value> left, bool transposesLeft,
                                      Value right, bool transposesRight,
                                      int64_t columns, ArrayRef<Value> sums) {
  bool isReal = isa<FloatType>(unit.element), isDescribed = left.size() == 1;
  size_t count = columns / 2;
  SmallVector<std::string> constraints(count, isReal ? "=f" : "=r");
  constraints.append(left.size(), isDescribed ? "l" : "r");
  constraints.push_back("l");
  for (size_t number : llvm::seq(sums.size()))
    constraints.push_back(std::to_string(number));
  SmallVector<Value> operands(left);
  operands.push_back(right);
  llvm::append_range(operands, sums);

  std::string first = listOperands(count, left.size());
  SmallVector<std::string> words = {"{" + listOperands(0, count) + "}",
                                    isDescribed ? first : "{" + first + "}",
                                    listOperands(count + left.size(), 1),
                                    sums.empty() ? "0" : "1"};
  // Neither operand is negated.
  words.append(isReal ? 2 : 0, "1");
  if (unit.getElementBytes() == 2 && isDescribed)
    words.push_back(transposesLeft ? "1" : "0");
  if (unit.getElementBytes() == 2)
    words.push_back(transposesRight ? "1" : "0");
  return inlineAssembly(
      math,
      llvm::formatv("wgmma.mma_async.sync.aligned.m64n{0}k{1}.{2}.{3}.{3} {4};",
                    columns, instructionBytes / unit.getElementBytes(),
                    isReal ? "f32" : "s32", getPtxType(unit.element),
                    llvm::join(words, ", ")),
      llvm::join(constraints, ","), operands,
      SmallVector<Type>(count, contraction.total));
}

void Function::startBatch() {
  inlineAssembly(math, "wgmma.fence.sync.aligned;");
}

void Function::commitBatch() {
  inlineAssembly(math, "wgmma.commit_group.sync.aligned;");
}

void Function::waitForBatches(int64_t left) {
  inlineAssembly(math, "wgmma.wait_group.sync.aligned " + Twine(left) + ";");
}

SmallVector<Value> Function::pin(ArrayRef<Value> values) {
  return llvm::map_to_vector(values, [&](Value value) {
    return inlineAssembly(math, "", value.getType().isF32() ? "=f,0" : "=r,0",
                          value, value.getType())[0];
  });
}

/// A new barrier counts as having passed a phase of parity 1, so on the first
/// lap all stages are empty.
Index Cursor::advance(bool isFull) {
  Index turn = turns.get();
  turns.advance(2 * ring.stages);
  Value isFirstLap = turn.isBelow(ring.stages);
  Index stage = turn.where(isFirstLap, turn - ring.stages);
  Index parity = function.constant(!isFull).where(isFirstLap, isFull);
  inlineAssembly(function.math,
                 "{ .reg .pred done; again: "
                 "mbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1; "
                 "@!done bra again; }",
                 "r,r",
                 {barrierOf(function, ring, stage, isFull).toInteger(32),
                  parity.toInteger(32)});
  return stage;
}

void Cursor::fill(ArrayRef<BoxedTile> tiles, const Point &point) {
  Index stage = advance(/*isFull=*/false), target = locate(stage);
  Index barrier = barrierOf(function, ring, stage, /*isFull=*/true);
  int64_t bytes = 0;
  for (const BoxedTile &tile : tiles)
    bytes += tile.getBytes();
  inlineAssembly(function.math,
                 "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], " +
                     Twine(bytes) + ";",
                 "r", barrier.toInteger(32));
  for (const BoxedTile &tile : tiles) {
    function.copy(tile, point, target, barrier);
    target = target + tile.getBytes();
  }
}

void Cursor::release(Index stage, Value test) {
  Value isFirstLane = (function.item % function.unit.lanes).is(0);
  function.statements.buildIf(
      test ? allOf(function.math, {test, isFirstLane}) : isFirstLane, [&] {
        inlineAssembly(
            function.math, "mbarrier.arrive.shared::cta.b64 _, [$0];", "r",
            barrierOf(function, ring, stage, /*isFull=*/false).toInteger(32));
      });
}

} // namespace mlir::loopy::hopper
