// Describes a module's entry points for the runtime.

#include "KernelSignature.h"

#include "Subscripts.h"

#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::loopy {
namespace {

using isl::own;
using runtime::Expr;
using Kind = Expr::Kind;

std::optional<Kind> toKind(isl_ast_expr_op_type operation) {
  switch (operation) {
  case isl_ast_expr_op_and:
  case isl_ast_expr_op_and_then:
    return Kind::And;
  case isl_ast_expr_op_or:
  case isl_ast_expr_op_or_else:
    return Kind::Or;
  case isl_ast_expr_op_max:
    return Kind::Max;
  case isl_ast_expr_op_min:
    return Kind::Min;
  case isl_ast_expr_op_add:
    return Kind::Add;
  case isl_ast_expr_op_minus:
  case isl_ast_expr_op_sub:
    return Kind::Sub;
  case isl_ast_expr_op_mul:
    return Kind::Mul;
  case isl_ast_expr_op_div:
  case isl_ast_expr_op_fdiv_q:
  case isl_ast_expr_op_pdiv_q:
    return Kind::FloorDiv;
  case isl_ast_expr_op_pdiv_r:
  case isl_ast_expr_op_zdiv_r:
    return Kind::Mod;
  case isl_ast_expr_op_cond:
  case isl_ast_expr_op_select:
    return Kind::Select;
  case isl_ast_expr_op_eq:
    return Kind::Equal;
  case isl_ast_expr_op_le:
    return Kind::LessEqual;
  case isl_ast_expr_op_lt:
    return Kind::Less;
  case isl_ast_expr_op_ge:
    return Kind::GreaterEqual;
  case isl_ast_expr_op_gt:
    return Kind::Greater;
  default:
    return std::nullopt;
  }
}

/// `a + b`, written as a difference if `b` is a negative constant.
Expr add(Expr a, Expr b) {
  if (b.kind == Kind::Constant && b.value < 0 && b.value != INT64_MIN)
    return Expr::apply(Kind::Sub, {std::move(a), Expr::constant(-b.value)});
  return Expr::apply(Kind::Add, {std::move(a), std::move(b)});
}

void appendConjuncts(Expr condition, std::vector<Expr> &conjuncts) {
  if (condition.kind == Kind::And) {
    for (Expr &operand : condition.operands)
      appendConjuncts(std::move(operand), conjuncts);
  } else if (condition.kind != Kind::Constant || condition.value == 0) {
    conjuncts.push_back(std::move(condition));
  }
}

class SignatureBuilder {
public:
  explicit SignatureBuilder(KernelOp kernel)
      : kernel(kernel), arguments(kernel.getArguments()), sets(kernel) {
    for (auto [position, argument] : llvm::enumerate(arguments))
      positions[argument] = position;
  }

  FailureOr<runtime::Signature> build() {
    runtime::Signature signature;
    signature.name = kernel.getSymName();
    for (VariableOp argument : arguments)
      signature.arguments.push_back(describe(argument));
    if (failed(addAssumptions(signature)))
      return failure();
    return signature;
  }

private:
  Expr translate(AffineExpr expr, const Layout &layout) const {
    if (auto constant = dyn_cast<AffineConstantExpr>(expr))
      return Expr::constant(constant.getValue());
    if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
      return Expr::argument(
          positions.lookup(layout.parameters[symbol.getPosition()]));
    auto binary = cast<AffineBinaryOpExpr>(expr);
    Expr a = translate(binary.getLHS(), layout);
    Expr b = translate(binary.getRHS(), layout);
    switch (expr.getKind()) {
    case AffineExprKind::Add:
      return add(std::move(a), std::move(b));
    case AffineExprKind::Mul:
      return Expr::apply(Kind::Mul, {a, b});
    case AffineExprKind::Mod:
      return Expr::apply(Kind::Mod, {a, b});
    case AffineExprKind::CeilDiv:
      a = add(std::move(a), translate(binary.getRHS() - 1, layout));
      [[fallthrough]];
    default:
      return Expr::apply(Kind::FloorDiv, {a, b});
    }
  }

  std::optional<Expr> translate(const isl::AstExpr &expr) const {
    isl_ast_expr_type type = isl_ast_expr_get_type(expr.get());
    if (type == isl_ast_expr_id)
      return Expr::argument(positions.lookup(
          KernelSets::valueOf(own(isl_ast_expr_id_get_id(expr.get())))));
    if (type == isl_ast_expr_int) {
      std::optional<int64_t> value =
          isl::toInteger(own(isl_ast_expr_int_get_val(expr.get())));
      return value ? std::optional(Expr::constant(*value)) : std::nullopt;
    }
    isl_ast_expr_op_type operation = isl_ast_expr_op_get_type(expr.get());
    std::optional<Kind> kind = toKind(operation);
    if (!kind)
      return std::nullopt;
    Expr result = Expr::apply(*kind, {});
    if (operation == isl_ast_expr_op_minus)
      result.operands.push_back(Expr::constant(0));
    for (int i = 0; i < isl_ast_expr_op_get_n_arg(expr.get()); ++i) {
      std::optional<Expr> operand =
          translate(own(isl_ast_expr_op_get_arg(expr.get(), i)));
      if (!operand)
        return std::nullopt;
      result.operands.push_back(std::move(*operand));
    }
    return result;
  }

  /// The elements that `store` is sure to write, or null.
  isl::Set getWrittenElements(StoreOp store) {
    auto instruction = store->getParentOfType<InstructionOp>();
    for (const Access &access : collectAccesses(instruction, sets)) {
      if (access.op != store || access.isLinear ||
          !sets.dataParameters(access.getInames()).empty())
        continue;
      if (Estimate elements = footprint(sets, access); elements.isExact)
        return isl::projectOut(elements.set, sets.ids(access.getInames()));
    }
    return {};
  }

  /// Such an output need not be copied to a device. Only a few stores are
  /// looked at, as the answer is not worth much time.
  bool isOverwritten(VariableOp variable) {
    constexpr size_t maxStores = 8;
    Layout layout = variable.getLayout();
    if (layout.unsized || layout.offset || !layout.strides.empty() ||
        variable.getResult().hasNUsesOrMore(maxStores + 1) ||
        !llvm::all_of(variable->getUsers(), llvm::IsaPred<StoreOp>))
      return false;
    isl::Set unwritten = sets.assumptions();
    SmallVector<isl::Id> subscripts;
    for (AffineExpr extent : layout.extents) {
      isl::PwAff subscript = sets.of(variable, subscripts.size());
      subscripts.push_back(sets.id(variable, subscripts.size()));
      unwritten = unwritten & isl::le(sets.constant(0), subscript) &
                  isl::lt(subscript, sets.affine(extent, layout.parameters));
    }
    unwritten = isl::toDimensions(unwritten, subscripts);
    for (Operation *store : variable->getUsers())
      unwritten = unwritten - getWrittenElements(cast<StoreOp>(store));
    return isl::isEmpty(unwritten) == isl::Answer::Yes;
  }

  std::optional<std::vector<Expr>> findSubscriptLimits(VariableOp input) {
    std::optional<IndexedAxes> axes = findIndexedAxes(input);
    if (!axes)
      return std::nullopt;
    std::vector<Expr> limits;
    for (auto [variable, axis] : *axes) {
      Layout layout = variable.getLayout();
      limits.push_back(translate(layout.extents[axis], layout));
    }
    return limits;
  }

  runtime::Argument describe(VariableOp variable) {
    Role role = variable.getRole();
    runtime::Argument argument;
    argument.name = variable.getName();
    argument.type = runtime::DType::find(dtypeName(variable.getDtype()));
    argument.isArray = role != Role::Scalar;
    argument.isInput = role != Role::Output;
    argument.isOutput = role == Role::Output || role == Role::InOut;
    argument.isOverwritten = role == Role::Output && isOverwritten(variable);
    Layout layout = variable.getLayout();
    for (AffineExpr extent : layout.extents)
      argument.shape.emplace_back(translate(extent, layout));
    if (layout.unsized)
      argument.shape.front().reset();
    for (AffineExpr stride : layout.getStrides())
      argument.strides.push_back(translate(stride, layout));
    if (layout.offset)
      argument.offset = translate(layout.offset, layout);
    if (argument.isArray && argument.isInput && argument.type->isInteger())
      argument.subscriptLimits = findSubscriptLimits(variable);
    return argument;
  }

  LogicalResult addAssumptions(runtime::Signature &signature) {
    if (kernel.getOps<AssumeOp>().empty())
      return success();
    // The questions about the arguments may have run out of steps.
    sets.getContext().renewBudget();
    isl::Set facts = isl::coalesce(sets.assumptions());
    isl::AstBuild build = own(isl_ast_build_from_context(
        isl_set_universe(isl_set_get_space(facts.get()))));
    std::optional<Expr> condition =
        translate(own(isl_ast_build_expr_from_set(build.get(), facts.copy())));
    if (!condition)
      return emitError(kernel.getLoc())
             << "the assumptions of '" << kernel.getSymName()
             << "' are too complex to check at run time";
    appendConjuncts(std::move(*condition), signature.assumptions);
    return success();
  }

  KernelOp kernel;
  SmallVector<VariableOp> arguments;
  DenseMap<Value, size_t> positions;
  KernelSets sets;
};

FailureOr<runtime::Argument> describeLowered(BlockArgument value,
                                             llvm::StringSet<> &names) {
  runtime::Argument argument;
  auto named = dyn_cast<NameLoc>(value.getLoc());
  argument.name = named ? named.getName().str()
                        : "arg" + std::to_string(value.getArgNumber());
  while (!names.insert(argument.name).second)
    argument.name += "_";
  auto array = dyn_cast<MemRefType>(value.getType());
  Type element = array ? array.getElementType() : value.getType();
  if (!element.isInteger(1) && !isa<ComplexType>(element))
    argument.type =
        runtime::DType::find(element.isIndex() ? "int64" : dtypeName(element));
  if (!argument.type ||
      (array && (array.getRank() != 1 || !array.getLayout().isIdentity())))
    return LogicalResult(emitError(value.getLoc())
                         << "argument '" << argument.name << "' has type "
                         << value.getType()
                         << ", which is neither a number nor a flat array");
  if (array) {
    argument.isArray = argument.isOutput = true;
    argument.shape.emplace_back();
    if (array.hasStaticShape())
      argument.shape.front() = Expr::constant(array.getNumElements());
    argument.strides.push_back(Expr::constant(1));
  }
  return argument;
}

FailureOr<runtime::Signature> describeLowered(func::FuncOp function) {
  if (function.getNumResults() != 0)
    return LogicalResult(emitError(function.getLoc())
                         << "the entry point '" << function.getName()
                         << "' returns a value");
  runtime::Signature signature;
  signature.name = function.getName();
  llvm::StringSet<> names;
  for (BlockArgument value : function.getArguments()) {
    FailureOr<runtime::Argument> argument = describeLowered(value, names);
    if (failed(argument))
      return failure();
    signature.arguments.push_back(std::move(*argument));
  }
  return signature;
}

} // namespace

FailureOr<Signatures> getSignatures(ModuleOp module) {
  Signatures signatures;
  auto append = [&](FailureOr<runtime::Signature> signature) {
    if (succeeded(signature))
      signatures.push_back(std::move(*signature));
    return succeeded(signature);
  };
  for (auto kernel : module.getOps<KernelOp>())
    if (!kernel.getFunction() && !append(SignatureBuilder(kernel).build()))
      return failure();
  if (signatures.empty())
    for (auto function : module.getOps<func::FuncOp>())
      if (function.isPublic() && !append(describeLowered(function)))
        return failure();
  if (signatures.empty())
    return LogicalResult(
        emitError(getFirstLocation(module), "there is no kernel to compile"));
  return signatures;
}

} // namespace mlir::loopy
