// Uses each function of the compiler's C API, rightly and wrongly.

#include "LoopyDialect-c/Loopy.h"
#include "mlir-c/Diagnostics.h"

#include <stdio.h>

#define TEXT mlirStringRefCreateFromCString

static const char source[] =
    "loopy.kernel @twice {\n"
    "  %n = loopy.variable scalar : i32\n"
    "  %x = loopy.variable inout : f32[%n]\n"
    "  %i = loopy.iname\n"
    "  loopy.domain (%i) [%n] \"[n] -> { [i] : 0 <= i < n }\"\n"
    "  %s = loopy.instruction within(%i) {\n"
    "    %old = loopy.load %x[%i] : f32\n"
    "    %new = arith.addf %old, %old : f32\n"
    "    loopy.store %new, %x[%i] : f32\n"
    "  }\n"
    "}\n";

static void print(MlirStringRef text, void *unused) {
  fwrite(text.data, 1, text.length, stdout);
}

static MlirLogicalResult report(MlirDiagnostic diagnostic, void *unused) {
  mlirDiagnosticPrint(diagnostic, print, NULL);
  puts("");
  return mlirLogicalResultSuccess();
}

int main(void) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirLoopyRegisterDialects(registry);
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  mlirDialectRegistryDestroy(registry);
  mlirContextAttachDiagnosticHandler(context, report, NULL, NULL);
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__loopy__(), context);

  // CHECK: types 1 1 1 1 0
  printf("types %d %d %d %d %d\n",
         mlirTypeIsALoopyVariable(mlirLoopyVariableTypeGet(context)),
         mlirTypeIsALoopyInstruction(mlirLoopyInstructionTypeGet(context)),
         mlirTypeIsALoopyRule(mlirLoopyRuleTypeGet(context)),
         mlirTypeIsALoopySubarray(mlirLoopySubarrayTypeGet(context)),
         mlirTypeIsALoopyRule(mlirLoopyVariableTypeGet(context)));
  // CHECK-NEXT: attributes 1 1 1 1 { [d0] : 0 <= d0 <= 3 }
  MlirAttribute set =
      mlirLoopySetAttrGet(context, TEXT("{ [i] : 0 <= i < 4 }"));
  printf("attributes %d %d %d %d ", mlirAttributeIsALoopySet(set),
         mlirAttributeIsALoopyTag(mlirLoopyTagAttrGet(context, TEXT("g.0"))),
         mlirAttributeIsNull(mlirLoopyTagAttrGet(context, TEXT("g.x"))),
         mlirAttributeIsNull(mlirLoopySetAttrGet(context, TEXT("{ ["))));
  print(mlirLoopySetAttrGetText(set), NULL);

  // CHECK: unregistered operation
  if (!mlirModuleIsNull(mlirLoopyModuleCreateParse(
          context, TEXT("bad.mlir"), TEXT("\"loopy.what\"() : () -> ()"))))
    return 1;
  MlirModule module =
      mlirLoopyModuleCreateParse(context, TEXT("twice.mlir"), TEXT(source));

  // CHECK: is no kernel
  // CHECK: "count": 12
  MlirLoopyParameter size = {TEXT("n"), 12};
  mlirLoopyKernelPrintStatistics(mlirModuleGetOperation(module), 0, NULL, print,
                                 NULL);
  mlirLoopyKernelPrintStatistics(
      mlirBlockGetFirstOperation(mlirModuleGetBody(module)), 1, &size, print,
      NULL);

  // CHECK: there is no output format 'cobol'
  // CHECK: twice(
  // CHECK: .target sm_80
  MlirLoopyTargetOptions options = {.chip = TEXT("sm_80")};
  mlirLoopyModuleEmit(module, TEXT("cobol"), NULL, print, NULL);
  mlirLoopyModuleEmit(module, TEXT("c"), NULL, print, NULL);
  mlirLoopyModuleEmit(module, TEXT("ptx"), &options, print, NULL);

  // CHECK: there is no target 'abacus'
  options.target = TEXT("abacus");
  if (!mlirLoopyExecutableIsNull(mlirLoopyExecutableCreate(module, &options)))
    return 1;
  MlirLoopyExecutable executable = mlirLoopyExecutableCreate(module, NULL);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);

  // CHECK-NEXT: there is no kernel 'thrice': 1
  // CHECK-NEXT: {{.*}}'x'{{.*}}: 1
  // CHECK-NEXT: x = 2 4
  int32_t n = 3;
  float x[] = {1, 2};
  loopy_argument arguments[] = {{&n, sizeof n}, {x, sizeof x}};
  printf(": %d\n", mlirLoopyExecutableCall(executable, TEXT("thrice"), 2,
                                           arguments, NULL, print, NULL));
  printf(": %d\n", mlirLoopyExecutableCall(executable, TEXT("twice"), 2,
                                           arguments, NULL, print, NULL));
  n = 2;
  loopy_status status = mlirLoopyExecutableCall(executable, TEXT("twice"), 2,
                                                arguments, NULL, NULL, NULL);
  printf("x = %g %g\n", x[0], x[1]);
  mlirLoopyExecutableDestroy(executable);
  return status;
}
