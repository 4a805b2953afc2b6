// Tables of symbolic counts, which can be filtered, grouped and totalled.

#include "LoopyDialect/Analysis/Statistics/CountTable.h"
#include "LoopyDialect/Analysis/Match.h"

namespace mlir::loopy {

ArrayRef<StringRef> getFieldNames() {
  static constexpr StringRef names[] = {
      "name",      "kind",  "variable",    "tags",        "space",
      "direction", "dtype", "granularity", "lid_strides", "gid_strides"};
  return names;
}

StringRef getFieldName(Field field) {
  return getFieldNames()[static_cast<size_t>(field)];
}

std::vector<std::string> getWords(const FieldValue &value) {
  if (const auto *word = std::get_if<std::string>(&value))
    return {*word};
  if (const auto *list = std::get_if<std::vector<std::string>>(&value))
    return *list;
  std::vector<std::string> words;
  for (const auto &[axis, stride] : std::get<Strides>(value))
    words.push_back(std::to_string(axis) + "=" +
                    (stride ? stride->str() : "?"));
  return words;
}

StringRef CountRow::getWord(Field field) const {
  auto entry = fields.find(field);
  const auto *word = entry == fields.end()
                         ? nullptr
                         : std::get_if<std::string>(&entry->second);
  return word ? StringRef(*word) : "";
}

bool CountRow::isUncoalesced() const {
  auto entry = fields.find(Field::LocalStrides);
  if (entry == fields.end() || getWord(Field::Space) != "global")
    return false;
  const auto &strides = std::get<Strides>(entry->second);
  auto stride = strides.find(0);
  if (stride == strides.end())
    return false;
  return !stride->second || !stride->second->isConstant() ||
         abs(stride->second->getConstantTerm()) > 1;
}

void CountRow::merge(const CountRow &other) {
  count += other.count;
  bytes += other.bytes;
  executions += other.executions;
  llvm::append_range(sources, other.sources);
  bankConflictWays = std::max(bankConflictWays, other.bankConflictWays);
}

CountRow CountRow::evaluate(const Bindings &parameters) const {
  CountRow row = *this;
  for (Count *number : {&row.count, &row.bytes, &row.executions})
    *number = number->evaluate(parameters);
  for (FieldValue &value : llvm::make_second_range(row.fields))
    if (auto *strides = std::get_if<Strides>(&value))
      for (std::optional<Formula> &stride : llvm::make_second_range(*strides))
        if (stride)
          stride = stride->evaluate(parameters);
  return row;
}

void CountTable::add(const CountRow &row) {
  auto [entry, isNew] =
      rows.try_emplace(std::pair(row.fields, row.count.precision), row);
  if (!isNew)
    entry->second.merge(row);
}

bool CountTable::hasField(Field field) const {
  return llvm::any_of(
      getRows(), [&](const CountRow &row) { return row.fields.count(field); });
}

CountTable CountTable::filter(function_ref<bool(const CountRow &)> keep) const {
  CountTable kept;
  for (const CountRow &row : getRows())
    if (keep(row))
      kept.add(row);
  return kept;
}

CountTable CountTable::filter(Field field,
                              ArrayRef<std::string> patterns) const {
  return filter([&](const CountRow &row) {
    auto entry = row.fields.find(field);
    if (entry == row.fields.end())
      return false;
    return llvm::any_of(getWords(entry->second), [&](StringRef word) {
      return llvm::any_of(patterns, [&](StringRef pattern) {
        return matchesGlob(pattern, word);
      });
    });
  });
}

CountTable CountTable::transform(function_ref<void(CountRow &)> change) const {
  CountTable changed;
  for (CountRow row : getRows()) {
    change(row);
    changed.add(row);
  }
  return changed;
}

CountTable CountTable::groupBy(ArrayRef<Field> kept) const {
  return transform([&](CountRow &row) {
    for (auto entry = row.fields.begin(); entry != row.fields.end();)
      entry = llvm::is_contained(kept, entry->first) ? std::next(entry)
                                                     : row.fields.erase(entry);
  });
}

CountRow CountTable::getTotal() const {
  CountRow total;
  for (const CountRow &row : getRows())
    total.merge(row);
  return total;
}

CountTable CountTable::evaluate(const Bindings &parameters) const {
  return transform([&](CountRow &row) { row = row.evaluate(parameters); });
}

} // namespace mlir::loopy
