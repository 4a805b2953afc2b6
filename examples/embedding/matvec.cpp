// Builds a matrix-vector product, splits its rows among threads, counts its
// operations and runs it.

#include "LoopyDialect/Dialect/KernelBuilder.h"
#include "LoopyDialect/Tools/Executable.h"
#include "LoopyDialect/Tools/Registration.h"
#include "LoopyDialect/Transforms/LoopPasses.h"
#include "LoopyDialect/Transforms/ReportPasses.h"

using namespace mlir;
using namespace mlir::loopy;

/// y[i] = sum(j, a[i, j] * x[j])
static FailureOr<KernelOp> buildKernel(ModuleOp module) {
  KernelBuilder b(module, module.getLoc(), "matvec");
  Type real = b.getF64Type();
  VariableOp n = b.scalar("n", b.getI32Type());
  VariableOp a = b.array("a", Role::Input, real, {b.size(n), b.size(n)});
  VariableOp x = b.array("x", Role::Input, real, {b.size(n)});
  VariableOp y = b.array("y", Role::Output, real, {b.size(n)});
  b.assume("[n] -> { : n >= 1 }");
  SmallVector<Value> inames = b.domain("[n] -> { [i, j] : 0 <= i, j < n }");
  if (inames.empty())
    return failure();
  Value i = inames[0], j = inames[1];
  b.instruction("row", {i}, [&] {
    Value sum = b.reduce(ReductionKind::Sum, {j}, [&]() -> Value {
      return arith::MulFOp::create(b, b.load(a, {i, j}), b.load(x, {j}));
    });
    b.store(sum, y, {i});
  });
  return b.finish();
}

int main() {
  DialectRegistry registry;
  registerLoopyDialect(registry);
  MLIRContext context(registry);
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  FailureOr<KernelOp> kernel = buildKernel(*module);
  if (failed(kernel))
    return 1;

  SplitInameOptions split;
  split.iname = "i";
  split.innerLength = 16;
  split.outerTag = "g.0";
  split.innerTag = "l.0";
  if (failed(splitIname(*kernel, split)))
    return 1;

  FailureOr<KernelStatistics> statistics = gatherStatistics(*kernel);
  if (failed(statistics))
    return 1;
  const int32_t n = 100;
  Count flops = getFlops(statistics->tables[TableKind::Operations]);
  llvm::outs() << "flops: " << flops.str() << " = "
               << flops.evaluate({{"n", BigInt(n)}}).str() << "\n";

  FailureOr<Executable> executable = Executable::compile(*module);
  if (failed(executable))
    return 1;
  std::vector<double> a(n * n), x(n, 2.0), y(n);
  for (int k = 0; k < n * n; ++k)
    a[k] = k;
  runtime::Status status =
      executable->call("matvec", {scalarArgument(n), arrayArgument(a),
                                  arrayArgument(x), arrayArgument(y)});
  if (status.failed()) {
    llvm::errs() << status.message << "\n";
    return 1;
  }
  llvm::outs() << "y: " << int(y.front()) << " ... " << int(y.back()) << "\n";
  return 0;
}
