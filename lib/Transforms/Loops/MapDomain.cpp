// --map-domain: replaces inames by their image under a map in isl syntax.

#include "LoopyDialect/Dialect/Diagnostics.h"
#include "MapInames.h"
#include <numeric>

namespace mlir::loopy {

using isl::own;

/// The most new inames whose orders are all tried.
static constexpr size_t maxPermuted = 5;

namespace {

/// The text of a map, with the names in it. One without a name is empty.
struct NamedMap {
  std::string text;
  SmallVector<std::string> parameters, inputs, outputs;
};

} // namespace

static std::optional<NamedMap> readMap(const std::string &text) {
  isl::Context context;
  isl::Map map = own(isl_map_read_from_str(context.get(), text.c_str()));
  if (!map)
    return std::nullopt;
  auto namesOf = [&](isl_dim_type kind) {
    SmallVector<std::string> names;
    for (int at = 0; at < isl_map_dim(map.get(), kind); ++at)
      names.push_back(
          StringRef(isl_map_get_dim_name(map.get(), kind, at)).str());
    return names;
  };
  NamedMap named = {text, namesOf(isl_dim_param), namesOf(isl_dim_in),
                    namesOf(isl_dim_out)};
  // isl reads `[i] -> [i]` as an output without a name that equals the input.
  for (auto [out, name] : llvm::enumerate(named.outputs))
    for (auto [in, input] : llvm::enumerate(named.inputs)) {
      isl::Map same =
          own(isl_map_equate(map.copy(), isl_dim_in, in, isl_dim_out, out));
      if (name.empty() &&
          isl_map_is_subset(map.get(), same.get()) == isl_bool_true)
        name = input;
    }
  return named;
}

/// Pairs of `relation` that agree on everything but `inames`.
static isl::Set ambiguities(KernelSets &sets, const isl::Set &relation,
                            ValueRange inames) {
  return relation & sets.rename(relation, inames, 1) &
         earlierIteration(sets, inames);
}

/// The map as a relation, or an error unless it is one to one on the domain.
static FailureOr<isl::Set> bindMap(KernelSets &sets, const NamedMap &map,
                                   ValueRange from, ValueRange to) {
  KernelOp kernel = sets.getKernel();
  KernelNames names(kernel);
  isl_set *pairs = isl_set_flatten(isl_map_wrap(
      isl_map_read_from_str(sets.getContext().get(), map.text.c_str())));
  for (auto [at, name] : llvm::enumerate(map.parameters))
    pairs = isl_set_set_dim_id(pairs, isl_dim_param, at,
                               sets.id(names.findVariable(name)).release());
  isl::Set relation = isl::toParameters(
      own(pairs), sets.ids(llvm::to_vector(llvm::concat<Value>(from, to))));
  isl::Set points = sets.withoutData(sets.instances(from)) & sets.assumptions();

  isl::Set missed = points - isl::projectOut(relation, sets.ids(to));
  isl::Set repeated = ambiguities(sets, relation & points, to);
  isl::Set merged = ambiguities(sets, relation & points, from);
  for (const isl::Set *faults : {&missed, &repeated, &merged}) {
    isl::Answer isSound = isl::isEmpty(*faults);
    if (isSound == isl::Answer::Yes)
      continue;
    if (isSound == isl::Answer::GaveUp)
      return reportHardDomain(kernel, from);
    Witness witness(sets, *faults);
    return emitError(kernel.getLoc())
           << "the map is not one to one: " << witness.iteration(from)
           << (faults == &missed ? " has no image"
               : faults == &repeated
                   ? " has several images"
                   : " has the same image as " + witness.iteration(from, 1))
           << witness.arguments();
  }
  bool isInjective =
      isl::isEmpty(ambiguities(sets, relation, from)) == isl::Answer::Yes;
  return isInjective ? relation : relation & points;
}

/// The inames that `map` takes, if all of its names are right.
static FailureOr<SmallVector<Value>> checkNames(KernelOp kernel,
                                                const NamedMap &map) {
  if (map.inputs.empty() || llvm::is_contained(map.inputs, "") ||
      map.outputs.empty() || llvm::is_contained(map.outputs, "")) {
    InFlightDiagnostic error = emitError(kernel.getLoc());
    error << "each dimension of 'transform-map' needs a name";
    error.attachNote() << "write it as {[i, j] -> [p, q]: p = i and q = i + j}";
    return error;
  }
  KernelNames names(kernel);
  SmallVector<Value> inames;
  for (StringRef name : map.inputs) {
    InameOp iname = names.requireIname(name);
    if (!iname)
      return failure();
    inames.push_back(iname);
  }
  llvm::StringSet<> reusable(llvm::from_range, map.inputs);
  if (llvm::all_of(map.parameters,
                   [&](StringRef name) {
                     return requireParameter(kernel, names, name);
                   }) &&
      llvm::all_of(map.outputs, [&](StringRef name) {
        return reusable.erase(name) || succeeded(names.claimName(name));
      }))
    return inames;
  return failure();
}

FailureOr<SmallVector<Value>> mapDomain(Transaction &edit, StringRef text) {
  KernelOp kernel = edit.getKernel();
  std::optional<NamedMap> map = readMap(text.str());
  if (!map) {
    InFlightDiagnostic error = edit.emitError();
    error << "'" << text.str() << "' is no affine map in isl syntax";
    error.attachNote() << "parameters are listed first: [n] -> {[i] -> [j]: "
                          "j = n - i}";
    return error;
  }
  FailureOr<SmallVector<Value>> from = checkNames(kernel, *map);
  if (failed(from))
    return failure();

  SmallVector<size_t> order(map->outputs.size());
  std::iota(order.begin(), order.end(), 0);
  bool isBijective = false;
  auto attempt = [&] {
    auto names =
        llvm::map_to_vector(order, [&](size_t at) { return map->outputs[at]; });
    return mapLoops(edit, "map-domain", *from, names, {},
                    "mapping " + quotedNames(*from),
                    [&](KernelSets &sets, ValueRange nested) {
                      SmallVector<Value> to(nested.size());
                      for (auto [at, iname] : llvm::zip(order, nested))
                        to[at] = iname;
                      auto relation = bindMap(sets, *map, *from, to);
                      isBijective = succeeded(relation);
                      return relation;
                    });
  };
  FailureOr<SmallVector<Value>> nest;
  bool isReordered = false;
  {
    ThreadDiagnosticHandler quiet(kernel.getContext(), [](Diagnostic &report) {
      return success(report.getSeverity() == DiagnosticSeverity::Error);
    });
    while (failed(nest = attempt()) && isBijective &&
           order.size() <= maxPermuted &&
           std::next_permutation(order.begin(), order.end()))
      isReordered = true;
  }
  // The search has come back to the order as written, whose error is shown.
  if (failed(nest)) {
    llvm::sort(order);
    return attempt();
  }
  if (isReordered)
    emitRemark(kernel.getLoc())
        << "the new loops nest as " << quotedNames(*nest)
        << ", since the map's order would change the result";
  return nest;
}

const Transformation MapDomainTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      return mapDomain(edit, arguments.text("transform-map"));
    },
    [](Arguments &arguments) {
      std::optional<NamedMap> map = readMap(arguments.text("transform-map"));
      return map && llvm::all_of(map->inputs, [&](StringRef name) {
               return arguments.getNames().findIname(name);
             });
    }};

} // namespace mlir::loopy
