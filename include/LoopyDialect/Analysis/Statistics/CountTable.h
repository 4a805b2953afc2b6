// Tables of symbolic counts, which can be filtered, grouped and totalled.

#ifndef LOOPYDIALECT_ANALYSIS_STATISTICS_COUNTTABLE_H
#define LOOPYDIALECT_ANALYSIS_STATISTICS_COUNTTABLE_H

#include "LoopyDialect/Polyhedral/Formula.h"
#include "mlir/IR/Location.h"
#include "llvm/ADT/STLExtras.h"

#include <variant>

namespace mlir::loopy {

/// What a formula says about the true count, from the most to the least.
enum class Precision {
  Exact,
  UpperBound,
  /// No bound is known. The formula has the temporaries that bound loops as
  /// parameters, as if each had one value throughout.
  DataDependent,
  /// The formula means nothing.
  Unknown
};

struct Count {
  Formula value;
  Precision precision = Precision::Exact;

  Count &operator+=(const Count &other) {
    value += other.value;
    precision = std::max(precision, other.precision);
    return *this;
  }
  Count operator*(const Count &other) const {
    return {value * other.value, std::max(precision, other.precision)};
  }
  Count evaluate(const Bindings &parameters) const {
    return {value.evaluate(parameters), precision};
  }
  /// The value, unless it is unknown or depends on a parameter.
  std::optional<BigInt> getNumber() const {
    return precision == Precision::Unknown ? std::nullopt : value.getInteger();
  }
  std::string str() const {
    return precision == Precision::Unknown ? "unknown" : value.str();
  }
};

/// What tells the rows of a table apart.
enum class Field {
  Name,
  Kind,
  Variable,
  Tags,
  Space,
  Direction,
  Dtype,
  Granularity,
  LocalStrides,
  GroupStrides
};

/// The names of the fields in reports and options, in the order of `Field`.
ArrayRef<StringRef> getFieldNames();
StringRef getFieldName(Field field);

/// For each hardware axis that an access moves with, the distance in elements
/// between neighbours. There is none where that distance varies.
using Strides = std::map<unsigned, std::optional<Formula>>;

/// Tags are a sorted list, strides are `Strides`, and all else is a word.
using FieldValue = std::variant<std::string, std::vector<std::string>, Strides>;

/// The parts of a value as text: `float32`; each tag; `0=1` and `1=n`.
std::vector<std::string> getWords(const FieldValue &value);

struct CountRow {
  std::map<Field, FieldValue> fields;
  /// Events at the row's granularity, or elements of a footprint.
  Count count;
  /// `count` times the size of an element, for accesses and footprints.
  Count bytes;
  /// For operations: how often any work-item does one.
  Count executions;
  /// For accesses: where they are written.
  std::vector<Location> sources;
  /// For local accesses: how many times longer the banks take to serve one
  /// sub-group than they would without conflicts.
  unsigned bankConflictWays = 1;

  /// The value of a field that is a word; empty if the row lacks it.
  StringRef getWord(Field field) const;
  /// Whether neighbours along `l.0` touch global elements that are not known to
  /// be adjacent or the same.
  bool isUncoalesced() const;
  /// Adds the counts of `other`.
  void merge(const CountRow &other);
  /// Puts `parameters` into the counts and the strides.
  CountRow evaluate(const Bindings &parameters) const;
};

class CountTable {
public:
  /// Adds `row`, merged with any that has its fields and precision.
  void add(const CountRow &row);

  /// The rows, sorted by their fields.
  auto getRows() const { return llvm::make_second_range(rows); }
  bool empty() const { return rows.empty(); }
  bool hasField(Field field) const;

  CountTable filter(function_ref<bool(const CountRow &)> keep) const;
  /// The rows in which some word of `field` fits one of the glob `patterns`.
  CountTable filter(Field field, ArrayRef<std::string> patterns) const;
  /// Merges the rows that differ only in other fields than `kept`.
  CountTable groupBy(ArrayRef<Field> kept) const;
  /// The sum of all rows, without fields.
  CountRow getTotal() const;
  /// Changes each row, and merges those that then agree.
  CountTable transform(function_ref<void(CountRow &)> change) const;
  /// Evaluates each row.
  CountTable evaluate(const Bindings &parameters) const;

private:
  std::map<std::pair<std::map<Field, FieldValue>, Precision>, CountRow> rows;
};

} // namespace mlir::loopy

#endif
