// Proves that the iterations of a lowered loop do not depend on each other.

#include "Independence.h"

#include "LoopyDialect/Conversion/BoundsChecks.h"
#include "LoopyDialect/Conversion/IndexPolynomial.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::loopy {

/// The limit on the accesses to an array whose copies are considered.
static constexpr unsigned maxPrivateUses = 512;

static bool overlapsNoOther(Value memref) {
  auto argument = dyn_cast<BlockArgument>(memref);
  if (!argument)
    return isa<memref::AllocaOp, memref::AllocOp, memref::GetGlobalOp>(
        memref.getDefiningOp());
  auto function = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
  return function && argument.getOwner()->isEntryBlock() &&
         function.getArgAttr(argument.getArgNumber(),
                             LLVM::LLVMDialect::getNoAliasAttrName());
}

/// Whether each load from `array` follows a store to its element, with no
/// beginning or end of an iteration of `loop` in between.
static bool staysInIteration(Value array, scf::ForOp loop) {
  if (!array.getDefiningOp<memref::AllocaOp>() ||
      array.hasNUsesOrMore(maxPrivateUses))
    return false;
  DenseMap<int64_t, SmallVector<Operation *, 2>> stores;
  SmallVector<std::pair<int64_t, Operation *>> loads;
  for (Operation *user : array.getUsers()) {
    std::optional<int64_t> element =
        getConstantIntValue(user->getOperands().back());
    if (!element || !isa<memref::LoadOp, memref::StoreOp>(user))
      return false;
    if (isa<memref::LoadOp>(user))
      loads.emplace_back(*element, user);
    else
      stores[*element].push_back(user);
  }
  return llvm::all_of(loads, [&](std::pair<int64_t, Operation *> load) {
    return llvm::any_of(stores[load.first], [&](Operation *store) {
      Block *block = store->getBlock();
      Operation *reader = block->findAncestorOpInBlock(*load.second);
      return reader && store->isBeforeInBlock(reader) &&
             !block->findAncestorOpInBlock(*loop);
    });
  });
}

/// Whether the subscripts are all `stride * iteration + invariant + offset`,
/// with constant offsets that no two iterations bridge.
static bool areApart(ArrayRef<Value> subscripts, scf::ForOp loop) {
  IndexPolynomials polynomials;
  IndexMonomial iteration =
      polynomials.expand(loop.getInductionVar()).begin()->first;
  IndexPolynomial common;
  SmallVector<int64_t> offsets;
  for (Value subscript : subscripts) {
    IndexPolynomial terms = polynomials.expand(subscript);
    offsets.push_back(terms[{}]);
    terms.erase(IndexMonomial());
    if (offsets.size() > 1 && terms != common)
      return false;
    common = std::move(terms);
  }
  constexpr int64_t huge = int64_t(1) << 40;
  auto isModest = [](int64_t number) {
    return number < huge && number > -huge;
  };
  int64_t stride = common[iteration];
  if (!stride || !isModest(stride) || !llvm::all_of(offsets, isModest) ||
      !llvm::all_of(
          llvm::make_first_range(common), [&](const IndexMonomial &term) {
            return term == iteration || polynomials.isInvariant(term, loop);
          }))
    return false;

  stride = std::abs(stride);
  std::optional<APInt> count = loop.getStaticTripCount();
  DenseMap<int64_t, int64_t> lastOffsets;
  llvm::sort(offsets);
  return llvm::all_of(offsets, [&](int64_t offset) {
    int64_t &last = lastOffsets.try_emplace(llvm::mod(offset, stride), offset)
                        .first->second;
    int64_t distance = (offset - std::exchange(last, offset)) / stride;
    return distance == 0 || (count && count->ule(distance));
  });
}

std::optional<DenseSet<Value>> proveIndependent(scf::ForOp loop) {
  llvm::MapVector<Value, SmallVector<Value>> subscripts;
  DenseSet<Value> written;
  WalkResult plain = loop.getBody()->walk([&](Operation *op) -> WalkResult {
    // Any one of the failed checks may be the one that is reported.
    if (op->hasAttr(boundsMark))
      return success();
    if (!isa<memref::LoadOp, memref::StoreOp>(op))
      return success(isa<scf::ForOp, scf::IfOp>(op) || isMemoryEffectFree(op));
    bool isStore = isa<memref::StoreOp>(op);
    Value memref = op->getOperand(isStore);
    subscripts[memref].push_back(op->getOperands().back());
    if (isStore)
      written.insert(memref);
    return success(cast<MemRefType>(memref.getType()).getRank() == 1 &&
                   overlapsNoOther(memref));
  });
  if (plain.wasInterrupted() || loop.getNumResults())
    return std::nullopt;
  DenseSet<Value> own;
  for (auto &[memref, list] : subscripts) {
    if (!written.contains(memref))
      continue;
    // Two ops may name one global.
    if (memref.getDefiningOp<memref::GetGlobalOp>())
      return std::nullopt;
    if (areApart(list, loop))
      continue;
    if (!staysInIteration(memref, loop))
      return std::nullopt;
    own.insert(memref);
  }
  return own;
}

} // namespace mlir::loopy
