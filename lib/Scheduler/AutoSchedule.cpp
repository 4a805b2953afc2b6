// --auto-schedule: runs the stages, and falls back until lowering accepts them.

#include "LoopyDialect/Conversion/LoweringPasses.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Polyhedral/ThreadContext.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "Stages.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include <isl/mat.h>

namespace mlir::loopy {

/// Each step copies and proves the whole kernel, so a larger one gets the
/// fewest.
static constexpr int64_t maxOperations = 30000;

/// A schedule whose sets are harder than this gives way to a plainer one.
static constexpr unsigned long stepsPerQuestion = 200'000;

static bool hasGrid(KernelOp kernel) {
  return llvm::any_of(kernel.getOps<InameOp>(), [](InameOp iname) {
    return (iname.isGroup() || iname.hasTag(TagKind::Local)) &&
           llvm::any_of(iname->getUsers(),
                        llvm::IsaPred<InstructionOp, ReduceOp>);
  });
}

/// Whether the author has cut several loops into tiles already. Cutting those
/// again makes sets that are slow to plan.
static bool isTiled(KernelOp kernel) {
  KernelSets sets(kernel);
  DenseSet<Value> tiles;
  for (DomainOp domain : kernel.getOps<DomainOp>()) {
    SmallVector<Value> inames = domain.getInames();
    llvm::append_range(inames, domain.getOuter());
    for (const isl::BasicSet &part : isl::basicSets(
             isl::toDimensions(sets.domain(domain), sets.ids(inames)))) {
      isl_mat *rows = isl_basic_set_inequalities_matrix(
          part.get(), isl_dim_set, isl_dim_div, isl_dim_param, isl_dim_cst);
      for (int row = 0; row < isl_mat_rows(rows); ++row) {
        auto factors =
            llvm::map_to_vector(llvm::seq(int(inames.size())), [&](int column) {
              return std::abs(isl::toInteger(isl::own(isl_mat_get_element_val(
                                                 rows, row, column)))
                                  .value_or(INT64_MAX));
            });
        for (auto [iname, factor] : llvm::zip(inames, factors))
          if (factor > 1 && llvm::is_contained(factors, 1))
            tiles.insert(iname);
      }
      isl_mat_free(rows);
    }
  }
  return tiles.size() > 1;
}

Schedule autoSchedule(Transaction &edit, const Scheduling &how) {
  KernelOp kernel = edit.getKernel();
  Script script(edit, how);
  if (kernel.getFunction() || hasGrid(kernel))
    return {};
  isl::SmallerBudget budget(stepsPerQuestion);
  auto attempt = [&](Effort effort, bool rewrites) {
    ThreadDiagnosticHandler quiet(
        kernel.getContext(), [&](Diagnostic &refusal) {
          script.schedule.refusals.push_back(refusal.str());
        });
    return script.attempt([&] {
      if (!normalize(script))
        return false;
      if (rewrites) {
        findScans(script);
        inlineProducers(script);
        fuseNests(script);
        claimScatters(script);
      }
      return formLaunches(script, effort) && succeeded(checkKernel(kernel));
    });
  };
  // A kernel that is wrong as written gets its own error when it is lowered.
  if ((countOperations(kernel) <= maxOperations && !isTiled(kernel) &&
       attempt(Effort::Full, true)) ||
      attempt(Effort::Plain, true) || attempt(Effort::Plain, false))
    for (const auto &[loc, text] : script.remarks)
      emitRemark(loc) << text;
  return std::move(script.schedule);
}

/// Reads `NAME:NUMBER` pairs.
static llvm::StringMap<int64_t>
readNumbers(Arguments &arguments, StringRef flag, int64_t least, int64_t most) {
  llvm::StringMap<int64_t> numbers;
  for (const std::string &pair : arguments.texts(flag)) {
    auto [name, text] = StringRef(pair).split(':');
    int64_t &number = numbers[name.trim()];
    if (!llvm::to_integer(text.trim(), number) || number < least ||
        number > most)
      arguments.reject() << "the option '" << flag
                         << "' takes NAME:NUMBER, from " << least << " to "
                         << most << ", not '" << pair << "'";
  }
  return numbers;
}

/// The option `flag`, or else what the command has left on the module.
static std::string readSetting(Arguments &arguments, StringRef flag,
                               StringRef mark) {
  Operation *module = arguments.getKernel()->getParentOp();
  auto given = module ? module->getAttrOfType<StringAttr>(mark) : nullptr;
  return given && arguments.text(flag).empty() ? given.str()
                                               : arguments.text(flag);
}

static FailureOr<Schedule> readAndSchedule(Transaction &edit,
                                           Arguments &arguments) {
  std::string target = readSetting(arguments, "target", targetMark);
  std::string chip = readSetting(arguments, "chip", chipMark);
  std::optional<Machine> machine =
      Machine::find(target.empty() ? "cuda" : target, chip);
  if (!machine)
    return arguments.reject() << "there is no target '" << target << "'";
  Scheduling how = {*machine, readNumbers(arguments, "sizes", 0, INT64_MAX),
                    readNumbers(arguments, "choices", 0, 1 << 20)};
  Operation *module = edit.getKernel()->getParentOp();
  how.hasMatrixUnits = hasMatrixUnits(target, chip) &&
                       !(module && module->hasAttr(noMatrixUnitsMark));
  if (!arguments)
    return failure();
  return autoSchedule(edit, how);
}

LogicalResult autoScheduleWithGroups(Transaction &edit, int64_t groupSize) {
  Arguments arguments;
  if (groupSize)
    arguments.set("choices", "group:" + std::to_string(groupSize));
  arguments.bind(edit.getKernel());
  return readAndSchedule(edit, arguments);
}

/// Refuses a hint that fits no kernel, since it is probably misspelt.
static LogicalResult checkHints(ArrayRef<KernelOp> kernels,
                                Arguments &arguments) {
  for (const std::string &pair : arguments.texts("sizes")) {
    StringRef name = StringRef(pair).split(':').first.trim();
    if (!kernels.empty() && llvm::none_of(kernels, [&](KernelOp op) {
          return KernelNames(op).findVariable(name);
        }))
      return success(bool(KernelNames(kernels[0]).requireVariable(name)));
  }
  return success();
}

/// Replaces only a file that it has written itself, so no input can be lost.
static LogicalResult writeFlags(Location loc, StringRef path, StringRef flags) {
  constexpr StringLiteral title = "# Chosen by --auto-schedule.";
  if (llvm::sys::fs::is_regular_file(path))
    if (auto old = llvm::MemoryBuffer::getFile(path);
        old && (*old)->getBufferSize() &&
        !(*old)->getBuffer().starts_with(title))
      return emitError(loc) << "the schedule would replace '" << path
                            << "', which --auto-schedule did not write";
  std::error_code error;
  llvm::raw_fd_ostream file(path, error);
  if (!error) {
    (file << title << '\n' << flags).flush();
    error = file.error();
    file.clear_error();
  }
  if (error)
    return emitError(loc) << "cannot write '" << path
                          << "': " << error.message();
  return success();
}

static LogicalResult scheduleModule(ModuleOp module, Arguments &arguments) {
  auto kernels = chooseKernels(module, arguments.text("kernel"),
                               [](KernelOp op) { return !op.getFunction(); });
  if (failed(kernels) || failed(checkHints(*kernels, arguments)))
    return failure();
  std::string flags;
  llvm::raw_string_ostream os(flags);
  for (KernelOp kernel : *kernels) {
    arguments.bind(kernel);
    Transaction edit(kernel);
    FailureOr<Schedule> schedule = readAndSchedule(edit, arguments);
    if (failed(schedule) || failed(edit.commit()))
      return failure();
    schedule->print(os);
    if (arguments.truth("explain"))
      for (StringRef refusal : schedule->refusals)
        emitRemark(kernel.getLoc()) << refusal;
  }
  std::string path = arguments.text("emit");
  return path.empty() ? success()
                      : writeFlags(optionLocation(module), path, flags);
}

const Transformation AutoScheduleTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      return readAndSchedule(edit, arguments);
    },
    nullptr, scheduleModule};

} // namespace mlir::loopy
