// --add-versions: copies instructions for some ranges of the scalar arguments.

#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Transforms/Additions.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

namespace {
class Versioning {
public:
  Versioning(KernelOp kernel, ArrayRef<InstructionOp> originals,
             ValueRange outer);

  /// Adds a version that runs for the arguments in `where`.
  FailureOr<Value> addCopy(const Twine &suffix, const isl::Set &where);
  FailureOr<Value> confine(ArrayRef<InstructionOp> instructions,
                           const Twine &name, const isl::Set &where);

private:
  KernelOp kernel;
  SmallVector<InstructionOp> originals;
  /// What only the originals use, so that each version gets its own.
  SmallVector<Value> inames;
  SetVector<VariableOp> temporaries;
};
} // namespace

Versioning::Versioning(KernelOp kernel, ArrayRef<InstructionOp> originals,
                       ValueRange outer)
    : kernel(kernel), originals(originals) {
  SetVector<Value> loops, shared(llvm::from_range, outer);
  for (InstructionOp instruction : kernel.getOps<InstructionOp>())
    (llvm::is_contained(originals, instruction) ? loops : shared)
        .insert_range(loopsOf(instruction));
  loops.set_subtract(shared);
  inames = llvm::to_vector(loops);
  auto isOwn = [&](Operation *user) {
    return llvm::is_contained(originals,
                              user->getParentOfType<InstructionOp>());
  };
  for (InstructionOp instruction : originals)
    for (Value written : writtenVariables(instruction))
      if (VariableOp variable = asVariable(written);
          variable.isTemporary() && !variable.getBaseStorage() &&
          llvm::all_of(written.getUsers(), isOwn))
        temporaries.insert(variable);
}

FailureOr<Value> Versioning::confine(ArrayRef<InstructionOp> instructions,
                                     const Twine &name, const isl::Set &where) {
  Additions additions(kernel);
  KernelSets &sets = additions.sets;
  Value iname = additions.addIname(kernel.getLoc(), name);
  OpBuilder builder = additions.declare();
  if (!sets.createDomain(builder, kernel.getLoc(), iname,
                         isl::coalesce(where) &
                             isl::eq(sets.of(iname), sets.constant(0))))
    return reportHardDomain(kernel, iname);
  for (InstructionOp instruction : instructions) {
    SmallVector<Value> within = {iname};
    llvm::append_range(within, instruction.getWithin());
    instruction.getWithinMutable().assign(within);
  }
  return iname;
}

FailureOr<Value> Versioning::addCopy(const Twine &suffix,
                                     const isl::Set &where) {
  KernelNames names(kernel);
  IRMapping mapping;
  for (VariableOp temporary : temporaries)
    cast<VariableOp>(OpBuilder(temporary).clone(*temporary, mapping))
        .setName(names.freshName(temporary.getName() + suffix));
  OpBuilder builder(originals.front());
  auto copies = llvm::map_to_vector(originals, [&](InstructionOp original) {
    auto copy = cast<InstructionOp>(builder.clone(*original, mapping));
    copy.setName(names.freshId(original.getName() + suffix));
    return copy;
  });
  DenseSet<Operation *> members(originals.begin(), originals.end());
  for (auto [original, copy] : llvm::zip(originals, copies)) {
    for (OpOperand &operand : copy->getOpOperands())
      operand.set(mapping.lookupOrDefault(operand.get()));
    members.insert(copy);
  }
  for (auto [original, copy] : llvm::zip(originals, copies))
    for (Operation *op : llvm::to_vector(original->getUsers())) {
      auto user = dyn_cast<InstructionOp>(op);
      for (auto list : {&InstructionOp::getAfterMutable,
                        &InstructionOp::getNosyncLocalMutable,
                        &InstructionOp::getNosyncGlobalMutable})
        if (user && !members.contains(user) &&
            llvm::is_contained((user.*list)().getAsOperandRange(),
                               original.getResult()))
          (user.*list)().append(copy.getResult());
    }

  KernelSets sets(kernel);
  auto fresh = llvm::map_to_vector(inames, [&](Value iname) {
    return names.freshName(nameOf(iname) + suffix);
  });
  FailureOr<SmallVector<Value>> loops =
      duplicateLoops(sets, inames, fresh, copies);
  if (failed(loops))
    return failure();
  copyAnnotations(kernel, inames, *loops);
  return confine(copies, "version" + suffix, where);
}

FailureOr<SmallVector<Value>> addVersions(Transaction &edit,
                                          ArrayRef<std::string> conditions,
                                          ArrayRef<InstructionOp> within,
                                          ValueRange outer) {
  KernelOp kernel = edit.getKernel();
  auto originals = within.empty() ? kernel.list<InstructionOp>()
                                  : SmallVector<InstructionOp>(within);
  if (conditions.empty() || originals.empty())
    return edit.emitError() << "versions need a condition and an instruction";
  SmallVector<Value> versions;
  auto step = [&]() -> LogicalResult {
    for (InstructionOp instruction : originals)
      if (failed(expandRuleUses(instruction)))
        return failure();
    eraseUnusedRules(kernel);
    KernelSets sets(kernel);
    Versioning versioning(kernel, originals, outer);
    isl::Set rest = sets.universe();
    for (auto [number, text] : llvm::enumerate(conditions)) {
      FailureOr<isl::Set> fact = parseFact(sets, text);
      FailureOr<Value> version;
      if (failed(fact) || failed(version = versioning.addCopy(
                                     "_v" + Twine(number + 1), rest & *fact)))
        return failure();
      versions.push_back(*version);
      rest = rest - *fact;
    }
    FailureOr<Value> last = versioning.confine(originals, "version_0", rest);
    versions.push_back(last.value_or(Value()));
    return last;
  };
  if (failed(edit.rewrite("add-versions", step)))
    return failure();
  return versions;
}

const Transformation AddVersionsTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto within = arguments.instructions("within", Arguments::Optional);
      SmallVector<Value> outer =
          arguments.inames("outer-inames", Arguments::Optional);
      return arguments
                 ? LogicalResult(addVersions(
                       edit, arguments.texts("conditions"), within, outer))
                 : failure();
    },
    [](Arguments &arguments) {
      return !arguments.getKernel().getFunction() &&
             arguments.hasMatch("within");
    }};

} // namespace mlir::loopy
