// --print-kernel-stats: reads the options, and prints the report.

#include "LoopyDialect/Analysis/Match.h"
#include "LoopyDialect/Analysis/Statistics/Report.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/ReportPasses.h"
#include "StandardOutput.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_PRINTKERNELSTATS
#include "LoopyDialect/Transforms/ReportPasses.h.inc"

/// The position of `name` among `choices`. A miss is an error that lists them.
static FailureOr<size_t> choose(Location loc, StringRef what, StringRef name,
                                ArrayRef<StringRef> choices) {
  const auto *found = llvm::find(choices, name);
  if (found != choices.end())
    return found - choices.begin();
  InFlightDiagnostic error = emitError(loc);
  error << "statistics have no " << what << " '" << name << "'";
  error.attachNote() << "the choices are " << llvm::join(choices, ", ");
  return failure();
}

template <typename Enum>
static LogicalResult
chooseAll(Location loc, StringRef what, ArrayRef<std::string> names,
          ArrayRef<StringRef> choices, SmallVectorImpl<Enum> &chosen) {
  for (const std::string &name : names) {
    FailureOr<size_t> position = choose(loc, what, name, choices);
    if (failed(position))
      return failure();
    chosen.push_back(static_cast<Enum>(*position));
  }
  return success();
}

/// Warns of a value that no formula can use.
static void checkParameterName(ModuleOp module, StringRef name) {
  SmallVector<StringRef> scalars;
  for (KernelOp kernel : module.getOps<KernelOp>())
    for (VariableOp variable : kernel.getOps<VariableOp>())
      if (variable.getRank() == 0 && variable.getDtype().isIntOrIndex())
        scalars.push_back(variable.getName());
  if (llvm::is_contained(scalars, name))
    return;
  InFlightDiagnostic warning = emitWarning(optionLocation(module));
  warning << "there is no integer parameter '" << name << "'";
  suggestNearest(warning, name, scalars);
}

namespace {
class PrintKernelStatsPass
    : public NestablePass<impl::PrintKernelStatsBase<PrintKernelStatsPass>> {
public:
  using NestablePass::NestablePass;

private:
  using Filters = std::map<Field, SmallVector<std::string>>;

  FailureOr<StatisticsOptions> getCountingOptions(ModuleOp module);
  FailureOr<ReportOptions> getReportOptions(ModuleOp module);
  FailureOr<Filters> getFilters(Location loc);
  LogicalResult transformModule(ModuleOp module) override;
};
} // namespace

FailureOr<StatisticsOptions>
PrintKernelStatsPass::getCountingOptions(ModuleOp module) {
  Location loc = optionLocation(module);
  if (subgroupSize < 1)
    return emitError(loc) << "subgroup-size must be positive, not "
                          << subgroupSize.getValue();
  StatisticsOptions options = {static_cast<unsigned>(subgroupSize),
                               countRedundantWork, countWithinSubscripts};
  if (StringRef(within).trim().empty())
    return options;
  FailureOr<Match> match = Match::parse(within, loc);
  if (failed(match))
    return failure();
  if (llvm::none_of(module.getOps<KernelOp>(),
                    [&](KernelOp op) { return hasMatch(op, within); }))
    return emitError(loc) << "no instruction matches '" << within.getValue()
                          << "'";
  options.within = [match = *match](InstructionOp op) {
    return match.matches(op);
  };
  return options;
}

FailureOr<ReportOptions>
PrintKernelStatsPass::getReportOptions(ModuleOp module) {
  Location loc = optionLocation(module);
  ReportOptions options;
  for (StringRef pair : params) {
    auto [name, digits] = pair.split(':');
    int64_t value = 0;
    if (digits.trim().getAsInteger(10, value))
      return emitError(loc)
             << "expected NAME:INTEGER in params, not '" << pair << "'";
    if (!options.parameters.try_emplace(name.trim(), value).second)
      return emitError(loc) << "params gives '" << name.trim() << "' twice";
    checkParameterName(module, name.trim());
  }
  SmallVector<StringRef> tableNames(getTableNames());
  tableNames.push_back("launches");
  SmallVector<size_t> listed;
  if (failed(choose(loc, "format", format, {"table", "json"})) ||
      failed(chooseAll(loc, "field", *groupBy, getFieldNames(),
                       options.groupBy)) ||
      failed(chooseAll(loc, "table", *tables, tableNames, listed)))
    return failure();
  if (!listed.empty()) {
    options.tables.clear();
    options.listsLaunches = llvm::is_contained(listed, getTableNames().size());
  }
  for (size_t position : listed)
    if (position < getTableNames().size())
      options.tables.push_back(static_cast<TableKind>(position));
  if (chip.empty())
    return options;
  auto chips =
      llvm::map_to_vector(Machine::getKnown(), [](const Machine &machine) {
        return StringRef(machine.name);
      });
  FailureOr<size_t> position = choose(loc, "chip", chip, chips);
  if (failed(position))
    return failure();
  options.machine = Machine::getKnown()[*position];
  return options;
}

FailureOr<PrintKernelStatsPass::Filters>
PrintKernelStatsPass::getFilters(Location loc) {
  Filters filters;
  for (StringRef pair : filter) {
    auto [name, pattern] = pair.split(':');
    if (pattern.empty())
      return emitError(loc)
             << "expected FIELD:PATTERN in filter, not '" << pair << "'";
    FailureOr<size_t> field = choose(loc, "field", name, getFieldNames());
    if (failed(field))
      return failure();
    filters[static_cast<Field>(*field)].push_back(pattern.str());
  }
  return filters;
}

LogicalResult PrintKernelStatsPass::transformModule(ModuleOp module) {
  markAllAnalysesPreserved();
  if (module.getOps<KernelOp>().empty())
    return emitError(module.getLoc()) << "there is no kernel to count";
  FailureOr<StatisticsOptions> counting = getCountingOptions(module);
  FailureOr<ReportOptions> reporting = getReportOptions(module);
  FailureOr<Filters> filters = getFilters(optionLocation(module));
  if (failed(counting) || failed(reporting) || failed(filters) ||
      (!kernel.empty() && !requireKernel(module, kernel)))
    return failure();

  SmallVector<KernelStatistics> kernels;
  for (KernelOp op : module.getOps<KernelOp>()) {
    if (kernel.empty() ? op.getFunction() : op.getSymName() != kernel)
      continue;
    FailureOr<KernelStatistics> statistics =
        gatherStatistics(op, *counting, reporting->parameters);
    if (failed(statistics))
      return failure();
    for (CountTable &table : llvm::make_second_range(statistics->tables))
      for (const auto &[field, patterns] : *filters)
        if (table.hasField(field))
          table = table.filter(field, patterns);
    kernels.push_back(std::move(*statistics));
  }
  auto *print =
      format == "json" ? printStatisticsAsJSON : printStatisticsAsText;
  printWhole([&](raw_ostream &os) { print(kernels, *reporting, os); });
  return success();
}

} // namespace mlir::loopy
