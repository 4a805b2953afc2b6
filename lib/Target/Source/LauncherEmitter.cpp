// Writes the host function that launches kernels.

#include "FunctionEmitter.h"
#include "GpuEmitters.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::loopy::source {
namespace {

/// The function takes device pointers and a stream, and returns the first
/// error.
class LauncherEmitter final : public FunctionEmitter {
public:
  LauncherEmitter(FunctionOpInterface function, Language &language,
                  SymbolTableCollection &symbols, Code &code)
      : FunctionEmitter(function, language, code), symbols(symbols),
        isOutline(!language.isCudaOrHip()),
        api(language.is(SourceLanguage::HIP) ? "hip" : "cuda") {}

private:
  LogicalResult emitPrologue() override;
  void emitEpilogue() override {
    if (!isOutline)
      code.add("return " + status + ";");
  }
  LogicalResult emitOperation(Operation *op) override;

  gpu::GPUFuncOp getKernel(gpu::LaunchFuncOp launch) {
    return symbols.lookupNearestSymbolFrom<gpu::GPUFuncOp>(launch,
                                                           launch.getKernel());
  }
  bool isWrittenBy(OpOperand &use);
  void addStep(ArrayRef<std::string> statements);
  LogicalResult emitAlloc(gpu::AllocOp alloc);
  LogicalResult emitLaunch(gpu::LaunchFuncOp launch);

  SymbolTableCollection &symbols;
  bool isOutline;
  /// The prefix of the runtime's names.
  std::string api;
  std::string stream, status;
};

} // namespace

bool LauncherEmitter::isWrittenBy(OpOperand &use) {
  auto launch = dyn_cast<gpu::LaunchFuncOp>(use.getOwner());
  gpu::GPUFuncOp kernel = launch ? getKernel(launch) : nullptr;
  if (!kernel || !isa<MemRefType>(use.get().getType()))
    return true;
  unsigned position = use.getOperandNumber() -
                      launch.getKernelOperands().getBeginOperandIndex();
  return llvm::any_of(kernel.getArgument(position).getUsers(), writesArray);
}

LogicalResult LauncherEmitter::emitPrologue() {
  // No variable may hide a kernel.
  SetVector<StringAttr> kernels;
  function.walk([&](gpu::LaunchFuncOp launch) {
    if (kernels.insert(launch.getKernelName()))
      names.claim(launch.getKernelName());
  });
  SmallVector<std::string> parameters;
  for (BlockArgument argument : function.getArguments())
    parameters.push_back(declareParameter(
        argument, llvm::any_of(argument.getUses(), [&](OpOperand &use) {
          return isWrittenBy(use);
        })));
  std::string result = "void";
  if (!isOutline) {
    stream = names.invent("stream");
    status = names.invent("status");
    parameters.push_back(api + "Stream_t " + stream);
    result = "extern \"C\" " + api + "Error_t";
  }
  code.add(result + " " + function.getName() + "(" +
           llvm::join(parameters, ", ") + ") {");
  if (!isOutline)
    code.add(api + "Error_t " + status + " = " + api + "Success;");
  return success();
}

/// Adds statements that run only if nothing has failed.
void LauncherEmitter::addStep(ArrayRef<std::string> statements) {
  code.add("if (" + status + " == " + api + "Success) {");
  for (const std::string &statement : statements)
    code.add(statement);
  code.add("}");
}

LogicalResult LauncherEmitter::emitAlloc(gpu::AllocOp alloc) {
  if (alloc.getAsyncToken())
    return refuse(alloc);
  MemRefType type = alloc.getType();
  Type index = IndexType::get(alloc.getContext());
  Expr length =
      type.hasStaticShape()
          ? makeAtom(Twine(std::max<int64_t>(type.getNumElements(), 1)))
          : language.callHelper(
                "max", index,
                {takeSigned(alloc.getDynamicSizes()[0]), makeAtom("1")});
  std::string element = language.getStorageType(type.getElementType()).str();
  std::string name = claimName(alloc.getMemref(), "tmp");
  arrays[alloc.getMemref()] = {name};
  std::string bytes = "sizeof(" + element + ") * " + length.text;
  code.add(element + " *" + name + " = " +
           (isOutline ? "create_buffer(" + bytes + ");" : "nullptr;"));
  if (!isOutline)
    addStep(status + " = " + api + "Malloc(&" + name + ", " + bytes + ");");
  return success();
}

LogicalResult LauncherEmitter::emitLaunch(gpu::LaunchFuncOp launch) {
  gpu::GPUFuncOp kernel = getKernel(launch);
  if (!kernel || launch.getAsyncToken() || launch.hasClusterSize())
    return refuse(launch);
  auto takeExtents = [&](gpu::KernelDim3 size, StringRef outlineName) {
    SmallVector<Expr> extents = {takeSigned(size.x), takeSigned(size.y),
                                 takeSigned(size.z)};
    if (isOutline)
      return makeCall(outlineName, extents).text;
    bool fits = llvm::all_of(extents, [](const Expr &extent) {
      return llvm::isUInt<32>(extent.integer.value_or(-1));
    });
    return (fits ? makeCall("dim3", extents)
                 : language.callHelper("extents", nullptr, extents))
        .text;
  };
  std::string sizes = takeExtents(launch.getGridSizeOperandValues(), "groups");
  sizes += ", " + takeExtents(launch.getBlockSizeOperandValues(), "group_size");
  SmallVector<Expr> arguments;
  for (Value operand : launch.getKernelOperands())
    arguments.push_back(
        isa<MemRefType>(operand.getType())
            ? makeAtom(arrays[operand].name)
            : language.toStorage(take(operand), operand.getType()));
  std::string name = kernel.getName().str();
  if (isOutline) {
    code.add("enqueue(" + makeCall(name, arguments).text + ", " + sizes + ");");
    return success();
  }
  std::string bytes = std::to_string(getDynamicLocalBytes(kernel, language));
  if (bytes != "0")
    addStep(status + " = cudaFuncSetAttribute(" + name +
            ", cudaFuncAttributeMaxDynamicSharedMemorySize, " + bytes + ");");
  addStep({makeCall(name + "<<<" + sizes + ", " + bytes + ", " + stream + ">>>",
                    arguments)
                   .text +
               ";",
           status + " = " + api + "GetLastError();"});
  return success();
}

LogicalResult LauncherEmitter::emitOperation(Operation *op) {
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](gpu::AllocOp alloc) { return emitAlloc(alloc); })
      .Case([&](gpu::DeallocOp dealloc) {
        code.add((isOutline ? "release_buffer(" : "(void)" + api + "Free(") +
                 arrays[dealloc.getMemref()].name + ");");
        return success();
      })
      .Case([&](gpu::LaunchFuncOp launch) { return emitLaunch(launch); })
      .Default([&](Operation *) {
        // The arrays are in the device's memory.
        if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))
          return refuse(op);
        return FunctionEmitter::emitOperation(op);
      });
}

LogicalResult emitLauncher(FunctionOpInterface function, Language &language,
                           SymbolTableCollection &symbols, Code &code) {
  return LauncherEmitter(function, language, symbols, code).emit();
}

} // namespace mlir::loopy::source
