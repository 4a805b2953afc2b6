// The order in which fused kernels would have been called.

#include "Fusion.h"
#include "LoopyDialect/Analysis/LoopSurvey.h"
#include "LoopyDialect/Dialect/Editing.h"
#include <deque>

namespace mlir::loopy {

static constexpr size_t mostDirectPairs = 64;

using Nests = SmallVector<SmallVector<InstructionOp>, 1>;

/// Groups instructions by their inames.
static Nests groupByInames(ArrayRef<InstructionOp> instructions) {
  Nests nests;
  DenseMap<ArrayRef<Value>, size_t> positions;
  std::deque<SmallVector<Value>> keys;
  for (InstructionOp instruction : instructions) {
    auto [entry, isNew] = positions.try_emplace(
        keys.emplace_back(instruction.getWithin()), nests.size());
    if (isNew)
      nests.emplace_back();
    nests[entry->second].push_back(instruction);
  }
  return nests;
}

/// Makes each of `users` depend on each of `writers`. Many such pairs go
/// through one empty instruction in the loops that they share.
static void orderNests(KernelNames &names, StringRef variable,
                       ArrayRef<InstructionOp> writers,
                       ArrayRef<InstructionOp> users) {
  auto earlier = llvm::map_to_vector(
      writers, [](InstructionOp op) -> Value { return op; });
  InstructionOp writer = writers[0], user = users[0];
  DenseSet<Value> all(llvm::from_range, earlier);
  if (writers.size() * users.size() > mostDirectPairs &&
      llvm::none_of(users,
                    [&](InstructionOp op) { return all.contains(op); })) {
    OpBuilder builder(user);
    auto shared = llvm::filter_to_vector(
        writer.getWithin(), [&](Value iname) { return user.isWithin(iname); });
    earlier = {InstructionOp::create(builder, user.getLoc(),
                                     names.freshId(variable + "_written"),
                                     shared, earlier)};
  }
  for (InstructionOp later : users)
    for (Value instruction : earlier)
      later.addDependency(asInstruction(instruction));
}

/// Orders the further conflicts between two parts if one `follows` the other.
LogicalResult Fusion::orderConflicts(ArrayRef<llvm::BitVector> follows) {
  std::unique_ptr<LoopSurvey> survey = LoopSurvey::create(fused);
  if (!survey)
    return failure();
  KernelNames names(fused);
  InstructionOrder &order = survey->flow.getSets().getOrder();
  auto link = [&](const Access &first, const Access &second) {
    InstructionOp a = first.instruction, b = second.instruction;
    InstructionOp earlier = names.findInstruction(a.getName()),
                  later = names.findInstruction(b.getName());
    if (follows[origins[later]][origins[earlier]] && !order.precedes(a, b) &&
        !order.precedes(b, a) && !declareNosync(first, second) &&
        isl::isEmpty(survey->flow.overlaps(first, second).set) !=
            isl::Answer::Yes)
      later.addDependency(earlier);
  };
  for (auto &[storage, list] : survey->flow.getStorages())
    for (const Access *access : list)
      if (VariableOp(access->variable).isArgument())
        survey->flow.anyWrite(*access, [&](const Access &write) {
          link(write, *access);
          link(*access, write);
          return false;
        });
  return success();
}

LogicalResult Fusion::addDataFlow(ArrayRef<Fusing::Edge> edges,
                                  SmallVector<size_t> &sequence) {
  KernelNames names(fused);
  SmallVector<llvm::BitVector> follows(parts.size(),
                                       llvm::BitVector(parts.size()));
  for (const auto &[name, from, to] : edges) {
    VariableOp variable = names.requireVariable(name);
    if (!variable)
      return failure();
    SmallVector<InstructionOp> writers, users;
    for (auto [id, instruction] : parts[from].instructions)
      if (writtenVariables(instruction).contains(variable))
        writers.push_back(instruction);
    for (auto [id, instruction] : parts[to].instructions)
      if (readVariables(instruction).contains(variable) ||
          writtenVariables(instruction).contains(variable))
        users.push_back(instruction);
    if (writers.empty() || users.empty())
      return emitError(fused.getLoc())
             << "the data flow '" << name << ":" << from << ":" << to
             << "' does not exist, because '"
             << parts[writers.empty() ? from : to].source.getSymName()
             << "' does not " << (writers.empty() ? "write" : "use") << " '"
             << name << "'";
    Nests later = groupByInames(users);
    for (ArrayRef<InstructionOp> earlier : groupByInames(writers))
      for (ArrayRef<InstructionOp> nest : later)
        orderNests(names, name, earlier, nest);
    follows[to].set(from);
  }

  for (llvm::BitVector done(parts.size()); !done.all();) {
    auto all = llvm::seq(parts.size());
    auto next = llvm::find_if(all, [&](size_t part) {
      return !done[part] && !follows[part].test(done);
    });
    if (next == all.end())
      return emitError(fused.getLoc()) << "the data flow forms a cycle";
    for (size_t earlier : sequence)
      if (follows[*next][earlier])
        follows[*next] |= follows[earlier];
    done.set(*next);
    sequence.push_back(*next);
  }
  if (InstructionOrder(fused).hasCycle())
    return emitError(fused.getLoc()) << "the data flow forms a cycle";
  return edges.empty() ? success() : orderConflicts(follows);
}

void Fusion::rememberParts() {
  unfused = fused.clone();
  for (auto [copy, op] : llvm::zip(*unfused->getBody(), *fused.getBody()))
    if (isa<VariableOp, InameOp, InstructionOp>(op)) {
      unfusedOrigins[&copy] = origins[&op];
      images[&copy] = op.getResult(0);
    }
}

KernelOp Fusion::buildSequence(ArrayRef<size_t> sequence, Changes &changes) {
  SmallVector<SmallVector<InstructionOp>> members(parts.size());
  for (Operation &op : *unfused->getBody()) {
    Value image = images.lookup(&op);
    if (!image)
      continue;
    Value kept = replacements.lookup(image);
    unsigned part = unfusedOrigins[&op];
    if (auto variable = dyn_cast<VariableOp>(op)) {
      variable.setName(nameOf(image));
      variable.setBaseStorageAttr(asVariable(image).getBaseStorageAttr());
    } else if (auto instruction = dyn_cast<InstructionOp>(op)) {
      instruction.setName(nameOf(kept ? kept : image));
      members[part].push_back(instruction);
      // Each copy of a collapsed instruction wrote the same values.
      for (Value written :
           kept ? writtenVariables(asInstruction(kept)) : SetVector<Value>())
        if (asVariable(written).isTemporary())
          changes.rebuilt.push_back(asVariable(written));
    }
  }
  Value previous;
  auto builder = OpBuilder::atBlockEnd(unfused->getBody());
  for (size_t part : sequence) {
    auto all = llvm::to_vector_of<Value>(members[part]);
    if (previous) {
      for (InstructionOp instruction : members[part])
        instruction.addDependency(asInstruction(previous));
      all.push_back(previous);
    }
    previous = InstructionOp::create(builder, fused.getLoc(), "the call ends",
                                     {}, all);
  }
  return *unfused;
}

} // namespace mlir::loopy
