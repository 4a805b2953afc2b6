// Writes statistics as aligned text.

#include "LoopyDialect/Analysis/Statistics/Report.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

namespace mlir::loopy {

using Line = SmallVector<std::string>;

/// Prints `lines` in columns. Those in `numeric` are aligned on the right.
static void printColumns(ArrayRef<Line> lines, raw_ostream &os,
                         const std::set<size_t> &numeric = {}) {
  SmallVector<size_t> widths(lines.front().size());
  for (const Line &line : lines)
    for (auto [width, cell] : llvm::zip_equal(widths, line))
      width = std::max(width, cell.size());
  for (const Line &line : lines) {
    std::string text;
    for (auto [column, cell] : llvm::enumerate(line)) {
      std::string padding(widths[column] - cell.size(), ' ');
      text += "  " + (numeric.count(column) ? padding + cell : cell + padding);
    }
    os << StringRef(text).rtrim() << '\n';
  }
}

/// The sign that goes before an inexact figure.
static std::string getMark(Precision precision) {
  return precision == Precision::UpperBound      ? "<= "
         : precision == Precision::DataDependent ? "~ "
                                                 : "";
}

static std::string describeNumber(const Count &count) {
  std::optional<BigInt> number = count.getNumber();
  return number ? getMark(count.precision) + toString(*number) : "-";
}

static std::string describeFormula(const Count &count) {
  return getMark(count.precision) + count.str();
}

/// `33554432 = 2*n*m*l`, or whichever side there is.
static std::string describeFigure(const Count &count,
                                  const Bindings &parameters) {
  Count value = count.evaluate(parameters);
  if (!value.getNumber() || count.getNumber())
    return describeFormula(count);
  return describeNumber(value) + " = " + count.str();
}

/// The quotient, if it does not depend on a parameter.
static std::optional<double> divide(const Count &dividend,
                                    const Count &divisor) {
  if (divisor.value.isZero() ||
      std::max(dividend.precision, divisor.precision) == Precision::Unknown)
    return std::nullopt;
  const auto &[monomial, coefficient] = *divisor.value.getTerms().begin();
  Fraction ratio = dividend.value.getCoefficient(monomial) / coefficient;
  if (dividend.value != divisor.value * ratio)
    return std::nullopt;
  return std::stod(toString(ratio.num)) / std::stod(toString(ratio.den));
}

/// Divides both by the atoms and the number that all their terms share.
static void cancel(Formula &a, Formula &b) {
  Formula::Monomial candidates = b.getTerms().begin()->first;
  for (const Atom &atom : candidates) {
    auto isFactorOf = [&](const Formula &formula) {
      return llvm::all_of(formula.getTerms(), [&](const auto &term) {
        return llvm::is_contained(term.first, atom);
      });
    };
    if (!isFactorOf(a) || !isFactorOf(b))
      continue;
    for (Formula *formula : {&a, &b}) {
      Formula quotient;
      for (const auto &[monomial, coefficient] : formula->getTerms()) {
        Formula::Monomial rest = monomial;
        rest.erase(llvm::find(rest, atom));
        quotient.addTerm(rest, coefficient);
      }
      *formula = quotient;
    }
  }
  Fraction ratio = reduce(a.getContent() / b.getContent());
  a = a / a.getContent() * Formula(ratio.num);
  b = b / b.getContent() * Formula(ratio.den);
}

static std::string describeIntensity(const Count &flops, const Count &bytes,
                                     const Bindings &parameters) {
  Count dividend = flops.evaluate(parameters),
        divisor = bytes.evaluate(parameters);
  Precision precision = std::max(flops.precision, bytes.precision);
  if (divisor.value.isZero() || precision == Precision::Unknown)
    return "-";
  std::string text = precision == Precision::Exact ? "" : "~ ";
  llvm::raw_string_ostream os(text);
  if (std::optional<double> ratio = divide(dividend, divisor)) {
    os << llvm::format("%.4g", *ratio);
    return text;
  }
  cancel(dividend.value, divisor.value);
  auto bracket = [](const Count &count, bool isNeeded) {
    return isNeeded ? "(" + count.str() + ")" : count.str();
  };
  os << bracket(dividend, dividend.value.getTerms().size() > 1) << '/'
     << bracket(divisor, !divisor.value.isConstant());
  return text;
}

static void printSummary(const KernelStatistics &kernel,
                         const Bindings &parameters, raw_ostream &os) {
  StatisticsSummary summary(kernel);
  auto intensity = [&](const Count &bytes) {
    return describeIntensity(summary.flops, bytes, parameters);
  };
  printColumns({{"FLOPs", describeFigure(summary.flops, parameters)},
                {"global bytes accessed",
                 describeFigure(summary.bytesAccessed, parameters)},
                {"global bytes touched",
                 describeFigure(summary.bytesTouched, parameters)},
                {"FLOPs per byte accessed", intensity(summary.bytesAccessed)},
                {"FLOPs per byte touched", intensity(summary.bytesTouched)}},
               os);
}

static void printSlowAccesses(const CountTable &accesses, raw_ostream &os) {
  for (const CountRow &row : accesses.getRows()) {
    if (!row.isUncoalesced() && row.bankConflictWays == 1)
      continue;
    os << "  " << describeLines(row.sources) << ": "
       << row.getWord(Field::Direction) << " of '"
       << row.getWord(Field::Variable);
    if (!row.isUncoalesced()) {
      os << "' has a " << row.bankConflictWays << "-way bank conflict\n";
      continue;
    }
    const auto &stride =
        std::get<Strides>(row.fields.at(Field::LocalStrides)).at(0);
    os << (stride ? "' is uncoalesced: its stride along l.0 is " + stride->str()
                  : "' may be uncoalesced: its stride along l.0 varies")
       << '\n';
  }
}

static void printTable(TableKind kind, const CountTable &table,
                       const Bindings &parameters, raw_ostream &os) {
  auto describe = [&](Line line, const CountRow &row) {
    line.push_back(describeNumber(row.count.evaluate(parameters)));
    if (hasBytes(kind))
      line.push_back(describeNumber(row.bytes.evaluate(parameters)));
    line.push_back(describeFormula(row.count));
    return line;
  };
  Line header;
  for (const auto &field : table.getRows().begin()->fields)
    header.push_back(getFieldName(field.first).str());
  size_t numFields = header.size();
  std::set<size_t> numeric = {numFields, numFields + hasBytes(kind)};
  header.push_back("count");
  if (hasBytes(kind))
    header.push_back("bytes");
  header.push_back("formula");

  SmallVector<Line> lines = {header};
  for (const CountRow &row : table.getRows()) {
    Line line;
    for (const auto &field : row.evaluate(parameters).fields) {
      std::string words = llvm::join(getWords(field.second), ",");
      line.push_back(words.empty() ? "-" : words);
    }
    lines.push_back(describe(line, row));
  }
  if (lines.size() > 2 && kind != TableKind::Synchronization) {
    Line total(numFields);
    total.front() = "total";
    lines.push_back(describe(total, table.getTotal()));
  }
  os << '\n' << getTableNames()[static_cast<size_t>(kind)] << '\n';
  printColumns(lines, os, numeric);
}

static void printLaunches(const KernelStatistics &kernel,
                          const ReportOptions &options, raw_ostream &os) {
  auto describe = [&](const Count &count) {
    return describeFormula(count.evaluate(options.parameters));
  };
  auto describeShape = [&](ArrayRef<Count> extents) {
    return extents.empty()
               ? "1"
               : llvm::join(llvm::map_to_vector(extents, describe), " x ");
  };
  SmallVector<Line> lines = {{"launch", "runs", "groups", "work-items",
                              "local bytes", "atomics", "FLOPs", "bytes",
                              "FLOPs per byte"}};
  if (options.machine)
    lines[0].push_back("ms on " + options.machine->name);
  for (auto [number, launch] : options.selectLaunches(kernel)) {
    lines.push_back(
        {std::to_string(number), describe(launch->runs),
         describeShape(launch->groups), describeShape(launch->groupShape),
         describe(launch->localBytes), describe(launch->atomics),
         describe(launch->flops), describe(launch->bytes),
         describeIntensity(launch->flops, launch->bytes, options.parameters)});
    if (!options.machine)
      continue;
    std::string &cell = lines.back().emplace_back("-");
    if (std::optional<double> seconds = options.predictSeconds(*launch))
      cell = llvm::formatv("{0:f3}", *seconds * 1e3);
  }
  if (lines.size() == 1)
    return;
  os << "\nlaunches\n";
  printColumns(lines, os);
}

void printStatisticsAsText(ArrayRef<KernelStatistics> kernels,
                           const ReportOptions &options, raw_ostream &os) {
  llvm::ListSeparator blankLine("\n");
  for (const KernelStatistics &kernel : kernels) {
    os << blankLine << "kernel " << kernel.name << '\n';
    printSummary(kernel, options.parameters, os);
    if (auto accesses = kernel.tables.find(TableKind::Accesses);
        accesses != kernel.tables.end())
      printSlowAccesses(accesses->second.evaluate(options.parameters), os);
    for (const auto &[kind, table] : options.arrange(kernel))
      if (!table.empty())
        printTable(kind, table, options.parameters, os);
    printLaunches(kernel, options, os);
  }
}

} // namespace mlir::loopy
