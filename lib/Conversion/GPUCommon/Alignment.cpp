// Finds the alignment of a device function's accesses. In `a[n * i + 4 * j +
// c]` for c = 0 to 3, the four are one access if `a` and `n` are aligned.

#include "Alignment.h"

#include "LoopyDialect/Conversion/GPUCommon.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

namespace mlir::loopy {

/// Calls `visit` with `op` as its own type, if it is a load or a store.
template <typename Visitor>
static void ifAccess(Operation *op, Visitor visit) {
  TypeSwitch<Operation *>(op)
      .Case<memref::LoadOp, memref::StoreOp, vector::LoadOp, vector::StoreOp>(
          visit);
}

static int64_t elementBytes(Value array) {
  return DataLayout().getTypeSize(
      cast<MemRefType>(array.getType()).getElementType());
}

/// The most adjacent elements that one access could take in.
static int64_t longestRun(ArrayRef<std::pair<Operation *, int64_t>> members) {
  int64_t longest = 1;
  SmallVector<int64_t> offsets;
  for (auto [op, offset] : members) {
    offsets.push_back(offset);
    if (auto load = dyn_cast<vector::LoadOp>(op))
      longest = std::max(longest, load.getVectorType().getNumElements());
    else if (auto store = dyn_cast<vector::StoreOp>(op))
      longest = std::max(longest, store.getVectorType().getNumElements());
  }
  llvm::sort(offsets);
  offsets.erase(llvm::unique(offsets), offsets.end());
  for (size_t next = 1, start = 0; next < offsets.size(); ++next) {
    if (offsets[next] - 1 != offsets[next - 1])
      start = next;
    longest = std::max<int64_t>(longest, next - start + 1);
  }
  return longest;
}

AccessAlignment::AccessAlignment(gpu::GPUFuncOp function) : function(function) {
  std::map<std::pair<unsigned, IndexPolynomial>, size_t> positions;
  function.walk([&](Operation *op) {
    ifAccess(op, [&](auto access) {
      auto array =
          dyn_cast<BlockArgument>(op->getOperand(op->getNumResults() ? 0 : 1));
      MemRefType type = access.getMemRefType();
      if (!array || array.getOwner() != &function.front() ||
          type.getRank() != 1 || !type.getLayout().isIdentity() ||
          !type.getElementType().isIntOrFloat())
        return;
      IndexPolynomial base = polynomials.expand(access.getIndices()[0]);
      int64_t offset = base[{}];
      base.erase(IndexMonomial());
      auto [entry, isNew] =
          positions.try_emplace({array.getArgNumber(), base}, families.size());
      if (isNew)
        families.push_back({array, std::move(base), {}});
      families[entry->second].members.emplace_back(op, offset);
    });
  });
  for (const Family &family : families) {
    int64_t width =
        std::min<int64_t>(llvm::bit_floor<uint64_t>(longestRun(family.members)),
                          widestAccess / elementBytes(family.array));
    while (width > 1 && failed(tryWidth(family, width)))
      width /= 2;
  }
}

SmallVector<BlockArgument>
AccessAlignment::argumentsOf(const IndexMonomial &term) const {
  SmallVector<BlockArgument> arguments;
  for (unsigned number : term)
    if (auto argument = dyn_cast<BlockArgument>(polynomials.getFactor(number));
        argument && argument.getOwner()->getParentOp() == function)
      arguments.push_back(argument);
  return arguments;
}

int64_t AccessAlignment::divisorOf(const IndexMonomial &term,
                                   int64_t coefficient) const {
  int64_t divisor = std::gcd(coefficient % widestAccess, widestAccess);
  for (BlockArgument argument : argumentsOf(term))
    divisor =
        std::min(divisor * std::max<int64_t>(divisors.lookup(argument), 1),
                 widestAccess);
  return divisor;
}

LogicalResult AccessAlignment::tryWidth(const Family &family, int64_t width) {
  SmallVector<std::tuple<size_t, IndexMonomial, int64_t>> lacking;
  for (const auto &[term, coefficient] : family.base) {
    size_t arguments = argumentsOf(term).size();
    if (!arguments && divisorOf(term, coefficient) < width)
      return failure();
    lacking.emplace_back(arguments, term, coefficient);
  }
  // A row's length may settle the terms of the slower axes too.
  llvm::sort(lacking);
  for (const auto &[arguments, term, coefficient] : lacking)
    if (int64_t divisor = divisorOf(term, coefficient); divisor < width) {
      int64_t &known = divisors[argumentsOf(term).front()];
      known = std::max<int64_t>(known, 1) * (width / divisor);
    }
  auto array = cast<BlockArgument>(family.array);
  if (array.getArgNumber() < function.getNumArguments())
    divisors[array] = widestAccess;
  return success();
}

void AccessAlignment::shareBases() {
  for (const Family &family : families) {
    // Terms in the arguments alone come last: other families share the rest.
    IndexPolynomial varying, uniform;
    for (const auto &term : family.base)
      (argumentsOf(term.first).size() < term.first.size() ? varying : uniform)
          .insert(term);
    DenseMap<Block *, Value> bases;
    for (auto [op, offset] : family.members) {
      ImplicitLocOpBuilder b(op->getLoc(), op);
      Value &base = bases[op->getBlock()];
      if (!base) {
        base = polynomials.create(b, b.getLoc(), varying);
        base = b.createOrFold<arith::AddIOp>(
            base, polynomials.create(b, b.getLoc(), uniform));
      }
      op->setOperand(op->getNumOperands() - 1,
                     arith::AddIOp::create(
                         b, base, arith::ConstantIndexOp::create(b, offset)));
    }
  }
  // The factors stay alive through the bases that have them.
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isa<arith::ArithDialect>(op->getDialect()) && op->use_empty())
      op->erase();
  });
}

void AccessAlignment::annotate() const {
  gpu::GPUFuncOp owner = function;
  for (const Family &family : families) {
    if (!divisors.contains(cast<BlockArgument>(family.array)) &&
        !llvm::is_contained(owner.getWorkgroupAttributions(), family.array))
      continue;
    int64_t common = widestAccess, bytes = elementBytes(family.array);
    for (const auto &[term, coefficient] : family.base)
      common = std::min(common, divisorOf(term, coefficient));
    for (auto [op, offset] : family.members) {
      int64_t alignment =
          std::min(std::gcd(offset % common, common) * bytes, widestAccess);
      ifAccess(op, [&](auto access) { access.setAlignment(alignment); });
    }
  }
}

} // namespace mlir::loopy
