// Compiles emitted C with the system's compiler, for a library to call.

#include "HostObject.h"

#include "../Source/CEmitter.h"
#include "../Source/Faults.h"
#include "../Source/LowerForSource.h"
#include "../Source/Prepare.h"

#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Conversion/Workspace.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Process.h"

namespace mlir::loopy::source {

/// Beyond this much source, an optimizing C compiler takes minutes.
constexpr size_t mostOptimizedBytes = size_t(1) << 19;

/// The runtime's functions, in lib/Runtime/Call.h.
constexpr StringLiteral declarations = R"(
int32_t loopyGetThreads(void *call);
int64_t loopyGetArrayBytes(void *call, int64_t position);
void loopyReportResult(void *call, int32_t result);
int omp_get_max_threads(void);
void omp_set_num_threads(int threads);
)";

/// Returns the type in which a parameter of `type` arrives. A 16-bit float is
/// in the low bits of a `float`, and a narrow integer in those of an `int32_t`.
static StringRef getParameterType(Type type) {
  if (isa<MemRefType>(type))
    return "void *";
  if (isa<FloatType>(type))
    return type.isF64() ? "double " : "float ";
  return getWidth(type) == 64 ? "int64_t " : "int32_t ";
}

/// Returns the function `entry`, which the library's host code calls.
static std::string printEntry(func::FuncOp function, StringRef entry,
                              StringRef callee, const Language &language) {
  SmallVector<std::string> parameters = {"void *call"}, arguments, lengths;
  bool takesLengths = language.isOffloaded() || checksLengths(function);
  for (auto [position, type] : llvm::enumerate(function.getArgumentTypes())) {
    std::string name = "a" + std::to_string(position);
    parameters.push_back(getParameterType(type).str() + name);
    arguments.push_back(isHalf(type) ? "(union { float all; uint16_t low; }){" +
                                           name + "}.low"
                                     : name);
    if (!takesLengths || !needsLengthParameter(function, position))
      continue;
    auto original =
        function.getArgAttrOfType<IntegerAttr>(position, positionAttrName);
    lengths.push_back(llvm::formatv(
        "loopyGetArrayBytes(call, {0}) / {1}",
        original ? original.getInt() : static_cast<int64_t>(position),
        llvm::divideCeil(getWidth(cast<MemRefType>(type).getElementType()),
                         8)));
  }
  llvm::append_range(arguments, lengths);
  std::string body = llvm::formatv("loopyReportResult(call, {0}({1}));\n",
                                   callee, llvm::join(arguments, ", "));
  if (language.is(SourceLanguage::OpenMP))
    body = "const int old = omp_get_max_threads();\n"
           "if (loopyGetThreads(call)) "
           "omp_set_num_threads(loopyGetThreads(call));\n" +
           body + "omp_set_num_threads(old);\n";
  return ("void " + entry + "(" + llvm::join(parameters, ", ") + ") {\n" +
          body + "}\n")
      .str();
}

static bool offloadsToNvidia(const Language &language, StringRef chip) {
  return language.isOffloaded() && chip.consume_front("sm_") &&
         llvm::all_of(chip, llvm::isDigit);
}

static std::vector<std::string> getDirectiveFlags(const Language &language,
                                                  StringRef chip) {
  if (language.is(SourceLanguage::C))
    return {};
  std::vector<std::string> flags = {
      language.is(SourceLanguage::OpenACC) ? "-fopenacc" : "-fopenmp"};
  // The assembler would check the PTX with a `ptxas` that may no longer know
  // the old chips for which gcc's own libraries are built.
  if (offloadsToNvidia(language, chip))
    llvm::append_values(flags, "-foffload=nvptx-none",
                        "-foffload-options=-lm -latomic -Wa,--no-verify "
                        "-march-map=" +
                            chip.str());
  else if (language.isOffloaded())
    flags.emplace_back("-foffload=disable");
  return flags;
}

static FailureOr<std::string> compile(StringRef text,
                                      ArrayRef<std::string> flags,
                                      const TargetOptions &options,
                                      Location loc) {
  std::string name = llvm::sys::Process::GetEnv("LOOPY_CC").value_or("");
  std::string compiler = findProgram(name.empty() ? "cc" : name);
  if (compiler.empty()) {
    InFlightDiagnostic error =
        emitError(loc, "this target needs a C compiler, and none was found");
    error.attachNote() << "install gcc, or name one in LOOPY_CC";
    return LogicalResult(error);
  }
  Workspace workspace(loc);
  std::vector<std::string> command = {
      compiler,          "-c",
      "-fPIC",           "-fvisibility=hidden",
      "-fno-math-errno", text.size() > mostOptimizedBytes ? "-O0" : "-O2"};
  if (options.chip != "generic")
    command.push_back("-march=" +
                      (options.chip.empty() ? "native" : options.chip));
  if (options.fastMath)
    command.emplace_back("-funsafe-math-optimizations");
  llvm::append_range(command, flags);
  std::string extra = llvm::sys::Process::GetEnv("LOOPY_CFLAGS").value_or("");
  for (StringRef flag : llvm::split(extra, ' '))
    if (!flag.empty())
      command.push_back(flag.str());
  llvm::append_values(command, workspace.write("kernels.c", text), "-o",
                      workspace.getPath("kernels.o"));
  workspace.run(command);
  return workspace.read("kernels.o");
}

FailureOr<DeviceCode> compileHostObject(ModuleOp module,
                                        const SourceOptions &source,
                                        const TargetOptions &options) {
  Language language(source);
  DeviceCode code;
  std::string entries = declarations.str();
  OwningOpRef<ModuleOp> copy = module.clone();
  // The user's names might clash with the runtime's or the C library's.
  for (auto function : copy->getOps<func::FuncOp>()) {
    if (function.isDeclaration())
      continue;
    if (failed(checkFunction(function)))
      return failure();
    std::string number = std::to_string(code.hostSymbols.size());
    std::string entry = "loopyEntry" + number, name = "loopyKernel" + number;
    entries += printEntry(function, entry, name, language);
    if (checksLengths(function))
      addLengthParameters(function);
    code.hostSymbols[function.getName()] = entry;
    function.setName(name);
  }
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (failed(emitSource(*copy, source, stream)))
    return failure();

  code.linkFlags = getDirectiveFlags(language, options.chip);
  bool offloads = offloadsToNvidia(language, options.chip);
  TargetOptions host = options;
  if (offloads)
    host.chip = "generic";
  FailureOr<std::string> object =
      compile(text + entries, code.linkFlags, host, getFirstLocation(module));
  if (failed(object))
    return failure();
  code.hostObject = std::move(*object);
  // OpenMP's threads would outlive their code if the library were unloaded.
  if (!code.linkFlags.empty())
    code.linkFlags.emplace_back("-Wl,-z,nodelete");
  // gcc compiles for the device in a plug-in of GNU ld, and nothing refers to
  // the entries of its tables.
  if (offloads)
    llvm::append_values(code.linkFlags, "-fuse-ld=bfd", "-Wl,--no-gc-sections");
  return code;
}

} // namespace mlir::loopy::source
