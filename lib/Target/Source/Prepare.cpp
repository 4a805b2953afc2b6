// Rewrites that every language needs before a module is written.

#include "Prepare.h"

#include "Language.h"
#include "Names.h"

#include "LoopyDialect/Target/Source.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::loopy::source {

/// Renames those of `functions` that need it, to names outside `taken`.
static void renameFunctions(ArrayRef<Operation *> functions,
                            llvm::StringSet<> &taken) {
  SmallVector<Operation *> toRename;
  for (Operation *function : functions) {
    StringRef name = SymbolTable::getSymbolName(function);
    if (legalizeFunctionName(name) != name || !taken.insert(name).second)
      toRename.push_back(function);
  }
  for (Operation *function : toRename) {
    std::string stem =
        legalizeFunctionName(SymbolTable::getSymbolName(function));
    std::string name = stem;
    for (unsigned number = 1; !taken.insert(name).second; ++number)
      name = legalizeFunctionName(stem + "_" + std::to_string(number));
    SymbolTable::setSymbolName(function, name);
  }
}

static SmallVector<std::pair<gpu::LaunchFuncOp, gpu::GPUFuncOp>>
getLaunches(ModuleOp module) {
  SymbolTableCollection symbols;
  SmallVector<std::pair<gpu::LaunchFuncOp, gpu::GPUFuncOp>> launches;
  module.walk([&](gpu::LaunchFuncOp launch) {
    if (auto kernel =
            symbols.lookupSymbolIn<gpu::GPUFuncOp>(module, launch.getKernel()))
      launches.emplace_back(launch, kernel);
  });
  return launches;
}

void legalizeKernelNames(ModuleOp module) {
  auto launches = getLaunches(module);
  llvm::StringSet<> taken;
  for (auto function : module.getOps<func::FuncOp>())
    taken.insert(function.getName());
  SmallVector<Operation *> kernels;
  module.walk([&](gpu::GPUFuncOp kernel) { kernels.push_back(kernel); });
  renameFunctions(kernels, taken);
  for (auto [launch, kernel] : launches)
    launch.setKernelAttr(SymbolRefAttr::get(launch.getKernelModuleName(),
                                            FlatSymbolRefAttr::get(kernel)));
}

void legalizeHostNames(ModuleOp module) {
  llvm::StringSet<> taken;
  module.walk([&](gpu::GPUFuncOp kernel) { taken.insert(kernel.getName()); });
  SmallVector<Operation *> functions;
  for (auto function : module.getOps<func::FuncOp>())
    if (!function.isDeclaration())
      functions.push_back(function);
  renameFunctions(functions, taken);
}

void describeKernelArguments(ModuleOp module) {
  for (auto [launch, kernel] : getLaunches(module)) {
    auto host = launch->getParentOfType<func::FuncOp>();
    for (auto [operand, argument] :
         llvm::zip_first(launch.getKernelOperands(), kernel.getArguments())) {
      if (getUserName(argument).empty() && !getUserName(operand).empty())
        argument.setLoc(operand.getLoc());
      auto source = dyn_cast<BlockArgument>(operand);
      if (source && source.getOwner()->getParentOp() == host &&
          host.getArgAttr(source.getArgNumber(), unsignedAttrName))
        kernel.setArgAttr(argument.getArgNumber(), unsignedAttrName,
                          UnitAttr::get(module.getContext()));
    }
  }
}

static bool isSupportedType(Type type) {
  if (auto array = dyn_cast<MemRefType>(type))
    return array.getRank() <= 1 && array.getLayout().isIdentity() &&
           isSupportedScalar(array.getElementType());
  if (auto vector = dyn_cast<VectorType>(type))
    return vector.getRank() == 1 && !vector.isScalable() &&
           isSupportedScalar(vector.getElementType());
  return isSupportedScalar(type);
}

static LogicalResult checkTypes(ValueRange values, bool areParameters) {
  for (Value value : values)
    if (!isSupportedType(value.getType()) ||
        (areParameters && isa<VectorType>(value.getType())))
      return emitError(value.getLoc(),
                       "cannot emit source for a value of type ")
             << value.getType();
  return success();
}

LogicalResult checkFunction(FunctionOpInterface function) {
  if (function.getNumResults() != 0 ||
      !function.getFunctionBody().hasOneBlock())
    return emitError(function.getLoc(), "cannot emit source for a function "
                                        "with results or several blocks");
  if (failed(checkTypes(function.getArguments(), /*areParameters=*/true)))
    return failure();
  WalkResult walk = function->walk([](Operation *op) -> WalkResult {
    return checkTypes(op->getResults(), /*areParameters=*/false);
  });
  return failure(walk.wasInterrupted());
}

static void eraseDeadOperations(Operation *function) {
  function->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != function && isOpTriviallyDead(op))
      op->erase();
  });
}

static scf::ForOp getLocalAxisAround(Operation *op) {
  auto loop = op->getParentOfType<scf::ForOp>();
  while (loop && !loop->hasAttr(localAxisAttrName))
    loop = loop->getParentOfType<scf::ForOp>();
  return loop;
}

/// Moves `alloca` into the local axis that uses it, so that the work-items can
/// run side by side. Where that cannot be done, they lose that right.
static void giveToWorkItems(memref::AllocaOp alloca) {
  scf::ForOp axis = getLocalAxisAround(*alloca->user_begin());
  if (axis && alloca.getType().hasStaticShape() &&
      llvm::all_of(alloca->getUsers(), [&](Operation *user) {
        return getLocalAxisAround(user) == axis;
      })) {
    if (!axis->isAncestor(alloca))
      alloca->moveBefore(&axis.getBody()->front());
    return;
  }
  for (Operation *user : alloca->getUsers())
    while ((axis = getLocalAxisAround(user)))
      axis->removeAttr(localAxisAttrName);
}

static void sinkScalars(Operation *function) {
  llvm::MapVector<Operation *, Operation *> firstUsers;
  function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (auto alloca = operand.getDefiningOp<memref::AllocaOp>())
        firstUsers.try_emplace(alloca, op);
  });
  for (auto [alloca, firstUser] : firstUsers) {
    MemRefType type = cast<memref::AllocaOp>(alloca).getType();
    Block *scope = firstUser->getBlock();
    if (isa<memref::StoreOp>(firstUser) && type.hasStaticShape() &&
        type.getNumElements() == 1 &&
        llvm::all_of(alloca->getUsers(), [&](Operation *user) {
          return scope->findAncestorOpInBlock(*user);
        }))
      alloca->moveBefore(firstUser);
  }
}

void tidyFunction(Operation *function) {
  eraseDeadOperations(function);
  SmallVector<memref::AllocaOp> perWorkItem;
  function->walk([&](memref::AllocaOp alloca) {
    if (alloca->removeAttr(perWorkItemAttrName))
      perWorkItem.push_back(alloca);
  });
  llvm::for_each(llvm::reverse(perWorkItem), giveToWorkItems);
  sinkScalars(function);
}

} // namespace mlir::loopy::source
