// The compiler's C API.

#include "LoopyDialect-c/Loopy.h"
#include "LoopyDialect/Analysis/Statistics/Report.h"
#include "LoopyDialect/Conversion/LLVMCommon.h"
#include "LoopyDialect/Conversion/ToLoopyPasses.h"
#include "LoopyDialect/Tools/Driver.h"
#include "LoopyDialect/Tools/Executable.h"
#include "LoopyDialect/Tools/Registration.h"
#include "LoopyDialect/Transforms/ReportPasses.h"
#include "mlir/CAPI/Registration.h"
#include "mlir/CAPI/Utils.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace mlir::loopy;

DEFINE_C_API_PTR_METHODS(MlirLoopyExecutable, Executable)
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Loopy, loopy, LoopyDialect)

void mlirLoopyRegisterDialects(MlirDialectRegistry registry) {
  registerLoopyDialect(*unwrap(registry));
}

void mlirLoopyRegisterPasses() { registerLoopyPasses(); }

#define LOOPY_DEFINE_HANDLE_TYPE(Name)                                         \
  MlirType mlirLoopy##Name##TypeGet(MlirContext context) {                     \
    return wrap(Name##Type::get(unwrap(context)));                             \
  }                                                                            \
  bool mlirTypeIsALoopy##Name(MlirType type) {                                 \
    return isa<Name##Type>(unwrap(type));                                      \
  }

LOOPY_DEFINE_HANDLE_TYPE(Variable)
LOOPY_DEFINE_HANDLE_TYPE(Instruction)
LOOPY_DEFINE_HANDLE_TYPE(Rule)
LOOPY_DEFINE_HANDLE_TYPE(Subarray)

MlirAttribute mlirLoopyTagAttrGet(MlirContext context, MlirStringRef text) {
  return wrap(TagAttr::fromString(unwrap(context), unwrap(text)));
}

bool mlirAttributeIsALoopyTag(MlirAttribute attribute) {
  return isa<TagAttr>(unwrap(attribute));
}

MlirAttribute mlirLoopySetAttrGet(MlirContext context, MlirStringRef text) {
  return wrap(SetAttr::fromString(unwrap(context), unwrap(text)));
}

bool mlirAttributeIsALoopySet(MlirAttribute attribute) {
  return isa<SetAttr>(unwrap(attribute));
}

MlirStringRef mlirLoopySetAttrGetText(MlirAttribute set) {
  return wrap(cast<SetAttr>(unwrap(set)).getText());
}

MlirModule mlirLoopyModuleCreateParse(MlirContext context, MlirStringRef name,
                                      MlirStringRef text) {
  unwrap(context)->loadDialect<LoopyDialect>();
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(unwrap(text), unwrap(name)),
      SMLoc());
  return wrap(loadModule(sources, unwrap(context)).release());
}

MlirLogicalResult
mlirLoopyKernelPrintStatistics(MlirOperation kernel, intptr_t numParameters,
                               const MlirLoopyParameter *parameters,
                               MlirStringCallback callback, void *userData) {
  auto op = dyn_cast<KernelOp>(unwrap(kernel));
  if (!op)
    return wrap(LogicalResult(unwrap(kernel)->emitOpError("is no kernel")));
  if (failed(verify(op)))
    return mlirLogicalResultFailure();
  ReportOptions report;
  for (auto [name, value] : ArrayRef(parameters, numParameters))
    report.parameters[unwrap(name)] = BigInt(value);
  FailureOr<KernelStatistics> statistics =
      gatherStatistics(op, {}, report.parameters);
  if (failed(statistics))
    return mlirLogicalResultFailure();
  mlir::detail::CallbackOstream stream(callback, userData);
  printStatisticsAsJSON(*statistics, report, stream);
  return mlirLogicalResultSuccess();
}

static TargetOptions unwrap(const MlirLoopyTargetOptions *options) {
  if (!options)
    return {};
  return {unwrap(options->chip).str(), options->fastMath,
          options->flushDenormals, unwrap(options->target).str()};
}

MlirLogicalResult mlirLoopyModuleEmit(MlirModule module, MlirStringRef format,
                                      const MlirLoopyTargetOptions *options,
                                      MlirStringCallback callback,
                                      void *userData) {
  if (failed(verify(unwrap(module))))
    return mlirLogicalResultFailure();
  for (const OutputFormat &row : getOutputFormats()) {
    if (row.name != unwrap(format))
      continue;
    OwningOpRef<ModuleOp> copy = unwrap(module).clone();
    mlir::detail::CallbackOstream stream(callback, userData);
    return wrap(success(succeeded(exportFunctions(*copy)) &&
                        succeeded(row.emit(*copy, unwrap(options), stream))));
  }
  emitError(getFirstLocation(unwrap(module)))
      << "there is no output format '" << unwrap(format) << "'";
  return mlirLogicalResultFailure();
}

MlirLoopyExecutable
mlirLoopyExecutableCreate(MlirModule module,
                          const MlirLoopyTargetOptions *options) {
  FailureOr<Executable> executable =
      Executable::compile(unwrap(module), unwrap(options));
  return wrap(failed(executable) ? nullptr
                                 : new Executable(std::move(*executable)));
}

void mlirLoopyExecutableDestroy(MlirLoopyExecutable executable) {
  delete unwrap(executable);
}

loopy_status
mlirLoopyExecutableCall(MlirLoopyExecutable executable, MlirStringRef kernel,
                        intptr_t numArguments, const loopy_argument *arguments,
                        const loopy_options *options,
                        MlirStringCallback onError, void *userData) {
  runtime::Status status =
      unwrap(executable)
          ->call(unwrap(kernel), ArrayRef(arguments, numArguments), options);
  if (status.failed() && onError)
    onError(wrap(StringRef(status.message)), userData);
  return status.code;
}
