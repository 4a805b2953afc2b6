// The passes that give variables an axis for an iname, or take it away.

#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "Parallelism.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_PRIVATIZETEMPORARIESWITHINAMES
#define GEN_PASS_DEF_UNPRIVATIZETEMPORARIESWITHINAMES
#define GEN_PASS_DEF_TOBATCHED
#include "LoopyDialect/Transforms/LoopPasses.h.inc"

static MutableOperandRange subscriptsOf(Operation *access) {
  if (auto load = dyn_cast<LoadOp>(access))
    return load.getIndicesMutable();
  if (auto store = dyn_cast<StoreOp>(access))
    return store.getIndicesMutable();
  return cast<SubarrayOp>(access).getIndicesMutable();
}

/// Why the number of axes of `variable` cannot change; empty if it can.
static StringRef whyAxesAreFixed(VariableOp variable) {
  if (variable.getRole() == Role::Table)
    return "it is a constant table";
  if (variable.getUnsized())
    return "its first extent is not known";
  for (Operation *user : variable->getUsers()) {
    if (!isa<LoadOp, StoreOp, SubarrayOp>(user))
      return "a domain, a shape or an assumption uses it";
    if (user->hasAttr("linear"))
      return "it has a linear subscript";
  }
  return "";
}

static LogicalResult checkAxesCanChange(VariableOp variable, StringRef verb) {
  StringRef reason = whyAxesAreFixed(variable);
  if (reason.empty())
    return success();
  return emitError(variable.getLoc())
         << "cannot " << verb << " '" << variable.getName() << "': " << reason;
}

/// Gives `variable` its new `layout`, which has a further axis at `position`,
/// and subscripts that with `iname - first`.
static void addAxis(VariableOp variable, const Layout &layout,
                    unsigned position, Value iname, AffineExpr first = {}) {
  variable.setLayout(layout);
  if (ArrayAttr old = variable.getAxisNamesAttr()) {
    SmallVector<Attribute> names(old.getValue());
    names.insert(names.begin() + position, asIname(iname).getNameAttr());
    variable.setAxisNamesAttr(ArrayAttr::get(iname.getContext(), names));
  }
  for (Operation *user : llvm::to_vector(variable->getUsers())) {
    OpBuilder builder(user);
    Location loc = user->getLoc();
    Value index = iname;
    if (first && first != 0)
      index = arith::SubIOp::create(
          builder, loc, iname,
          buildAffineExpr(builder, loc, first, [&](unsigned symbol) {
            return buildIndexValue(builder, loc, layout.parameters[symbol]);
          }));
    SmallVector<Value> indices = subscriptsOf(user).getAsOperandRange();
    indices.insert(indices.begin() + position, index);
    subscriptsOf(user).assign(indices);
  }
}

/// The temporaries called `names`, or all if there are none.
static FailureOr<SmallVector<VariableOp>>
findTemporaries(KernelOp kernel, ArrayRef<std::string> names) {
  if (names.empty())
    return llvm::filter_to_vector(kernel.list<VariableOp>(), [](VariableOp op) {
      return op.isTemporary();
    });
  KernelNames known(kernel);
  SetVector<VariableOp> found;
  for (StringRef name : names) {
    VariableOp variable = known.requireVariable(name);
    if (!variable)
      return failure();
    if (!variable.isTemporary())
      return emitError(kernel.getLoc()) << "'" << name << "' is no temporary";
    found.insert(variable);
  }
  return llvm::to_vector(found);
}

/// Refuses `action` unless each iteration of `iname` writes all that it reads
/// of `variable`, and nothing else uses that.
static LogicalResult checkStaysInIteration(LoopSurvey &survey,
                                           VariableOp original, Value loop,
                                           StringRef action) {
  VariableOp variable = survey.names.findVariable(original.getName());
  Value iname = survey.names.findIname(nameOf(loop));
  for (const Access &access : survey.flow.accessesTo(variable)) {
    bool isInside = llvm::is_contained(access.getInames(), iname);
    if (access.variable != variable ||
        (isInside && (access.isWrite || survey.flow.isFreshlyWritten(access))))
      continue;
    return emitError(access.op->getLoc())
           << action << " '" << variable.getName()
           << "' may change the result: '"
           << InstructionOp(access.instruction).getName()
           << (isInside ? "' may read a value from another iteration of '"
                        : "' uses it outside the loop '")
           << nameOf(iname) << "'";
  }
  return success();
}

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

/// Calls `edit` for each temporary and iname. It gives whether it applies.
template <typename Options>
static LogicalResult
editTemporaries(KernelOp kernel, const Options &options, StringRef lack,
                function_ref<FailureOr<bool>(VariableOp, Value)> edit) {
  auto inames =
      requireInames(kernel, options.privatizingInames, "privatizing-inames");
  if (failed(inames))
    return failure();
  auto temporaries = findTemporaries(kernel, options.onlyVarNames);
  if (failed(temporaries))
    return failure();
  bool anyApplies = false;
  for (VariableOp variable : *temporaries) {
    bool applies = false;
    for (Value iname : *inames) {
      FailureOr<bool> done = edit(variable, iname);
      if (failed(done))
        return failure();
      applies |= *done;
    }
    if (!applies && !options.onlyVarNames.empty())
      return emitError(variable.getLoc())
             << "'" << variable.getName() << "' is not " << lack << " "
             << quotedNames(*inames);
    anyApplies |= applies;
  }
  if (!anyApplies)
    return emitError(kernel.getLoc())
           << "no temporary is " << lack << " " << quotedNames(*inames);
  return success();
}

LogicalResult privatizeTemporariesWithInames(
    KernelOp kernel, const PrivatizeTemporariesWithInamesOptions &options) {
  std::unique_ptr<LoopSurvey> survey = LoopSurvey::create(kernel);
  if (!survey)
    return failure();
  KernelSets sets(kernel);
  auto edit = [&](VariableOp variable, Value loop) -> FailureOr<bool> {
    VariableOp copy = survey->names.findVariable(variable.getName());
    Value iname = survey->names.findIname(nameOf(loop));
    if (llvm::none_of(survey->flow.accessesTo(copy), [&](Access access) {
          return access.isWrite && access.variable == copy &&
                 access.instruction.isWithin(iname) &&
                 !(options.onlyVarNames.empty() &&
                   isSubscriptedBy(access, iname));
        }))
      return false;
    if (failed(checkAxesCanChange(variable, "privatize")) ||
        failed(checkStaysInIteration(*survey, variable, loop, "privatizing")) ||
        failed(privatize(sets, variable, loop)))
      return failure();
    return true;
  };
  return editOrRestore(kernel, [&] {
    dropIgnoredArguments(kernel);
    return editTemporaries(kernel, options, "written within", edit);
  });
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

LogicalResult unprivatizeTemporariesWithInames(
    KernelOp kernel, const UnprivatizeTemporariesWithInamesOptions &options) {
  std::unique_ptr<LoopSurvey> survey = LoopSurvey::create(kernel);
  if (!survey)
    return failure();
  KernelSets sets(kernel);
  auto edit = [&](VariableOp variable, Value iname) -> FailureOr<bool> {
    std::optional<unsigned> axis = findOwnAxis(sets, variable, iname);
    if (!axis)
      return false;
    if (failed(
            checkStaysInIteration(*survey, variable, iname, "unprivatizing")))
      return failure();
    dropAxis(variable, *axis);
    return true;
  };
  return editOrRestore(kernel, [&] {
    LogicalResult result = editTemporaries(
        kernel, options, "subscripted in every access by", edit);
    eraseUnusedExpressions(kernel);
    return result;
  });
}

/// The temporaries that batches would share if their loop were parallel, or
/// inside another loop.
static FailureOr<SmallVector<std::string>>
sharedTemporaries(KernelOp kernel, bool isCountConstant) {
  std::unique_ptr<LoopSurvey> survey = LoopSurvey::create(kernel);
  if (!survey)
    return failure();
  KernelOp copy = survey->getKernel();
  size_t count = copy.list<InstructionOp>().size();
  bool hasCommonLoop = llvm::any_of(copy.getOps<InameOp>(), [&](InameOp iname) {
    return survey->instructionsIn(iname).size() == count;
  });
  SmallVector<std::string> names;
  for (VariableOp variable : copy.getOps<VariableOp>()) {
    if (!variable.isTemporary() || !whyAxesAreFixed(variable).empty())
      continue;
    bool isShared = variable.getSpace()
                        ? variable.getSpace() == AddressSpace::Global ||
                              (variable.getSpace() == AddressSpace::Local &&
                               isCountConstant)
                        : variable.getRank() > 0 ||
                              (hasCommonLoop &&
                               survey->flow.privateLoops(variable).empty());
    if (isShared)
      names.push_back(variable.getName().str());
  }
  return names;
}

static FailureOr<SetVector<VariableOp>>
findBatched(KernelOp kernel, const ToBatchedOptions &options,
            bool isCountConstant) {
  if (options.batchVaryingArgs.empty())
    return emitError(kernel.getLoc())
           << "'batch-varying-args' names no argument";
  FailureOr<SmallVector<std::string>> wanted = SmallVector<std::string>();
  if (!options.sequential &&
      failed(wanted = sharedTemporaries(kernel, isCountConstant)))
    return failure();
  llvm::append_range(*wanted, options.batchVaryingArgs);
  KernelNames names(kernel);
  SetVector<VariableOp> variables;
  for (StringRef name : *wanted) {
    VariableOp variable = names.requireVariable(name);
    if (!variable || failed(checkAxesCanChange(variable, "batch")))
      return failure();
    if (name == options.nbatches)
      return emitError(kernel.getLoc())
             << "cannot batch '" << name << "': it counts the batches";
    variables.insert(variable);
  }
  return variables;
}

LogicalResult toBatched(KernelOp kernel, const ToBatchedOptions &options) {
  if (isCalled(kernel))
    return emitError(kernel.getLoc()) << "cannot batch '" << kernel.getSymName()
                                      << "': its callers rely on its signature";
  int64_t number = 0;
  bool isConstant = llvm::to_integer(options.nbatches, number, 10);
  if (options.nbatches.empty() || number < 0)
    return emitError(kernel.getLoc())
           << "'nbatches' must be a name or a number that is not negative";
  auto variables = findBatched(kernel, options, isConstant);
  KernelNames names(kernel);
  VariableOp count = names.findVariable(options.nbatches);
  if (failed(variables) ||
      (count ? !requireParameter(kernel, names, options.nbatches)
             : !isConstant && failed(names.claimName(options.nbatches))))
    return failure();
  std::string name = options.batchInamePrefix;
  if (names.isTaken(name))
    name = names.freshName(name);
  else if (failed(names.claimName(name)))
    return failure();

  Location loc = kernel.getLoc();
  auto builder = OpBuilder::atBlockBegin(kernel.getBody());
  if (!count && !isConstant)
    count = VariableOp::create(builder, loc, options.nbatches, Role::Scalar,
                               builder.getI32Type());
  builder.setInsertionPointAfter(kernel.list<VariableOp>().back());
  InameOp batch = InameOp::create(builder, loc, name);
  if (options.sequential)
    batch.setTagAttr(TagAttr::get(kernel.getContext(), TagKind::Ordered, 0));
  KernelSets sets(kernel);
  sets.createDomain(builder, loc, batch.getResult(),
                    isl::le(sets.constant(0), sets.of(batch)) &
                        isl::lt(sets.of(batch), isConstant
                                                    ? sets.constant(number)
                                                    : sets.of(count)));
  for (InstructionOp instruction : kernel.getOps<InstructionOp>()) {
    SmallVector<Value> within = {batch};
    llvm::append_range(within, instruction.getWithin());
    instruction.getWithinMutable().assign(within);
  }
  for (VariableOp variable : *variables) {
    Layout layout = variable.getLayout();
    layout.insertSlowestAxis(0, isConstant
                                    ? builder.getAffineConstantExpr(number)
                                    : layout.symbolFor(count));
    if (variable.isScalarArgument())
      variable.setRole(Role::Input);
    addAxis(variable, layout, 0, batch);
  }
  return success();
}

namespace {

bool hasVariables(KernelOp op, ArrayRef<std::string> names) {
  KernelNames known(op);
  return llvm::all_of(names,
                      [&](StringRef name) { return known.findVariable(name); });
}

template <typename Base, auto function>
struct PrivatizingPass : KernelPass<Base> {
  using KernelPass<Base>::KernelPass;

  bool appliesTo(KernelOp op) override {
    return hasInames(op, *this->privatizingInames) &&
           hasVariables(op, *this->onlyVarNames);
  }

  LogicalResult transform(KernelOp op) override {
    return function(op, {llvm::to_vector(this->privatizingInames),
                         llvm::to_vector(this->onlyVarNames)});
  }
};

struct PrivatizeTemporariesWithInamesPass
    : PrivatizingPass<impl::PrivatizeTemporariesWithInamesBase<
                          PrivatizeTemporariesWithInamesPass>,
                      privatizeTemporariesWithInames> {
  using PrivatizingPass::PrivatizingPass;
};

struct UnprivatizeTemporariesWithInamesPass
    : PrivatizingPass<impl::UnprivatizeTemporariesWithInamesBase<
                          UnprivatizeTemporariesWithInamesPass>,
                      unprivatizeTemporariesWithInames> {
  using PrivatizingPass::PrivatizingPass;
};

struct ToBatchedPass : KernelPass<impl::ToBatchedBase<ToBatchedPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    return !op.getFunction() && hasVariables(op, *batchVaryingArgs);
  }

  LogicalResult transform(KernelOp op) override {
    return toBatched(op, {nbatches, llvm::to_vector(batchVaryingArgs),
                          batchInamePrefix, sequential});
  }
};

} // namespace
} // namespace mlir::loopy
