// --fix-parameters: replaces scalar arguments by constants.

#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Language/Types.h"
#include "LoopyDialect/Transforms/Additions.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

/// Reads a literal with a sign, or `1+2j`.
static std::optional<knl::Literal> parseNumber(MLIRContext *context,
                                               StringRef text) {
  size_t sign = text.find_last_of("+-");
  while (sign && sign != StringRef::npos &&
         llvm::toLower(text[sign - 1]) == 'e')
    sign = text.take_front(sign).find_last_of("+-");
  if (sign && sign != StringRef::npos) {
    if (!text.ends_with("j"))
      return std::nullopt;
    auto real = parseNumber(context, text.take_front(sign));
    auto imaginary = parseNumber(context, text.drop_front(sign));
    return real && imaginary ? knl::fold(knl::Operator::Add, *real, *imaginary)
                             : std::nullopt;
  }
  bool isNegative = text.consume_front("-");
  text.consume_front("+");
  if (text.empty())
    return std::nullopt;
  auto literal = llvm::isAlpha(text[0]) ? knl::Literal::named(context, text)
                                        : knl::Literal::parse(context, text);
  return literal && isNegative ? literal->negated() : literal;
}

static FailureOr<knl::Literal> parseValue(KernelOp kernel, VariableOp variable,
                                          StringRef text) {
  Type dtype = variable.getDtype();
  std::optional<knl::Literal> literal = parseNumber(kernel.getContext(), text);
  if (literal && (dtype.isInteger()
                      ? literal->type.isInteger() && literal->fits(dtype)
                      : isa<ComplexType>(dtype) || !literal->type.isComplex()))
    return literal->to(dtype);
  return emitError(kernel.getLoc())
         << "'" << text << "' is no " << dtypeName(dtype) << " value for '"
         << variable.getName() << "'";
}

/// Puts `value` for `variable` in a domain, an assumption or a shape.
static LogicalResult fixDeclaration(KernelSets &sets, Operation *user,
                                    Value variable, int64_t value) {
  if (auto array = dyn_cast<VariableOp>(user)) {
    Layout layout = array.getLayout();
    AffineExpr symbol = layout.symbolFor(variable);
    AffineExpr constant = getAffineConstantExpr(value, user->getContext());
    for (AffineExpr &size :
         llvm::concat<AffineExpr>(layout.extents, layout.strides))
      size = size.replace(symbol, constant);
    if (layout.offset)
      layout.offset = layout.offset.replace(symbol, constant);
    for (AffineExpr extent : layout.extents)
      if (auto known = dyn_cast<AffineConstantExpr>(extent);
          known && known.getValue() < 0)
        return emitError(sets.getKernel().getLoc())
               << nameOf(variable) << " = " << value << " gives '"
               << array.getName() << "' the negative extent "
               << known.getValue();
    array.setLayout(layout);
    return success();
  }
  auto domain = cast<DomainOp>(user);
  SmallVector<Value> inames = domain.getInames();
  isl::Set set =
      sets.domain(domain) & isl::eq(sets.of(variable), sets.constant(value));
  set = isl::coalesce(isl::projectOut(set, sets.id(variable)));
  return sets.replaceDomain(domain, inames, set)
             ? success()
             : reportHardDomain(sets.getKernel(), inames);
}

/// Fixes an integer everywhere but in expressions. If the argument `stays`, its
/// value becomes an assumption.
static LogicalResult fixInSets(KernelOp kernel, Value variable,
                               const knl::Literal &literal, bool stays) {
  auto users = llvm::filter_to_vector(variable.getUsers(),
                                      llvm::IsaPred<DomainOp, VariableOp>);
  if (users.empty() &&
      llvm::none_of(variable.getUsers(), llvm::IsaPred<AssumeOp>))
    return success();
  KernelSets sets(kernel);
  auto value = int64_t(literal.integer);
  isl::Set facts =
      sets.assumptions() & isl::eq(sets.of(variable), sets.constant(value));
  if (isl::isEmpty(facts) != isl::Answer::No)
    return emitError(kernel.getLoc())
           << nameOf(variable) << " = " << value
           << " contradicts the assumptions of kernel '" << kernel.getSymName()
           << "'";
  for (Operation *user : users)
    if (failed(fixDeclaration(sets, user, variable, value)))
      return failure();
  for (AssumeOp fact : kernel.list<AssumeOp>())
    eraseDeclaration(fact);
  addAssumption(
      sets,
      isl::coalesce(stays ? facts : isl::projectOut(facts, sets.id(variable))));
  return success();
}

static void replaceLoad(LoadOp load, const knl::Literal &literal) {
  OpBuilder builder(load);
  Attribute value = literal.toAttribute();
  Operation *constant =
      isa<ComplexType>(load.getType())
          ? complex::ConstantOp::create(builder, load.getLoc(), load.getType(),
                                        cast<ArrayAttr>(value))
                .getOperation()
          : arith::ConstantOp::create(builder, load.getLoc(),
                                      cast<TypedAttr>(value));
  if (literal.type.dtype.isUnsignedInteger())
    markUnsigned(constant);
  load->replaceAllUsesWith(constant);
  builder.setInsertionPoint(constant);
  load.erase();
  // The analyses know a subscript to be constant only without the cast.
  for (Operation *user : llvm::to_vector(constant->getUsers()))
    if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(user)) {
      user->replaceAllUsesWith(arith::ConstantIndexOp::create(
          builder, user->getLoc(), int64_t(literal.integer)));
      user->erase();
    }
  if (constant->use_empty())
    constant->erase();
}

static LogicalResult fixParameter(KernelOp kernel, VariableOp variable,
                                  StringRef text,
                                  ArrayRef<Operation *> scopes) {
  if (!variable.isScalarArgument())
    return emitError(kernel.getLoc())
           << "'" << variable.getName() << "' is no scalar argument";
  FailureOr<knl::Literal> literal = parseValue(kernel, variable, text.trim());
  if (failed(literal))
    return failure();
  SetVector<LoadOp> loads;
  for (Operation *scope : scopes)
    scope->walk([&](LoadOp load) {
      if (load.getVariableOp() == variable)
        loads.insert(load);
    });
  for (LoadOp load : loads)
    replaceLoad(load, *literal);
  bool stays = isCalled(kernel) ||
               llvm::any_of(variable->getUsers(), llvm::IsaPred<LoadOp>);
  if (failed(fixInSets(kernel, variable, *literal, stays)))
    return failure();
  if (!stays)
    eraseDeclaration(variable);
  return success();
}

LogicalResult fixParameters(Transaction &edit,
                            ArrayRef<std::pair<VariableOp, std::string>> values,
                            ArrayRef<InstructionOp> within) {
  KernelOp kernel = edit.getKernel();
  return edit.rewrite("fix-parameters", [&] {
    SmallVector<Operation *> scopes = {kernel};
    if (!within.empty()) {
      scopes.assign(within.begin(), within.end());
      llvm::append_range(scopes, unshareRules(kernel, within));
    }
    return success(llvm::all_of(values, [&](auto &pair) {
      return succeeded(fixParameter(kernel, pair.first, pair.second, scopes));
    }));
  });
}

static bool hasNameOf(KernelOp kernel, StringRef pair) {
  return hasScalarArgument(kernel, pair.split(':').first.trim());
}

const Transformation FixParametersTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      if (arguments.items("values").empty())
        return arguments.reject() << "'values' names no argument";
      llvm::MapVector<VariableOp, std::string> values;
      for (const Arguments::Item &item :
           arguments.ownItems("values", hasNameOf)) {
        auto [name, text] = StringRef(item.text).split(':');
        if (text.trim().empty())
          return arguments.reject()
                 << "expected NAME:NUMBER, but found '" << item.text << "'";
        VariableOp variable = arguments.getNames().requireVariable(name.trim());
        if (!variable)
          return failure();
        if (!values.insert({variable, text.str()}).second)
          return arguments.reject()
                 << "the option 'values' lists '" << name.str() << "' twice";
      }
      auto within = arguments.instructions("within", Arguments::Optional);
      return arguments ? LogicalResult(
                             fixParameters(edit, values.getArrayRef(), within))
                       : failure();
    },
    [](Arguments &arguments) {
      return arguments.hasSome("values", hasNameOf) &&
             arguments.hasMatch("within");
    }};

} // namespace mlir::loopy
