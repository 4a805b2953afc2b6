// Compiles a function on tensors, with a schedule that the compiler chooses,
// and runs it.

#include "LoopyDialect/Conversion/ToLoopyPasses.h"
#include "LoopyDialect/Tools/Executable.h"
#include "LoopyDialect/Tools/Registration.h"
#include "LoopyDialect/Transforms/SchedulePasses.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace mlir::loopy;

static constexpr StringLiteral source = R"(
!rows = tensor<?x4xf32>
func.func @layer(%x: !rows, %w: tensor<4x4xf32>) -> !rows {
  %sum = linalg.matmul ins(%x, %w : !rows, tensor<4x4xf32>)
                       outs(%x : !rows) -> !rows
  %shares = linalg.softmax dimension(1) ins(%sum : !rows)
                           outs(%x : !rows) -> !rows
  return %shares : !rows
})";

int main() {
  DialectRegistry registry;
  registry.insert<linalg::LinalgDialect>();
  registerLoopyDialect(registry);
  MLIRContext context(registry);
  auto module = parseSourceString<ModuleOp>(source, &context);

  AutoScheduleOptions machine;
  machine.target = "cpu";
  PassManager passes(&context);
  passes.addPass(createConvertLinalgToLoopy());
  passes.addPass(createAutoSchedule(machine));
  if (!module || failed(passes.run(*module)))
    return 1;
  FailureOr<Executable> executable = Executable::compile(*module);
  if (failed(executable))
    return 1;

  // The arguments, the results, and then the dynamic sizes.
  const int64_t rows = 100;
  std::vector<float> x(rows * 4), w(16, 0.5F), shares(rows * 4);
  x.back() = 1;
  runtime::Status status =
      executable->call("layer", {arrayArgument(x), arrayArgument(w),
                                 arrayArgument(shares), scalarArgument(rows)});
  if (status.failed()) {
    llvm::errs() << status.message << "\n";
    return 1;
  }
  llvm::outs() << "percent: " << int(100 * shares.front()) << " ... "
               << int(100 * shares.back()) << "\n";
  return 0;
}
