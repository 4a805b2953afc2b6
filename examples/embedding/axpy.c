// Reads a kernel file, transforms it and runs it, through the C API.

#include "LoopyDialect-c/Loopy.h"
#include "mlir-c/Pass.h"

#include <stdio.h>

#define TEXT mlirStringRefCreateFromCString

static const char source[] = "kernel axpy\n"
                             "  domain {[i]: 0 <= i < n}\n"
                             "  arg n: int32\n"
                             "  arg a: float32\n"
                             "  arg x, y: float32[n]\n"
                             "begin\n"
                             "  y[i] = a * x[i] + y[i]\n"
                             "end\n";

static void print(MlirStringRef text, void *file) {
  fwrite(text.data, 1, text.length, file);
}

static bool transform(MlirModule module, const char *pipeline) {
  MlirPassManager passes = mlirPassManagerCreate(mlirModuleGetContext(module));
  bool isDone = mlirLogicalResultIsSuccess(mlirOpPassManagerAddPipeline(
                    mlirPassManagerGetAsOpPassManager(passes), TEXT(pipeline),
                    print, stderr)) &&
                mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(
                    passes, mlirModuleGetOperation(module)));
  mlirPassManagerDestroy(passes);
  return isDone;
}

int main(void) {
  mlirLoopyRegisterPasses();
  MlirContext context = mlirContextCreate();
  MlirModule module =
      mlirLoopyModuleCreateParse(context, TEXT("axpy.knl"), TEXT(source));
  if (mlirModuleIsNull(module) ||
      !transform(module, "split-iname{iname=i inner-length=2 outer-tag=g.0}"))
    return 1;
  MlirLoopyExecutable executable = mlirLoopyExecutableCreate(module, NULL);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  if (mlirLoopyExecutableIsNull(executable))
    return 1;

  int32_t n = 3;
  float a = 10, x[] = {1, 2, 3}, y[] = {4, 5, 6};
  loopy_argument arguments[] = {
      {&n, sizeof n}, {&a, sizeof a}, {x, sizeof x}, {y, sizeof y}};
  loopy_status status = mlirLoopyExecutableCall(executable, TEXT("axpy"), 4,
                                                arguments, NULL, print, stderr);
  mlirLoopyExecutableDestroy(executable);
  printf("y: %g %g %g\n", y[0], y[1], y[2]);
  return status != LOOPY_OK;
}
