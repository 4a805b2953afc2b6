// --join-inames and --map-domain: replace inames by a one-to-one image of them.

#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/LoopPasses.h"
#include "Within.h"
#include "llvm/ADT/StringExtras.h"

#include <numeric>

namespace mlir::loopy {

#define GEN_PASS_DEF_JOININAMES
#define GEN_PASS_DEF_MAPDOMAIN
#include "LoopyDialect/Transforms/LoopPasses.h.inc"

using isl::own;

/// The most new inames whose orders are all tried.
static constexpr size_t maxPermuted = 5;

/// Refuses tagged inames, and reductions over only some of them.
static LogicalResult checkReplaceable(KernelOp kernel, ValueRange inames,
                                      const Twine &action) {
  for (Value iname : inames) {
    if (TagAttr tag = asIname(iname).getTagAttr();
        tag && tag.getKind() != TagKind::Ordered) {
      InFlightDiagnostic error = emitError(kernel.getLoc());
      error << action << " is not possible: '" << nameOf(iname).rtrim('\'')
            << "' is tagged " << tag.str();
      error.attachNote() << "remove the tag with --untag-inames first";
      return error;
    }
    for (OpOperand &use : iname.getUses())
      if (auto reduce = dyn_cast<ReduceOp>(use.getOwner());
          reduce && !llvm::all_of(inames, [&](Value v) {
            return llvm::is_contained(reduce.getInames(), v);
          }))
        return emitError(reduce.getLoc())
               << action
               << " is not possible: this reduction runs over only some of "
                  "them";
  }
  return success();
}

/// Puts each instruction that is within some of `inames` within all.
static LogicalResult completeLoops(KernelOp kernel, ValueRange inames,
                                   const Twine &action) {
  for (Value missing : inames) {
    auto lacking = llvm::filter_to_vector(
        kernel.getOps<InstructionOp>(), [&](InstructionOp op) {
          return !op.isWithin(missing) &&
                 llvm::any_of(inames, [&](Value v) { return op.isWithin(v); });
        });
    if (!lacking.empty() &&
        failed(repeatInLoop(kernel, lacking, missing, action)))
      return failure();
  }
  return success();
}

/// Pairs the values of the old inames with those of the new, one to one.
using Relation = function_ref<FailureOr<isl::Set>(KernelSets &, ValueRange to)>;

/// Replaces `from` by new inames called `names`, unless that changes the
/// result. After a failure, handles into the kernel dangle.
static FailureOr<SmallVector<Value>> mapLoops(KernelOp kernel, ValueRange from,
                                              ArrayRef<std::string> names,
                                              const Twine &action,
                                              Relation relate) {
  SmallVector<Value> to;
  auto replace = [&](FormerInames &former) -> LogicalResult {
    KernelSets sets(kernel);
    pinNesting(sets, *findLoopUsers(kernel, from, ""));
    // A new iname may have the name of an old one, but another value.
    to = createInames(from.front(), llvm::map_to_vector(names, [](auto &name) {
                        return name + '"';
                      }));
    FailureOr<isl::Set> relation = relate(sets, to);
    if (failed(relation))
      return failure();
    isl::Set image = isl::projectOut(*relation, sets.ids(from));
    SmallVector<SetExpression> values;
    for (Value iname : from) {
      SmallVector<Value> others(from);
      llvm::erase(others, iname);
      isl::PwAff value =
          leastValue(sets, isl::projectOut(*relation, sets.ids(others)), iname);
      if (!values.emplace_back(value, image))
        return reportHardDomain(kernel, from);
      former.push_back(FormerIname::computed(nameOf(iname), value));
      if (to.size() > 1)
        replaceLoopUses(iname, {}, llvm::IsaPred<PriorityOp>);
    }
    return replaceLoops(sets, from, to, *relation,
                        [&](OpBuilder &builder, Location loc, unsigned at) {
                          return values[at].build(builder, loc, nullptr);
                        });
  };
  if (failed(editOrRestore(kernel, [&] {
        return success(succeeded(checkReplaceable(kernel, from, action)) &&
                       succeeded(completeLoops(kernel, from, action)) &&
                       succeeded(editKeepingOrder(kernel, action, replace)));
      })))
    return failure();
  KernelSets sets(kernel);
  for (auto [iname, name] : llvm::zip(to, names))
    renameInPlace(sets, iname, name);
  for (PriorityOp priority : kernel.list<PriorityOp>())
    if (priority.getInames().size() < 2)
      priority.erase();
  return to;
}

/// The position of a point of `inames` in their row-major bounding box.
static FailureOr<isl::Set> joinedPosition(KernelSets &sets, ValueRange inames,
                                          Value joined) {
  isl::Set relation = sets.universe();
  isl::PwAff position = sets.constant(0);
  int64_t product = 1;
  for (auto [depth, iname] : llvm::enumerate(inames)) {
    isl::PwAff first =
        sets.constant(sets.constantBounds(iname).first.value_or(0));
    std::optional<int64_t> length = constantLength(sets, iname);
    if (depth && !length) {
      isl::Set points =
          sets.withoutData(sets.instances(inames.take_front(depth + 1)));
      first = leastValue(sets, points, iname);
      length = constantSpan(sets, points, iname);
    }
    isl::PwAff offset = sets.of(iname) - first;
    if (depth == 0) {
      position = offset;
      continue;
    }
    if (!length || llvm::MulOverflow(product, *length, product)) {
      InFlightDiagnostic error = emitError(sets.getKernel().getLoc());
      error << "cannot join '" << nameOf(iname).rtrim('\'')
            << "': its length has no constant bound";
      error.attachNote() << "bound it with --fix-parameters or --assume";
      return error;
    }
    length = std::max<int64_t>(*length, 1);
    position = position * *length + offset;
    relation = relation & isl::le(sets.constant(0), offset) &
               isl::lt(offset, sets.constant(*length));
  }
  return relation & isl::eq(sets.of(joined), position);
}

LogicalResult joinInames(KernelOp kernel, const JoinInamesOptions &options) {
  auto inames = requireInames(kernel, options.inames, "inames");
  if (failed(inames))
    return failure();
  KernelNames names(kernel);
  auto name =
      chooseName(names, options.newIname, llvm::join(options.inames, "_and_"));
  if (failed(name))
    return failure();
  FailureOr<TagAttr> tag = parseInameTag(kernel, options.tag);
  if (failed(tag))
    return failure();
  std::string action = "joining " + quotedNames(*inames);
  return editLoopsWithin(kernel, *inames, options.within, action,
                         [&](KernelSets &, ValueRange from) {
                           auto joined = mapLoops(
                               kernel, from, *name, action,
                               [&](KernelSets &sets, ValueRange to) {
                                 return joinedPosition(sets, from, to[0]);
                               });
                           if (succeeded(joined))
                             asIname(joined->front()).setTagAttr(*tag);
                           return LogicalResult(joined);
                         });
}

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

static LogicalResult checkNames(KernelOp kernel, const NamedMap &map) {
  if (llvm::is_contained(map.inputs, "") || map.outputs.empty() ||
      llvm::is_contained(map.outputs, "")) {
    InFlightDiagnostic error = emitError(kernel.getLoc());
    error << "each dimension of 'transform-map' needs a name";
    error.attachNote() << "write it as {[i, j] -> [p, q]: p = i and q = i + j}";
    return error;
  }
  KernelNames names(kernel);
  llvm::StringSet<> reusable(llvm::from_range, map.inputs);
  return success(
      succeeded(requireInames(kernel, map.inputs, "transform-map")) &&
      llvm::all_of(map.parameters,
                   [&](StringRef name) {
                     return requireParameter(kernel, names, name);
                   }) &&
      llvm::all_of(map.outputs, [&](StringRef name) {
        return reusable.erase(name) || succeeded(names.claimName(name));
      }));
}

LogicalResult mapDomain(KernelOp kernel, const MapDomainOptions &options) {
  std::optional<NamedMap> map = readMap(options.transformMap);
  if (!map) {
    InFlightDiagnostic error = emitError(kernel.getLoc());
    error << "'" << options.transformMap << "' is no affine map in isl syntax";
    error.attachNote() << "parameters are listed first: [n] -> {[i] -> [j]: "
                          "j = n - i}";
    return error;
  }
  if (failed(checkNames(kernel, *map)))
    return failure();

  SmallVector<size_t> order(map->outputs.size());
  std::iota(order.begin(), order.end(), 0);
  bool isBijective = false;
  auto attempt = [&] {
    SmallVector<Value> from = *requireInames(kernel, map->inputs, "");
    auto names =
        llvm::map_to_vector(order, [&](size_t at) { return map->outputs[at]; });
    return mapLoops(kernel, from, names, "mapping " + quotedNames(from),
                    [&](KernelSets &sets, ValueRange nested) {
                      SmallVector<Value> to(nested.size());
                      for (auto [at, iname] : llvm::zip(order, nested))
                        to[at] = iname;
                      auto relation = bindMap(sets, *map, from, to);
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
  return success();
}

namespace {

struct JoinInamesPass : KernelPass<impl::JoinInamesBase<JoinInamesPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    return hasInames(op, *inames) && hasMatch(op, within);
  }

  LogicalResult transform(KernelOp op) override {
    return joinInames(op, {llvm::to_vector(inames), newIname, tag, within});
  }
};

struct MapDomainPass : KernelPass<impl::MapDomainBase<MapDomainPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    std::optional<NamedMap> map = readMap(transformMap);
    return map && hasInames(op, map->inputs);
  }

  LogicalResult transform(KernelOp op) override {
    return mapDomain(op, {transformMap});
  }
};

} // namespace
} // namespace mlir::loopy
