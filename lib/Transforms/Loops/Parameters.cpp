// --fix-parameters and --assume: say what is known about scalar arguments.

#include "LoopyDialect/Analysis/Match.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Language/Types.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/LoopPasses.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_FIXPARAMETERS
#define GEN_PASS_DEF_ASSUME
#include "LoopyDialect/Transforms/LoopPasses.h.inc"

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

static void addAssumption(KernelSets &sets, const isl::Set &fact) {
  KernelOp kernel = sets.getKernel();
  auto builder = OpBuilder::atBlockBegin(kernel.getBody());
  for (Operation &op : *kernel.getBody())
    if (isa<VariableOp, DomainOp, AssumeOp>(op))
      builder.setInsertionPointAfter(&op);
  if (!isl::isUniverse(fact))
    sets.createAssumption(builder, kernel.getLoc(), fact);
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
    fact.erase();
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

static LogicalResult fixParameter(KernelOp kernel, StringRef pair,
                                  ArrayRef<Operation *> scopes) {
  auto [name, text] = pair.split(':');
  if (text.trim().empty())
    return emitError(kernel.getLoc())
           << "expected NAME:NUMBER, but found '" << pair << "'";
  VariableOp variable = KernelNames(kernel).requireVariable(name.trim());
  if (!variable)
    return failure();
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
    variable.erase();
  return success();
}

LogicalResult fixParameters(KernelOp kernel,
                            const FixParametersOptions &options) {
  if (options.values.empty())
    return emitError(kernel.getLoc()) << "'values' names no argument";
  auto matched = selectInstructions(kernel, options.within);
  if (failed(matched))
    return failure();
  return editOrRestore(kernel, [&] {
    SmallVector<Operation *> scopes = {kernel};
    if (!options.within.empty()) {
      scopes.assign(matched->begin(), matched->end());
      llvm::append_range(scopes, unshareRules(kernel, *matched));
    }
    return success(llvm::all_of(options.values, [&](StringRef pair) {
      return succeeded(fixParameter(kernel, pair, scopes));
    }));
  });
}

/// The names in constraints that are neither isl's words nor quantified.
static SmallVector<StringRef> freeNames(StringRef text) {
  static constexpr StringLiteral words[] = {
      "and", "ceil", "ceild", "false", "floor", "floord", "implies",
      "max", "min",  "mod",   "not",   "or",    "true"};
  auto isLetter = [](char c) { return llvm::isAlpha(c) || c == '_'; };
  SetVector<StringRef> names, quantified;
  bool isBinding = false;
  while (!text.empty()) {
    StringRef name = text.take_while(
        [&](char c) { return isLetter(c) || llvm::isDigit(c); });
    if (!isLetter(text[0])) {
      isBinding &= text[0] != ':' && text[0] != '=';
      name = text.take_front();
    } else if (name == "exists") {
      isBinding = true;
    } else if (isBinding) {
      quantified.insert(name);
    } else if (!llvm::is_contained(words, name) && !quantified.contains(name)) {
      names.insert(name);
    }
    text = text.drop_front(name.size());
  }
  return llvm::to_vector(names);
}

LogicalResult assume(KernelOp kernel, const AssumeOptions &options) {
  StringRef text = StringRef(options.assumptions).trim();
  if (text.contains('{'))
    text = text.split('{').second.rsplit('}').first.trim().ltrim(':');
  if (text.empty())
    return emitError(kernel.getLoc()) << "'assumptions' states nothing";
  KernelSets sets(kernel);
  SmallVector<StringRef> names = freeNames(text);
  std::string whole =
      "[" + llvm::join(names, ", ") + "] -> { : " + text.str() + " }";
  isl::Set fact =
      isl::own(isl_set_read_from_str(sets.getContext().get(), whole.c_str()));
  if (!fact)
    return emitError(kernel.getLoc())
           << "'" << text << "' is no affine constraint in isl syntax";
  KernelNames known(kernel);
  for (auto [position, name] : llvm::enumerate(names)) {
    VariableOp parameter = requireParameter(kernel, known, name);
    if (!parameter)
      return failure();
    fact = isl::own(isl_set_set_dim_id(fact.release(), isl_dim_param, position,
                                       sets.id(parameter).release()));
  }
  if (isl::isEmpty(fact & sets.assumptions()) != isl::Answer::No)
    return emitError(kernel.getLoc())
           << "'" << text << "' contradicts the assumptions of kernel '"
           << kernel.getSymName() << "'";
  addAssumption(sets, fact);
  return success();
}

namespace {

bool hasScalar(KernelOp op, StringRef name) {
  return !op.getFunction() &&
         llvm::any_of(op.getOps<VariableOp>(), [&](VariableOp variable) {
           return variable.isScalarArgument() && variable.getName() == name;
         });
}

struct FixParametersPass
    : KernelPass<impl::FixParametersBase<FixParametersPass>> {
  using KernelPass::KernelPass;

  static StringRef nameIn(StringRef pair) {
    return pair.split(':').first.trim();
  }

  bool appliesTo(KernelOp op) override {
    bool applies = false;
    for (StringRef pair : values)
      if (hasScalar(op, nameIn(pair))) {
        inSomeKernel.insert(nameIn(pair));
        applies = true;
      }
    return applies && hasMatch(op, within);
  }

  LogicalResult transform(KernelOp op) override {
    auto own = llvm::filter_to_vector(*values, [&](StringRef pair) {
      return hasScalar(op, nameIn(pair)) ||
             !inSomeKernel.contains(nameIn(pair));
    });
    return fixParameters(op, {own, within});
  }

  llvm::StringSet<> inSomeKernel;
};

struct AssumePass : KernelPass<impl::AssumeBase<AssumePass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    return llvm::all_of(freeNames(assumptions),
                        [&](StringRef name) { return hasScalar(op, name); });
  }

  LogicalResult transform(KernelOp op) override {
    return assume(op, {assumptions});
  }
};

} // namespace
} // namespace mlir::loopy
