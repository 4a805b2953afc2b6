// Questions about inames that several transformations ask.

#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Dialect/Rules.h"

#include <cmath>

namespace mlir::loopy {

using isl::own;

FailureOr<SmallVector<Value>>
requireInames(KernelOp kernel, ArrayRef<std::string> names, StringRef option) {
  if (names.empty())
    return emitError(kernel.getLoc()) << "'" << option << "' names no iname";
  KernelNames known(kernel);
  SetVector<Value> inames;
  for (const std::string &name : names) {
    InameOp iname = known.requireIname(name);
    if (!iname)
      return failure();
    if (!inames.insert(iname))
      return emitError(kernel.getLoc())
             << "'" << option << "' lists the iname '" << name << "' twice";
  }
  return llvm::to_vector(inames);
}

bool hasInames(KernelOp kernel, ArrayRef<std::string> names) {
  KernelNames known(kernel);
  return llvm::all_of(names,
                      [&](StringRef name) { return known.findIname(name); });
}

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

DenseMap<Operation *, unsigned> numberLaunches(KernelSets &sets) {
  DenseMap<Operation *, unsigned> launches;
  for (InstructionOp instruction : sets.getOrder().getSorted()) {
    unsigned number = 0;
    for (Value earlier : instruction.getAfter()) {
      BarrierOp barrier = asInstruction(earlier).getBarrier();
      number = std::max(number, launches.lookup(earlier.getDefiningOp()) +
                                    (barrier && barrier.isGlobal()));
    }
    launches[instruction] = number;
  }
  return launches;
}

} // namespace mlir::loopy
