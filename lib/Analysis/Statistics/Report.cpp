// What the forms of a report have in common.

#include "LoopyDialect/Analysis/Statistics/Report.h"
#include "llvm/ADT/StringExtras.h"

#include <set>

namespace mlir::loopy {

ArrayRef<StringRef> getTableNames() {
  static constexpr StringRef names[] = {"ops", "memory", "sync", "footprint"};
  return names;
}

StatisticsSummary::StatisticsSummary(const KernelStatistics &statistics) {
  for (const auto &[kind, table] : statistics.tables) {
    if (kind == TableKind::Operations)
      flops = getFlops(table);
    else if (hasBytes(kind))
      (kind == TableKind::Accesses ? bytesAccessed : bytesTouched) =
          table.filter(Field::Space, {"global"}).getTotal().bytes;
  }
}

std::map<TableKind, CountTable>
ReportOptions::arrange(const KernelStatistics &statistics) const {
  std::map<TableKind, CountTable> arranged;
  for (const auto &entry : statistics.tables) {
    if (!llvm::is_contained(tables, entry.first))
      continue;
    const CountTable &table = entry.second;
    bool isGrouped = llvm::any_of(
        groupBy, [&](Field field) { return table.hasField(field); });
    arranged[entry.first] = isGrouped ? table.groupBy(groupBy) : table;
  }
  return arranged;
}

SmallVector<std::pair<size_t, const LaunchStatistics *>>
ReportOptions::selectLaunches(const KernelStatistics &statistics) const {
  SmallVector<std::pair<size_t, const LaunchStatistics *>> selected;
  for (auto [number, launch] : llvm::enumerate(statistics.launches))
    if (listsLaunches &&
        launch.runs.evaluate(parameters).getNumber() != BigInt(0))
      selected.emplace_back(number, &launch);
  return selected;
}

std::optional<double>
ReportOptions::predictSeconds(const LaunchStatistics &launch) const {
  bool isKnown = machine.has_value();
  auto valueOf = [&](const Count &count) {
    std::optional<BigInt> number = count.evaluate(parameters).getNumber();
    isKnown &= number.has_value();
    return number ? std::stod(toString(*number)) : 0;
  };
  double runs = valueOf(launch.runs), bytes = valueOf(launch.bytes),
         flops = valueOf(launch.flops), wide = valueOf(launch.doubleFlops),
         groups = 1;
  for (const Count &extent : launch.groups)
    groups *= valueOf(extent);
  if (!isKnown)
    return std::nullopt;
  double busy =
      std::clamp(groups, 1.0, double(machine->units)) / double(machine->units);
  double arithmetic =
      (flops - wide) / machine->singleFlops + wide / machine->doubleFlops;
  return runs * machine->launch +
         std::max(bytes / machine->bytes, arithmetic) / busy;
}

std::string describeLines(ArrayRef<Location> sources) {
  std::map<StringRef, std::set<unsigned>> files;
  for (Location source : sources)
    if (auto place = source->findInstanceOf<FileLineColRange>())
      files[place.getFilename()].insert(place.getStartLine());
  SmallVector<std::string> parts;
  for (const auto &[file, lines] : files) {
    std::string text = file.str();
    for (unsigned line : lines) {
      if (!lines.count(line - 1))
        text += (line == *lines.begin() ? ":" : ",") + std::to_string(line);
      else if (!lines.count(line + 1))
        text += "-" + std::to_string(line);
    }
    parts.push_back(text);
  }
  return parts.empty() ? "unknown line" : llvm::join(parts, " ");
}

} // namespace mlir::loopy
