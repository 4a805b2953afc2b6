// Questions about inames that several transformations ask.

#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Dialect/Rules.h"

#include <cmath>

namespace mlir::loopy {

using isl::own;

VariableOp requireParameter(KernelOp kernel, const KernelNames &names,
                            StringRef name) {
  VariableOp variable = names.findVariable(name);
  if (!variable && !names.findIname(name))
    return names.requireVariable(name);
  if (variable && variable.isScalarArgument() &&
      variable.getDtype().isInteger() && !variable.getDtype().isInteger(1))
    return variable;
  emitError(kernel.getLoc())
      << "'" << name.str() << "' is no integer scalar argument";
  return {};
}

bool hasScalarArgument(KernelOp kernel, StringRef name) {
  return !kernel.getFunction() &&
         llvm::any_of(kernel.getOps<VariableOp>(), [&](VariableOp variable) {
           return variable.isScalarArgument() && variable.getName() == name;
         });
}

bool isCalled(KernelOp kernel) {
  Operation *module = kernel->getParentOp();
  if (kernel.getFunction() || !module)
    return kernel.getFunction();
  return module
      ->walk<WalkOrder::PreOrder>([&](Operation *op) {
        auto invoke = dyn_cast<InvokeOp>(op);
        if (invoke && invoke.getCallee() == kernel.getSymName())
          return WalkResult::interrupt();
        return isa<KernelOp>(op) ? WalkResult::skip() : WalkResult::advance();
      })
      .wasInterrupted();
}

SetVector<Value> loopsOf(Operation *root) {
  SetVector<Value> loops;
  auto collect = [&](Operation *op) {
    if (auto instruction = dyn_cast<InstructionOp>(op))
      loops.insert_range(instruction.getWithin());
    else if (auto reduction = dyn_cast<ReduceOp>(op))
      loops.insert_range(reduction.getInames());
    else if (auto part = dyn_cast<SubarrayOp>(op))
      loops.insert_range(part.getSwept());
  };
  collect(root);
  walkThroughRules(root, collect);
  return loops;
}

LogicalResult reportHardDomain(KernelOp kernel, ValueRange inames) {
  return emitError(kernel.getLoc())
         << "the domain of " << quotedNames(inames) << " is too complex";
}

SmallVector<Value> createInames(Value neighbour, ArrayRef<std::string> names) {
  OpBuilder builder(neighbour.getContext());
  builder.setInsertionPointAfterValue(neighbour);
  return llvm::map_to_vector(names, [&](StringRef name) -> Value {
    return InameOp::create(builder, neighbour.getLoc(), name);
  });
}

/// The size of the coefficient of `iname`, or 1 if only a division holds it.
static double coefficientOf(const isl::PwAff &function, const isl::Id &iname) {
  double largest = 0;
  for (auto &[where, aff] : isl::pieces(function)) {
    isl::Space space = own(isl_aff_get_space(aff.get()));
    int at = isl_space_find_dim_by_id(space.get(), isl_dim_param, iname.get());
    if (at < 0 || !isl_aff_involves_dims(aff.get(), isl_dim_param, at, 1))
      continue;
    isl::Val value =
        own(isl_aff_get_coefficient_val(aff.get(), isl_dim_param, at));
    largest = std::max({largest, 1.0, std::abs(isl_val_get_d(value.get()))});
  }
  return largest;
}

static double approximate(AffineExpr stride) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(stride);
  if (!binary) {
    auto constant = dyn_cast<AffineConstantExpr>(stride);
    return constant ? constant.getValue() : 1000;
  }
  double a = approximate(binary.getLHS()), b = approximate(binary.getRHS());
  switch (stride.getKind()) {
  case AffineExprKind::Add:
    return a + b;
  case AffineExprKind::Mul:
    return a * b;
  case AffineExprKind::Mod:
    return b;
  default:
    return a / std::max(b, 1.0);
  }
}

double approximateStride(KernelSets &sets, const Access &access, Value iname) {
  SmallVector<AffineExpr> strides =
      VariableOp(access.variable).getLayout().getStrides();
  double sum = 0;
  for (auto [axis, index] : llvm::enumerate(access.indices))
    sum += coefficientOf(sets.affine(index), sets.id(iname)) *
           (access.isLinear ? 1 : std::abs(approximate(strides[axis])));
  return sum;
}

std::optional<int64_t> constantLength(KernelSets &sets, Value iname) {
  auto [least, greatest] = sets.constantBounds(iname);
  int64_t span = 0;
  if (!least || !greatest || llvm::SubOverflow(*greatest, *least, span) ||
      span == INT64_MAX)
    return std::nullopt;
  return span + 1;
}

TagAttr tagWithoutLanes(InameOp iname) {
  if (iname.hasTag(TagKind::IlpSeq))
    return {};
  return iname.isLane() ? TagAttr::get(iname.getContext(), TagKind::Unroll, 0)
                        : iname.getTagAttr();
}

LogicalResult checkSize(KernelOp kernel, StringRef option, int64_t size) {
  if (size >= 1 && size <= INT32_MAX)
    return success();
  return emitError(kernel.getLoc())
         << "'" << option << "' must be between 1 and " << INT32_MAX
         << ", but is " << size;
}

} // namespace mlir::loopy
