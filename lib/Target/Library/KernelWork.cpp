// Gives signatures the formulas from which `loopy-run --bench` reports rates.

#include "KernelWork.h"
#include "LoopyDialect/Polyhedral/Budgets.h"

#include "LoopyDialect/Analysis/Statistics/KernelStatistics.h"
#include "LoopyDialect/Polyhedral/ThreadContext.h"
#include "LoopyDialect/Transforms/Prepare.h"

namespace mlir::loopy {
namespace {

using runtime::Expr;

/// Translates formulas in the arguments of one signature.
class FormulaTranslator {
public:
  explicit FormulaTranslator(const runtime::Signature &signature) {
    for (auto [position, argument] : llvm::enumerate(signature.arguments))
      positions[argument.name] = position;
  }

  std::optional<Expr> translateCount(const Count &count) {
    fits = true;
    if (count.precision > Precision::UpperBound)
      return std::nullopt;
    Expr result = translate(count.value);
    return fits ? std::optional(result) : std::nullopt;
  }

private:
  Expr translate(const BigInt &number) {
    fits &= abs(number) <= INT64_MAX;
    return Expr::constant(fits ? static_cast<int64_t>(number) : 0);
  }

  /// Divides once, at the end, and rounds down.
  Expr translate(const Formula &formula) {
    BigInt divisor = formula.getContent().den;
    Expr sum = Expr::apply(Expr::Kind::Add, {Expr::constant(0)});
    for (const auto &[monomial, coefficient] : formula.getTerms()) {
      Expr product = Expr::apply(Expr::Kind::Mul,
                                 {translate((coefficient * divisor).num)});
      for (const Atom &atom : monomial)
        product.operands.push_back(translate(atom));
      sum.operands.push_back(std::move(product));
    }
    return divisor == 1
               ? sum
               : Expr::apply(Expr::Kind::FloorDiv, {sum, translate(divisor)});
  }

  Expr translate(const Atom &atom) {
    std::vector<Expr> operands;
    for (const Formula &operand : atom.getOperands())
      operands.push_back(translate(operand));
    switch (atom.getKind()) {
    case Atom::Kind::Symbol:
      return Expr::argument(positions.lookup(atom.getName()));
    case Atom::Kind::Floor:
    case Atom::Kind::Group:
      return operands[0];
    case Atom::Kind::NotNegative:
      return Expr::apply(Expr::Kind::GreaterEqual,
                         {operands[0], Expr::constant(0)});
    case Atom::Kind::IsZero:
      return Expr::apply(Expr::Kind::Equal, {operands[0], Expr::constant(0)});
    case Atom::Kind::Min:
      return Expr::apply(Expr::Kind::Min, operands);
    case Atom::Kind::Max:
      return Expr::apply(Expr::Kind::Max, operands);
    case Atom::Kind::And:
      return Expr::apply(Expr::Kind::And, operands);
    case Atom::Kind::Or:
      return Expr::apply(Expr::Kind::Or, operands);
    case Atom::Kind::Select:
      return Expr::apply(Expr::Kind::Select, operands);
    }
    llvm_unreachable("unknown kind of atom");
  }

  llvm::StringMap<size_t> positions;
  /// Whether every constant so far has 64 bits.
  bool fits = true;
};

} // namespace

/// A rate is not worth a wait, so a hard count soon becomes an upper bound.
static constexpr unsigned long stepsPerCount = 100'000,
                               stepsPerKernel = 1'000'000;

LogicalResult addWork(ModuleOp module, Signatures &signatures) {
  SymbolTable symbols(module);
  for (runtime::Signature &signature : signatures) {
    auto kernel = symbols.lookup<KernelOp>(signature.name);
    if (!kernel)
      continue;
    if (failed(prepareKernel(kernel, Races::Ignore)))
      return failure();
    StatisticsAnalysis analysis(kernel);
    isl::SmallerBudget budget(stepsPerCount);
    isl::TotalBudget total(stepsPerKernel);
    Count flops = analysis.countFlops(), bytes = analysis.countFootprintBytes();
    FormulaTranslator translator(signature);
    signature.flops = translator.translateCount(flops);
    signature.bytes = translator.translateCount(bytes);
    signature.flopsAreBound = flops.precision != Precision::Exact;
    signature.bytesAreBound = bytes.precision != Precision::Exact;
  }
  return success();
}

} // namespace mlir::loopy
