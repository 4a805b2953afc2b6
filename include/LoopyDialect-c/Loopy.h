// The compiler's C API, in the style of MLIR's. Ops are built, and passes run,
// through MLIR's own C API. Failures are diagnostics of the context.

#ifndef LOOPYDIALECT_C_LOOPY_H
#define LOOPYDIALECT_C_LOOPY_H

#include "LoopyDialect/Runtime/loopy.h"
#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN: this is C, with C's conventions.

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Loopy, loopy);

/// Adds the dialect, those that it lowers to, and the `transform.loopy.*` ops.
MLIR_CAPI_EXPORTED void mlirLoopyRegisterDialects(MlirDialectRegistry registry);
/// Makes the passes known to `mlirParsePassPipeline`.
MLIR_CAPI_EXPORTED void mlirLoopyRegisterPasses(void);

/// The types of handles. The dialect must be loaded.
MLIR_CAPI_EXPORTED MlirType mlirLoopyVariableTypeGet(MlirContext context);
MLIR_CAPI_EXPORTED bool mlirTypeIsALoopyVariable(MlirType type);
MLIR_CAPI_EXPORTED MlirType mlirLoopyInstructionTypeGet(MlirContext context);
MLIR_CAPI_EXPORTED bool mlirTypeIsALoopyInstruction(MlirType type);
MLIR_CAPI_EXPORTED MlirType mlirLoopyRuleTypeGet(MlirContext context);
MLIR_CAPI_EXPORTED bool mlirTypeIsALoopyRule(MlirType type);
MLIR_CAPI_EXPORTED MlirType mlirLoopySubarrayTypeGet(MlirContext context);
MLIR_CAPI_EXPORTED bool mlirTypeIsALoopySubarray(MlirType type);

/// The tag that `text` spells, such as `g.0`, or a null attribute.
MLIR_CAPI_EXPORTED MlirAttribute mlirLoopyTagAttrGet(MlirContext context,
                                                     MlirStringRef text);
MLIR_CAPI_EXPORTED bool mlirAttributeIsALoopyTag(MlirAttribute attribute);

/// The set that `text` spells in isl notation, or a null attribute.
MLIR_CAPI_EXPORTED MlirAttribute mlirLoopySetAttrGet(MlirContext context,
                                                     MlirStringRef text);
MLIR_CAPI_EXPORTED bool mlirAttributeIsALoopySet(MlirAttribute attribute);
MLIR_CAPI_EXPORTED MlirStringRef mlirLoopySetAttrGetText(MlirAttribute set);

/// Reads `text` as a kernel file or as MLIR, with `name` as the file's name in
/// locations. The caller owns the module, which is null on failure.
MLIR_CAPI_EXPORTED MlirModule mlirLoopyModuleCreateParse(MlirContext context,
                                                         MlirStringRef name,
                                                         MlirStringRef text);

typedef struct MlirLoopyParameter {
  MlirStringRef name;
  int64_t value;
} MlirLoopyParameter;

/// Gives `callback` the JSON of `--print-kernel-stats` for a `loopy.kernel`.
MLIR_CAPI_EXPORTED MlirLogicalResult
mlirLoopyKernelPrintStatistics(MlirOperation kernel, intptr_t numParameters,
                               const MlirLoopyParameter *parameters,
                               MlirStringCallback callback, void *userData);

/// The flags of `loopy-compile`. All zeros, or a null pointer, are the
/// defaults.
typedef struct MlirLoopyTargetOptions {
  MlirStringRef target;
  MlirStringRef chip;
  bool fastMath;
  bool flushDenormals;
} MlirLoopyTargetOptions;

/// Gives `callback` what `--emit=format` writes. The module does not change.
MLIR_CAPI_EXPORTED MlirLogicalResult
mlirLoopyModuleEmit(MlirModule module, MlirStringRef format,
                    const MlirLoopyTargetOptions *options,
                    MlirStringCallback callback, void *userData);

/// Compiled kernels, loaded into this process.
typedef struct MlirLoopyExecutable {
  void *ptr;
} MlirLoopyExecutable;

/// The result is null on failure. The module does not change.
MLIR_CAPI_EXPORTED MlirLoopyExecutable mlirLoopyExecutableCreate(
    MlirModule module, const MlirLoopyTargetOptions *options);
MLIR_CAPI_EXPORTED void
mlirLoopyExecutableDestroy(MlirLoopyExecutable executable);

static inline bool mlirLoopyExecutableIsNull(MlirLoopyExecutable executable) {
  return !executable.ptr;
}

/// Runs `kernel` as `loopy_call` does. `onError`, unless it is null, gets the
/// message of a failure.
MLIR_CAPI_EXPORTED loopy_status mlirLoopyExecutableCall(
    MlirLoopyExecutable executable, MlirStringRef kernel, intptr_t numArguments,
    const loopy_argument *arguments, const loopy_options *options,
    MlirStringCallback onError, void *userData);

// NOLINTEND

#ifdef __cplusplus
}
#endif

#endif
