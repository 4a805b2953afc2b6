// Chooses the versions of a marked launch, and builds the host's choice:
//
//   if a `float32` sum is very long     the plain launch, which carries
//   else if the device is a Hopper      its own version, if the arguments suit
//   else if the operands are aligned    NAME_matrix
//   else                                NAME_matrix_general

#include "MatrixLaunch.h"
#include "TileFunction.h"

namespace mlir::loopy {

/// The matrix units drop the bits of a term that lie below its sum's. Over so
/// many terms of one sign that can lose a thousandth.
static constexpr int64_t mostRoundedTerms = 1 << 18;

static InFlightDiagnostic remark(Location loc) {
  return emitRemark(loc) << "the matrix units are not used: ";
}

/// The multiprocessors of the device if it runs Hopper's versions, or 0.
static Index countHopperUnits(Arithmetic &math) {
  return {math,
          math.call(hopperUnitsFunction, {}, math.builder.getIndexType())};
}

/// Whether a sum is too long, or has no term that its scales could apply to.
static Value needsPlainLaunch(const MatrixSite &site) {
  Arithmetic &math = site.host.math;
  SmallVector<Value> tests;
  for (const Contraction::Sweep &sweep : site.contraction.sweeps) {
    Index terms = {math, 1};
    uint64_t most = 1;
    for (const Contraction::Axis &axis : sweep.terms) {
      Index length = axis.varies ? Index(math, axis.bound.value_or(1))
                                 : site.onHost.getLength(axis);
      terms = terms.min(INT32_MAX) * length.min(INT32_MAX);
      most = llvm::SaturatingMultiply<uint64_t>(most,
                                                axis.bound.value_or(INT64_MAX));
    }
    if (most > mostRoundedTerms && site.contraction.total.isF32())
      tests.push_back(terms.isAbove(mostRoundedTerms));
    if (llvm::any_of(sweep.products, [&](const Contraction::Product &product) {
          return !site.contraction.sums[product.sum].scales.empty();
        }))
      tests.push_back(terms.is(0));
  }
  return anyOf(math, tests);
}

static void launchWarps(const MatrixSite &site, const WarpVersion &general) {
  WarpVersion aligned = general;
  Value isAligned = widenOperands(site, aligned);
  if (!fitsWarpPipeline(site, aligned))
    isAligned = anyOf(site.host.math, {});
  site.host.statements.buildIf(
      isAligned, [&] { launchWarpPipeline(site, aligned); },
      [&] { launchWarpPipeline(site, general); });
}

static bool hasHopperVersions(const DeviceOptions &options) {
  return options.addsHopperVersions &&
         getNvidiaVersion(options.matrixChip) <= 90;
}

static void launchVersions(const MatrixSite &site, const MatrixUnit &unit) {
  auto launchPortable = [&] { launchWarps(site, {unit}); };
  bool isDouble = unit.element.isF64();
  if (!hasHopperVersions(site.options) ||
      (isDouble && getNvidiaVersion(site.options.matrixChip) == 90))
    return launchPortable();
  Index units = countHopperUnits(site.host.math);
  if (!isDouble)
    return launchHopperPipeline(site, units, launchPortable);
  WarpVersion own = {*MatrixUnit::find("sm_90", unit.element), true};
  site.host.statements.buildIf(
      fitsWarpPipeline(site, own) ? units.isAbove(0)
                                  : anyOf(site.host.math, {}),
      [&] { launchWarps(site, own); }, launchPortable);
}

static LogicalResult emitMarked(const LaunchSite &place, InameOp marked,
                                ArrayRef<InstructionOp> instructions) {
  auto request = MatrixRequest::read(marked->getDiscardableAttr(matrixMark));
  KernelSets sets(marked.getParentOp());
  if (failed(request.check(marked.getLoc(), remark)))
    return failure();
  FailureOr<Contraction> contraction =
      Contraction::find(sets, instructions, place.hostLoops, request, remark);
  if (failed(contraction))
    return failure();
  std::optional<MatrixUnit> unit =
      MatrixUnit::find(place.options.matrixChip, contraction->element);
  if (!unit)
    return remark(marked.getLoc()) << place.options.matrixChip << " has none";
  if (place.options.roundsProducts && !contraction->hasExactProducts)
    return remark(marked.getLoc()) << "they cannot round each product";

  TileStatements onHost(place.host, *contraction);
  MatrixSite site = {place, *contraction, request, onHost};
  if (contraction->softmax && !hasHopperVersions(place.options))
    return remark(marked.getLoc())
           << "a softmax needs a library for sm_80 to sm_90";
  if (!contraction->softmax && !fitsWarpPipeline(site, {*unit}))
    return remark(marked.getLoc())
           << "the tiles of the operands do not fit in local memory";
  Statements &statements = place.host.statements;
  statements.buildIf(place.host.evaluate(SetExpression(contraction->context,
                                                       sets.assumptions())),
                     [&] {
                       if (contraction->softmax)
                         return launchOnlineSoftmax(
                             site, countHopperUnits(place.host.math),
                             onHost.getLength(contraction->sweeps[1].terms[0])
                                 .isBelow(mostRoundedTerms + 1));
                       statements.buildIf(needsPlainLaunch(site),
                                          place.emitPlain,
                                          [&] { launchVersions(site, *unit); });
                     });
  return success();
}

void emitLaunchOnMatrixUnits(const LaunchSite &site, const Step &step) {
  InameOp marked;
  for (const Grid::Axis &axis : step.launch->grid.getAxes())
    for (InameOp iname : llvm::map_range(axis.inames, asIname))
      marked = iname->hasAttr(matrixMark) ? iname : marked;
  if (!marked || site.options.matrixChip.empty())
    return site.emitPlain();

  LaunchOp launch;
  step.walk([&](const Step &inner) {
    if (InstructionOp instruction = inner.instruction; instruction && !launch)
      launch = llvm::find_if(instruction->getUsers(), llvm::IsaPred<RunOp>)
                   ->getParentOfType<LaunchOp>();
  });
  if (!launch)
    return site.emitPlain();
  auto instructions =
      llvm::filter_to_vector(instructionsUnder(launch), [](InstructionOp op) {
        return !op.getBody()->empty();
      });
  if (instructions.empty() || failed(emitMarked(site, marked, instructions)))
    site.emitPlain();
}

} // namespace mlir::loopy
