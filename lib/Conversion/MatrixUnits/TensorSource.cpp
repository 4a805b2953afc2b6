// Gives Hopper's copy engine an array for each operand.
//
// The engine needs lines that start at multiples of 16 bytes, and it computes
// nothing. Any other operand is first written to a temporary that has such
// lines, if the product uses each element often enough to pay for that.

#include "TensorSource.h"
#include "LoopyDialect/Conversion/GPUCommon.h"
#include "LoopyDialect/Dialect/Dtypes.h"

namespace mlir::loopy {

/// The uses of each element from which packing pays. The other version fetches
/// an array that is not aligned much more slowly than it computes an operand.
static constexpr int64_t usesOfArray = 96, usesOfExpression = 512;
static constexpr int64_t maxPackedBytes = int64_t(1) << 30;
/// The engine's coordinates have 32 bits, and its strides 40.
static constexpr int64_t maxLength = INT32_MAX - 256, maxStride = int64_t(1)
                                                                  << 38;

TensorSource::TensorSource(const MatrixSite &site,
                           const Contraction::Sweep &sweep,
                           const Contraction::Operand &operand)
    : site(site), sweep(sweep), operand(operand),
      runsAlongTerms(operand.runsAlongTerms ||
                     dtypeSize(site.contraction.element) != 2) {
  const Contraction &contraction = site.contraction;
  Arithmetic &math = site.host.math;
  auto [fast, slow] = axesOf(contraction, sweep, operand.side, runsAlongTerms);
  axes = {fast, slow};
  for (unsigned axis : llvm::reverse(llvm::seq<unsigned>(
           Contraction::FirstBatch, contraction.depthOf(sweep))))
    if (operand.uses[axis] && axis != operand.side)
      axes.push_back(axis);
  Point all = site.onHost.getLengths(sweep, {});
  for (unsigned axis : axes)
    lengths.push_back(all[axis]);

  isInPlace = anyOf(math, {});
  if (!operand.isPlain || !contraction.isContiguous(operand.loads[0], fast))
    return;
  LoadOp load = operand.loads[0];
  SmallVector<Value> tests = {site.onHost.isAligned(
      load, fast, widestAccess / dtypeSize(contraction.element), &sweep,
      &operand)};
  for (unsigned axis : llvm::drop_begin(axes)) {
    Index stride = site.onHost.strideOf(load, axis);
    tests.append({stride.isAbove(0), stride.isBelow(maxStride)});
  }
  isInPlace = allOf(math, tests);
}

Index TensorSource::getPackedPitch() const {
  int64_t line = 128 / dtypeSize(site.contraction.element);
  return lengths[0].ceilDiv(line) * line;
}

Value TensorSource::isWorthIt() const {
  Arithmetic &math = site.host.math;
  // The caps keep the products from overflowing.
  auto times = [](Index a, Index b) {
    return a.min(maxLength) * b.min(maxLength);
  };
  Index bytes =
      times(getPackedPitch(), {math, dtypeSize(site.contraction.element)});
  for (Index length : llvm::drop_begin(lengths))
    bytes = times(bytes, length);
  Index uses = {math, 1};
  for (auto [axis, length] : llvm::enumerate(site.onHost.getLengths()))
    if (!llvm::is_contained(axes, axis))
      uses = times(uses, length);
  // A softmax has no other version.
  int64_t least = site.contraction.softmax ? 1
                  : operand.isPlain        ? usesOfArray
                                           : usesOfExpression;
  Value pays =
      allOf(math, {bytes.isBelow(maxPackedBytes + 1), uses.isAbove(least - 1)});
  SmallVector<Value> tests = {anyOf(math, {isInPlace, pays})};
  for (Index length : lengths)
    tests.append({length.isAbove(0), length.isBelow(maxLength)});
  return allOf(math, tests);
}

/// Gives the array, its offset and its strides.
SmallVector<Value> TensorSource::pack() {
  constexpr int64_t items = 256;
  const Contraction &contraction = site.contraction;
  Arithmetic &outside = site.host.math;
  Index size = getPackedPitch(), others = {outside, 1};
  SmallVector<Value> results = {{}, outside.index(0)};
  for (auto [position, length] : llvm::enumerate(llvm::drop_begin(lengths))) {
    results.push_back(size);
    size = size * length;
    others = position ? others * length : others;
  }
  results[0] = gpu::AllocOp::create(
                   outside.builder, site.loc,
                   MemRefType::get(ShapedType::kDynamic, contraction.element),
                   Type(), ValueRange(), Value(size), ValueRange())
                   .getMemref();

  // Each work-item writes 16 bytes. Neighbours read neighbouring elements.
  int64_t width = widestAccess / dtypeSize(contraction.element);
  bool transposes = runsAlongTerms != operand.runsAlongTerms;
  int64_t runs = transposes ? 8 : 16, lines = items / runs;
  TileFunction function(site, "_hopper_pack", /*isForHopper=*/true, items);
  Arithmetic &math = function.math;
  Point limits = function.tiles.getLengths(sweep, {});
  Point point(limits.size(), function.constant(0));
  Index item = function.item, rest = function.getGroup(2);
  Index first = (function.getGroup(0) * runs +
                 (transposes ? item / lines : item % runs)) *
                width;
  point[axes[1]] =
      function.getGroup(1) * lines + (transposes ? item % lines : item / runs);
  for (unsigned axis : llvm::drop_begin(axes, 2)) {
    point[axis] = rest % limits[axis];
    rest = rest / limits[axis];
  }
  Index line = function.getGroup(2) * limits[axes[1]] + point[axes[1]];
  function.statements.buildIf(
      allOf(math, {first.isBelow(limits[axes[0]]),
                   point[axes[1]].isBelow(limits[axes[1]])}),
      [&] {
        SmallVector<Value> elements;
        for (int64_t lane : llvm::seq(width)) {
          point[axes[0]] = (first + lane).min(limits[axes[0]] - 1);
          elements.append(
              function.tiles.evaluate(sweep, operand, {point, axes[0], 1}));
        }
        storeRun(math, buildRun(math, elements), function.receive(results[0]),
                 line * Index(math, function.receive(results[2])) + first);
      });
  function.launchGroups(
      {lengths[0].ceilDiv(runs * width), lengths[1].ceilDiv(lines), others});
  return results;
}

void TensorSource::open() {
  Arithmetic &math = site.host.math;
  SmallVector<Value> results;
  if (isNever(isInPlace)) {
    results = pack();
  } else {
    LoadOp load = operand.loads[0];
    results = {site.onHost.arrayOf(load),
               site.onHost.positionOf(load,
                                      Point(operand.uses.size(), {math, 0}),
                                      &sweep, &operand)};
    for (unsigned axis : llvm::drop_begin(axes))
      results.push_back(site.onHost.strideOf(load, axis));
    auto choice = scf::IfOp::create(
        math.builder, site.loc, ValueRange(results).getTypes(), isInPlace,
        /*addThenBlock=*/true, /*addElseBlock=*/true);
    site.host.statements.inBlock(choice.thenBlock(), [&] {
      scf::YieldOp::create(math.builder, site.loc, results);
    });
    site.host.statements.inBlock(choice.elseBlock(), [&] {
      scf::YieldOp::create(math.builder, site.loc, pack());
    });
    results = choice.getResults();
  }
  array = results[0];
  offset = results[1];
  strides.assign(results.begin() + 2, results.end());
}

void TensorSource::close() {
  site.host.statements.buildIf(
      isInPlace, [] {}, [&] { site.host.deallocate(array); });
}

void withTensorSources(const MatrixSite &site, Value test,
                       function_ref<void(const TensorSources &)> use,
                       function_ref<void()> otherwise) {
  TensorSources sources;
  SmallVector<Value> tests = {test};
  for (const Contraction::Sweep &sweep : site.contraction.sweeps) {
    // The engine knows one edge for all batches.
    if (sweep.terms[0].varies)
      return otherwise();
    for (const Contraction::Operand &operand : sweep.operands) {
      const TensorSource &source = sources.emplace_back(site, sweep, operand);
      if (source.axes.size() > TensorSource::maxAxes)
        return otherwise();
      tests.push_back(source.isWorthIt());
    }
    for (const Contraction::Axis &axis : sweep.terms)
      tests.push_back(site.onHost.getLength(axis).isAbove(0));
  }
  site.host.statements.buildIf(
      allOf(site.host.math, tests),
      [&] {
        for (TensorSource &source : sources)
          source.open();
        use(sources);
        for (TensorSource &source : sources)
          source.close();
      },
      otherwise);
}

} // namespace mlir::loopy
