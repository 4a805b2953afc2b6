// Tables that keep the number of pairs of accesses given to isl small.

#include "LoopyDialect/Analysis/AccessTables.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "Residues.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include <numeric>

namespace mlir::loopy {

/// Whether `access` happens wherever its instruction's predicate lets it.
static bool isDirectlyInBody(const Access &access) {
  return access.op->getBlock() == InstructionOp(access.instruction).getBody();
}

KernelAccesses::KernelAccesses(KernelSets &sets) : sets(sets) {
  // Reads with different marks stand for different things.
  DenseMap<std::pair<Operation *, Attribute>, Operation *> lastReaders;
  for (InstructionOp instruction : sets.getKernel().getOps<InstructionOp>()) {
    std::vector<Access> &list = accesses[instruction];
    for (const Access &access : collectAccesses(instruction, sets)) {
      bool isScalarRead = !access.isWrite && !access.isAtomic &&
                          access.indices.empty() && isDirectlyInBody(access);
      if (!isScalarRead ||
          std::exchange(lastReaders[{access.variable,
                                     access.op->getRawDictionaryAttrs()}],
                        instruction) != instruction)
        list.push_back(access);
    }
  }
}

KernelAccesses::ByStorage
KernelAccesses::groupByStorage(ArrayRef<InstructionOp> instructions) const {
  ByStorage groups;
  auto storageOf = [](const Access &access) {
    return VariableOp(access.variable).getStorageName();
  };
  for (InstructionOp instruction : instructions)
    for (const Access &access : of(instruction))
      if (access.isWrite)
        groups[storageOf(access)];
  for (InstructionOp instruction : instructions)
    for (const Access &access : of(instruction))
      if (auto *group = groups.find(storageOf(access)); group != groups.end())
        group->second.push_back(&access);
  return groups;
}

/// Whether something but its inames and subscripts affects its conflicts.
static bool isSpecial(const Access &access) {
  InstructionOp instruction = access.instruction;
  if (!isDirectlyInBody(access) || instruction.getPartial() ||
      instruction.getCondition() || !instruction.getNosyncLocal().empty() ||
      !instruction.getNosyncGlobal().empty())
    return true;
  return llvm::any_of(instruction->getUses(), [](OpOperand &use) {
    auto user = dyn_cast<InstructionOp>(use.getOwner());
    return user && use.getOperandNumber() >=
                       user.getWithin().size() + user.getAfter().size();
  });
}

bool KernelAccesses::areAlike(const Access &a, const Access &b,
                              bool comparesConstants) {
  InstructionOp first = a.instruction, second = b.instruction;
  if (std::tie(a.variable, a.isLinear, a.isWrite, a.isAtomic) !=
          std::tie(b.variable, b.isLinear, b.isWrite, b.isAtomic) ||
      first.getWithin() != second.getWithin())
    return false;
  // A temporary in a subscript may be known in one instruction and not in
  // another.
  return llvm::equal(a.indices, b.indices, [&](Value x, Value y) {
    if (!comparesConstants && getConstantIntValue(x) && getConstantIntValue(y))
      return true;
    return x == y || (areEquivalent(x, y) &&
                      bool(sets.affine(x)) == bool(sets.affine(y)));
  });
}

const Access *KernelAccesses::representative(const Access *access) {
  return classify(access, representatives);
}

const Access *KernelAccesses::pattern(const Access *access) {
  return classify(access, patterns);
}

const Access *KernelAccesses::classify(const Access *access, Classes &classes) {
  auto [entry, isNew] = classes.known.try_emplace(access, access);
  if (!isNew || isSpecial(*access))
    return entry->second;
  ValueRange within = InstructionOp(access->instruction).getWithin();
  llvm::hash_code hash = llvm::hash_combine(
      VariableOp(access->variable).getOperation(),
      llvm::hash_combine_range(within.begin(), within.end()));
  auto mixConstants = [&](ValueRange values) {
    for (Value value : values)
      if (std::optional<int64_t> constant = getConstantIntValue(value))
        hash = llvm::hash_combine(hash, *constant);
  };
  if (classes.comparesConstants)
    mixConstants(access->indices);
  for (Operation *op : expressionOps(access->indices))
    mixConstants(op->getOperands());

  auto &candidates = classes.byHash[hash];
  for (const Access *candidate : candidates)
    if (areAlike(*candidate, *access, classes.comparesConstants))
      return entry->second = candidate;
  candidates.push_back(access);
  return access;
}

bool haveSameConstants(const Access &a, const Access &b) {
  return haveSameAxes(a, b) &&
         llvm::equal(a.indices, b.indices, [](Value x, Value y) {
           return getConstantIntValue(x) == getConstantIntValue(y);
         });
}

using Residues = SmallVector<Residue, 4>;

static Residues residuesOf(const Access &access) {
  return llvm::map_to_vector<4>(access.indices, residueOf);
}

/// The axes on which a subscript is a constant, or a constant plus multiples.
static uint64_t constantAxesOf(ArrayRef<Residue> residues) {
  uint64_t axes = 0;
  for (auto [axis, residue] : llvm::enumerate(residues.take_front(64)))
    axes |= uint64_t(residue.modulus != 1) << axis;
  return axes;
}

/// Nothing if `residues` are not known by all the moduli of `model`.
static std::optional<size_t> hashConstants(ArrayRef<Residue> residues,
                                           ArrayRef<Residue> model) {
  llvm::hash_code hash = 0;
  for (auto [residue, other] : llvm::zip(residues, model)) {
    if (std::gcd(residue.modulus, other.modulus) != other.modulus)
      return std::nullopt;
    hash = llvm::hash_combine(hash, residue.reduce(other.modulus));
  }
  return hash;
}

void AccessIndex::insert(const Access *access) {
  if (!members.insert(access))
    return;
  Residues residues = residuesOf(*access);
  uint64_t axes = constantAxesOf(residues);
  auto *bucket = llvm::find_if(buckets, [&](Bucket &known) {
    return known.constantAxes == axes && haveSameAxes(*known.first, *access) &&
           known.first->isWrite == access->isWrite &&
           llvm::equal(
               residues, residuesOf(*known.first),
               [](Residue a, Residue b) { return a.modulus == b.modulus; });
  });
  if (bucket == buckets.end())
    bucket = &buckets.emplace_back(Bucket{access, axes});
  bucket->members.push_back(access);
  if (axes)
    bucket->byConstants[*hashConstants(residues, residues)].push_back(access);
}

bool AccessIndex::anyConflicting(
    const Access &access, function_ref<bool(const Access &)> test) const {
  Residues residues = residuesOf(access);
  for (const Bucket &bucket : buckets) {
    if (!access.isWrite && !bucket.first->isWrite)
      continue;
    ArrayRef<const Access *> candidates = bucket.members;
    if (std::optional<size_t> hash =
            bucket.constantAxes && haveSameAxes(*bucket.first, access)
                ? hashConstants(residues, residuesOf(*bucket.first))
                : std::nullopt) {
      auto same = bucket.byConstants.find(*hash);
      if (same == bucket.byConstants.end())
        continue;
      candidates = same->second;
    }
    for (const Access *candidate : candidates)
      if (!areTriviallyDisjoint(*candidate, access) && test(*candidate))
        return true;
  }
  return false;
}

} // namespace mlir::loopy
