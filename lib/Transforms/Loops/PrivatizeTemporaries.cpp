// Gives temporaries an element for each iteration of a loop, or takes it away.

#include "ExtraAxes.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Analysis/LoopSurvey.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "mlir/IR/Matchers.h"

namespace mlir::loopy {

/// Gives 0 to each parameter that its rule ignores. A survey sees no access in
/// such an argument, which may stand in any loop.
static void dropIgnoredArguments(KernelOp kernel) {
  for (bool hasChanged = true; std::exchange(hasChanged, false);) {
    kernel.walk([&](ApplyOp use) {
      OpBuilder builder(use);
      for (auto [argument, parameter] :
           llvm::zip(use.getArgumentsMutable(),
                     use.getRuleOp().getBody()->getArguments()))
        if (parameter.use_empty() &&
            !matchPattern(argument.get(), m_Constant())) {
          argument.set(
              buildConstant(builder, use.getLoc(), parameter.getType(), 0));
          hasChanged = true;
        }
    });
    eraseUnusedExpressions(kernel);
  }
}

static LogicalResult privatize(KernelSets &sets, VariableOp variable,
                               Value iname) {
  Layout layout = variable.getLayout();
  isl::Set points = sets.instances(iname);
  AffineExpr first = boundOver(sets, sets.of(iname), points, false, layout);
  AffineExpr last = boundOver(sets, sets.of(iname), points, true, layout);
  if (!first || !last)
    return emitError(variable.getLoc())
           << "cannot privatize '" << variable.getName() << "': '"
           << nameOf(iname) << "' has no bounds in the scalar arguments";
  AffineExpr extent =
      simplifyAffineExpr(last - first + 1, 0, layout.parameters.size());
  unsigned position = layout.extents.size();
  if (layout.axes.empty() && layout.strides.empty())
    layout.extents.push_back(extent);
  else
    layout.insertSlowestAxis(position, extent);
  addAxis(variable, layout, position, iname, first);
  return success();
}

using Temporaries = SmallVector<VariableOp>;

/// Calls `change` for each temporary and iname. It gives whether it applies.
static FailureOr<Temporaries>
editTemporaries(KernelOp kernel, ValueRange inames, ArrayRef<VariableOp> named,
                StringRef lack,
                function_ref<FailureOr<bool>(VariableOp, Value)> change) {
  Temporaries changed;
  for (VariableOp variable :
       named.empty() ? kernel.list<VariableOp>() : Temporaries(named)) {
    if (!variable.isTemporary()) {
      if (named.empty())
        continue;
      return emitError(kernel.getLoc())
             << "'" << variable.getName() << "' is no temporary";
    }
    bool applies = false;
    for (Value iname : inames) {
      FailureOr<bool> done = change(variable, iname);
      if (failed(done))
        return failure();
      applies |= *done;
    }
    if (applies)
      changed.push_back(variable);
    else if (!named.empty())
      return emitError(variable.getLoc())
             << "'" << variable.getName() << "' is not " << lack << " "
             << quotedNames(inames);
  }
  if (changed.empty())
    return emitError(kernel.getLoc())
           << "no temporary is " << lack << " " << quotedNames(inames);
  return changed;
}

/// Whether `original` is written within `loop`. An access outside that loop
/// could name no element, so then it is an error.
static FailureOr<bool> isCandidate(LoopSurvey &survey, VariableOp original,
                                   Value loop, bool isNamed) {
  VariableOp variable = survey.names.findVariable(original.getName());
  Value iname = survey.names.findIname(nameOf(loop));
  auto accesses = llvm::filter_to_vector(
      survey.flow.accessesTo(variable),
      [&](const Access *access) { return access->variable == variable; });
  if (llvm::none_of(accesses, [&](const Access *access) {
        return access->isWrite &&
               InstructionOp(access->instruction).isWithin(iname) &&
               (isNamed || !isSubscriptedBy(*access, iname));
      }))
    return false;
  if (failed(checkAxesCanChange(original, "privatize")))
    return failure();
  for (const Access *access : accesses)
    if (!llvm::is_contained(access->getInames(), iname))
      return emitError(access->op->getLoc())
             << "cannot privatize '" << variable.getName() << "': '"
             << InstructionOp(access->instruction).getName()
             << "' uses it outside the loop '" << nameOf(iname) << "'";
  return true;
}

FailureOr<Temporaries> privatizeTemporaries(Transaction &edit,
                                            ValueRange inames,
                                            ArrayRef<VariableOp> temporaries) {
  KernelOp kernel = edit.getKernel();
  std::unique_ptr<LoopSurvey> survey = LoopSurvey::create(kernel);
  FailureOr<Temporaries> changed;
  auto step = [&](Changes &) -> LogicalResult {
    dropIgnoredArguments(kernel);
    KernelSets sets(kernel);
    auto change = [&](VariableOp variable, Value loop) -> FailureOr<bool> {
      FailureOr<bool> applies =
          isCandidate(*survey, variable, loop, !temporaries.empty());
      if (applies.value_or(false) && failed(privatize(sets, variable, loop)))
        return failure();
      return applies;
    };
    return changed = editTemporaries(kernel, inames, temporaries,
                                     "written within", change);
  };
  if (!survey ||
      failed(edit.apply("privatize-temporaries-with-inames",
                        "privatizing along " + quotedNames(inames), step)))
    return failure();
  return changed;
}

/// An axis that every access subscripts with `iname` plus the same offset.
static std::optional<unsigned> findOwnAxis(KernelSets &sets,
                                           VariableOp variable, Value iname) {
  if (variable->use_empty() || !whyAxesAreFixed(variable).empty())
    return std::nullopt;
  for (unsigned axis : llvm::reverse(llvm::seq(variable.getRank()))) {
    auto offsetIn = [&](Operation *access) {
      return sets.affine(subscriptsOf(access)[axis].get()) - sets.of(iname);
    };
    isl::PwAff offset = offsetIn(*variable->user_begin());
    if (offset &&
        llvm::none_of(isl::usedParameters(offset),
                      [](const isl::Id &id) {
                        return asIname(KernelSets::valueOf(id));
                      }) &&
        llvm::all_of(variable->getUsers(), [&](Operation *access) {
          return isl::isEmpty(isl::ne(offset, offsetIn(access))) ==
                 isl::Answer::Yes;
        }))
      return axis;
  }
  return std::nullopt;
}

static void dropAxis(VariableOp variable, unsigned axis) {
  Layout layout = variable.getLayout();
  layout.extents.erase(layout.extents.begin() + axis);
  layout.strides.clear();
  if (!layout.axes.empty()) {
    int64_t level = layout.axes[axis];
    layout.axes.erase(layout.axes.begin() + axis);
    for (int64_t &other : layout.axes)
      other -= level >= 0 && other > level;
  }
  variable.setLayout(layout);
  if (ArrayAttr old = variable.getAxisNamesAttr()) {
    SmallVector<Attribute> names(old.getValue());
    names.erase(names.begin() + axis);
    variable.setAxisNamesAttr(ArrayAttr::get(variable.getContext(), names));
  }
  for (Operation *user : llvm::to_vector(variable->getUsers()))
    subscriptsOf(user).erase(axis);
}

FailureOr<Temporaries>
unprivatizeTemporaries(Transaction &edit, ValueRange inames,
                       ArrayRef<VariableOp> temporaries) {
  KernelOp kernel = edit.getKernel();
  FailureOr<Temporaries> changed;
  auto step = [&](Changes &) -> LogicalResult {
    KernelSets sets(kernel);
    auto change = [&](VariableOp variable, Value iname) -> FailureOr<bool> {
      std::optional<unsigned> axis = findOwnAxis(sets, variable, iname);
      if (axis)
        dropAxis(variable, *axis);
      return axis.has_value();
    };
    changed = editTemporaries(kernel, inames, temporaries,
                              "subscripted in every access by", change);
    eraseUnusedExpressions(kernel);
    return changed;
  };
  if (failed(edit.apply("unprivatize-temporaries-with-inames",
                        "unprivatizing along " + quotedNames(inames), step)))
    return failure();
  return changed;
}

template <auto Function>
static constexpr Transformation privatizing = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      SmallVector<Value> inames = arguments.inames("privatizing-inames");
      auto temporaries =
          arguments.variables("only-var-names", Arguments::Optional);
      return arguments ? LogicalResult(Function(edit, inames, temporaries))
                       : failure();
    },
    [](Arguments &arguments) {
      return arguments.hasInames("privatizing-inames") &&
             arguments.hasVariables("only-var-names");
    }};

const Transformation PrivatizeTemporariesWithInamesTransformation =
    privatizing<privatizeTemporaries>;
const Transformation UnprivatizeTemporariesWithInamesTransformation =
    privatizing<unprivatizeTemporaries>;

} // namespace mlir::loopy
