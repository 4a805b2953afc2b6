// Options, names and subscripts of the instructions that stage a temporary.

#include "Staging.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "Sites.h"

namespace mlir::loopy {

Staging readStaging(Arguments &arguments, StringRef sweep) {
  std::string text = arguments.text("temporary-address-space");
  if (text.empty())
    text = arguments.text("temporary-scope");
  Staging how = {arguments.inames(sweep, Arguments::Optional),
                 symbolizeAddressSpace(text), arguments.tag("default-tag"),
                 arguments.truth("fetch-bounding-box"), readPlaces(arguments)};
  if (arguments && !how.space && !text.empty() && text != "auto") {
    InFlightDiagnostic error = arguments.reject();
    error << "'" << text << "' is no address space";
    suggestNearest(error, text, {"private", "local", "global"});
  }
  return how;
}

SetVector<Value> inheritedInames(Value variable) {
  SetVector<Value> common;
  for (auto [number, writer] : llvm::enumerate(writersOf(variable))) {
    if (number == 0)
      common.insert_range(writer.getWithin());
    ValueRange loops = writer.getWithin();
    common.remove_if([&](Value v) { return !llvm::is_contained(loops, v); });
    for (StoreOp store : writer.getBody()->getOps<StoreOp>())
      for (Value index : store.getIndices())
        common.set_subtract(freeInames(index));
  }
  return common;
}

SmallVector<Value> sortLike(const Reference &reference,
                            const SetVector<Value> &inames) {
  SmallVector<Value> sorted(inames.getArrayRef());
  llvm::stable_sort(sorted, [&](Value a, Value b) {
    return llvm::find(reference.inames, a) < llvm::find(reference.inames, b);
  });
  return sorted;
}

std::string freshNumberedName(KernelNames &names, const Twine &base) {
  std::string name = base.str();
  size_t cut = name.rfind('_') + 1;
  uint32_t number = 0;
  if (cut > 1 && !StringRef(name).substr(cut).getAsInteger(10, number))
    while (names.isTaken(name))
      name = name.substr(0, cut) + std::to_string(++number);
  return names.freshName(name);
}

std::string axisLabel(VariableOp array, unsigned axis) {
  if (ArrayAttr labels = array.getAxisNamesAttr())
    return cast<StringAttr>(labels[axis]).str();
  return std::to_string(axis);
}

OpBuilder declarationBuilder(KernelOp kernel) {
  return OpBuilder(*kernel.getOps<InstructionOp>().begin());
}

SetVector<Value> boundsOf(KernelSets &sets, const Footprint &footprint,
                          InstructionOp stage) {
  SetVector<Value> bounds = footprint.getDataBounds();
  bounds.insert_range(sets.dataParameters(loopsOf(stage).getArrayRef()));
  return bounds;
}

Placement::Placement(const Footprint &footprint, const Reference &reference,
                     ArrayRef<int> sources) {
  for (auto [axis, position] :
       llvm::zip(footprint.getKeptAxes(), footprint.positionOf(reference))) {
    const Subscript &base = footprint.getBase(axis);
    axes.push_back(
        {position, base.affine, base.offset.empty() ? sources[axis] : -1});
  }
}

FailureOr<SmallVector<Value>> Placement::build(KernelSets &sets,
                                               Operation *site,
                                               ValueRange arguments) const {
  OpBuilder builder(site);
  Location loc = site->getLoc();
  SmallVector<Value> indices;
  for (const auto &[position, base, source] : axes) {
    sets.getContext().renewBudget();
    // A rule stays a function of its parameters, so that it can be precomputed.
    bool isInRule = source >= 0 && usesRuleParameter(arguments[source]);
    Value index = buildFunction(builder, loc, isInRule ? base : position,
                                sets.universe());
    if (!index)
      return emitError(loc) << "isl gave up on a subscript of the temporary";
    if (isInRule) {
      Value own = convert(builder, loc, arguments[source],
                          dtypeOf(arguments[source]), index.getType());
      index = isl::toInteger(base) == 0
                  ? own
                  : arith::SubIOp::create(builder, loc, own, index);
    }
    indices.push_back(index);
  }
  return indices;
}

} // namespace mlir::loopy
