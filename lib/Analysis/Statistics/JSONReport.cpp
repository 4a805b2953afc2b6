// Writes statistics as JSON.

#include "LoopyDialect/Analysis/Statistics/Report.h"
#include "llvm/Support/JSON.h"

namespace mlir::loopy {

using llvm::json::OStream;

/// Writes nothing if there is no number.
static void writeNumber(OStream &json, StringRef key,
                        const std::optional<BigInt> &number) {
  if (!number)
    return;
  json.attributeBegin(key);
  json.rawValue(toString(*number));
  json.attributeEnd();
}

static void writeStrides(OStream &json, const Strides &strides) {
  for (const auto &[axis, stride] : strides) {
    std::string key = std::to_string(axis);
    if (!stride)
      json.attribute(key, nullptr);
    else if (stride->getInteger())
      writeNumber(json, key, stride->getInteger());
    else
      json.attribute(key, stride->str());
  }
}

static void writeField(OStream &json, Field field, const FieldValue &value) {
  StringRef key = getFieldName(field);
  if (const auto *word = std::get_if<std::string>(&value))
    json.attribute(key, *word);
  else if (const auto *strides = std::get_if<Strides>(&value))
    json.attributeObject(key, [&] { writeStrides(json, *strides); });
  else
    json.attribute(key, llvm::json::Array(getWords(value)));
}

static void writeCount(OStream &json, const Count &count,
                       const Bindings &parameters) {
  json.attribute("formula", count.str());
  writeNumber(json, "count", count.evaluate(parameters).getNumber());
  if (count.precision != Precision::Exact)
    json.attribute("exact", false);
  if (count.precision > Precision::UpperBound)
    json.attribute("upper_bound", false);
}

static void writeRow(OStream &json, TableKind kind, const CountRow &row,
                     const Bindings &parameters) {
  CountRow evaluated = row.evaluate(parameters);
  for (const auto &[field, value] : evaluated.fields)
    writeField(json, field, value);
  writeCount(json, row.count, parameters);
  if (hasBytes(kind)) {
    json.attribute("bytes_formula", row.bytes.str());
    writeNumber(json, "bytes", evaluated.bytes.getNumber());
  }
  if (kind != TableKind::Accesses || row.fields.empty())
    return;
  json.attribute("source", llvm::json::fixUTF8(describeLines(row.sources)));
  if (evaluated.isUncoalesced())
    json.attribute("uncoalesced", true);
  if (row.bankConflictWays > 1)
    json.attribute("bank_conflict_ways", row.bankConflictWays);
}

static void writeLaunch(OStream &json, const LaunchStatistics &launch,
                        const ReportOptions &options) {
  for (auto figure : {std::pair("runs", &launch.runs),
                      {"local_bytes", &launch.localBytes},
                      {"atomics", &launch.atomics},
                      {"flops", &launch.flops},
                      {"bytes", &launch.bytes}})
    json.attributeObject(figure.first, [&] {
      writeCount(json, *figure.second, options.parameters);
    });
  for (auto shape : {std::pair("groups", &launch.groups),
                     {"work_items", &launch.groupShape}})
    json.attributeArray(shape.first, [&] {
      for (const Count &extent : *shape.second)
        json.object([&] { writeCount(json, extent, options.parameters); });
    });
  if (std::optional<double> seconds = options.predictSeconds(launch))
    json.attribute("seconds", *seconds);
}

static void writeKernel(OStream &json, const KernelStatistics &kernel,
                        const ReportOptions &options) {
  auto getName = [](TableKind kind) {
    return getTableNames()[static_cast<size_t>(kind)];
  };
  std::map<TableKind, CountTable> tables = options.arrange(kernel);
  for (const auto &table : tables)
    json.attributeArray(getName(table.first), [&] {
      for (const CountRow &row : table.second.getRows())
        json.object(
            [&] { writeRow(json, table.first, row, options.parameters); });
    });

  if (options.listsLaunches)
    json.attributeArray("launches", [&] {
      for (auto launch : options.selectLaunches(kernel))
        json.object([&] { writeLaunch(json, *launch.second, options); });
    });
  json.attributeObject("totals", [&] {
    for (const auto &table : tables)
      json.attributeObject(getName(table.first), [&] {
        writeRow(json, table.first, table.second.getTotal(),
                 options.parameters);
      });
    auto writeFigure = [&](StringRef key, const Count &count) {
      json.attributeObject(
          key, [&] { writeCount(json, count, options.parameters); });
    };
    StatisticsSummary summary(kernel);
    writeFigure("flops", summary.flops);
    writeFigure("global_bytes_accessed", summary.bytesAccessed);
    writeFigure("global_bytes_touched", summary.bytesTouched);
  });
}

void printStatisticsAsJSON(ArrayRef<KernelStatistics> kernels,
                           const ReportOptions &options, raw_ostream &os) {
  OStream json(os, /*IndentSize=*/2);
  json.object([&] {
    json.attributeObject("kernels", [&] {
      for (const KernelStatistics &kernel : kernels)
        json.attributeObject(llvm::json::fixUTF8(kernel.name),
                             [&] { writeKernel(json, kernel, options); });
    });
  });
  os << '\n';
}

} // namespace mlir::loopy
