// Brings a kernel into the form that the templates know: no calls and no rules,
// cheap values computed where they are read, and sums written as reductions.

#include "../Transforms/Reuse/Expressions.h"
#include "LoopyDialect/Conversion/LoweringPasses.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "Stages.h"

namespace mlir::loopy {

/// Above this many instructions a kernel was generated, with its temporaries as
/// they should be, and each step is costly.
static constexpr size_t maxRewritten = 200;

/// Gives the instructions that reduce over one iname, each in a loop of its
/// own, inames of their own too.
static void separateReductions(Script &script) {
  KernelOp kernel = script.getKernel();
  DenseSet<Value> occupied, claimed;
  for (InstructionOp instruction : kernel.getOps<InstructionOp>())
    occupied.insert_range(instruction.getWithin());
  for (InstructionOp instruction : kernel.list<InstructionOp>()) {
    SetVector<Value> own;
    instruction.walk([&](ReduceOp reduce) {
      if (!reduce.getSimul())
        own.insert_range(reduce.getInames());
    });
    own.remove_if([&](Value iname) {
      return occupied.contains(iname) || claimed.insert(iname).second;
    });
    if (!own.empty())
      script.run("duplicate-inames",
                 {{"inames", namesOf(own.getArrayRef())},
                  {"within", matching(instruction.getName().str())}},
                 "Each reduction gets its own loop.");
  }
}

bool normalize(Script &script) {
  KernelOp kernel = script.getKernel();
  for (bool hasCalls = true; std::exchange(hasCalls, false);)
    for (InstructionOp instruction : kernel.getOps<InstructionOp>())
      if (Block *body = instruction.getBody();
          !body->empty() && isa<CallOp>(body->back())) {
        if (!script.run(
                "inline-callable-kernel",
                {{"function-name", cast<CallOp>(body->back()).getCallee()}},
                "The loops of a function are scheduled with the kernel's."))
          return false;
        hasCalls = true;
        break;
      }
  if (!kernel.getOps<RuleOp>().empty() &&
      !script.run("expand-subst", {}, "Rules stand for their expressions."))
    return false;
  Names automatic;
  for (InameOp iname : kernel.getOps<InameOp>())
    if (iname.hasTag(TagKind::LocalAuto))
      automatic.push_back(iname.getName().str());
  if (!automatic.empty() && !script.run("untag-inames", {{"iname", automatic}},
                                        "There is no group for l.auto to fit."))
    return false;
  if (kernel.list<InstructionOp>().size() <= maxRewritten)
    separateReductions(script);
  return !hasHardwareAxes(kernel);
}

/// How many times each element is computed if `variable` is not stored. Nothing
/// if it has other uses than reads.
static std::optional<double> countRepeats(KernelSets &sets, VariableOp variable,
                                          InstructionOp writer) {
  double repeats = 0;
  SmallVector<Access> seen;
  for (Operation *user : variable->getUsers()) {
    if (isa<StoreOp>(user))
      continue;
    if (!isa<LoadOp>(user))
      return std::nullopt;
    Access read = accessOf(user);
    SmallVector<Value> loops = read.getInames();
    if (llvm::any_of(seen, [&](const Access &other) {
          return other.getInames() == loops &&
                 llvm::equal(other.indices, read.indices, areEquivalent);
        }))
      continue;
    seen.push_back(read);
    double instances = 1, elements = 1;
    for (Value iname : loops)
      if (!writer.isWithin(iname))
        instances *=
            double(constantLength(sets, iname).value_or(int64_t(longLoop)));
    for (Value iname : writer.getWithin())
      if (!llvm::is_contained(loops, iname))
        elements *=
            double(constantLength(sets, iname).value_or(int64_t(longLoop)));
    repeats += instances / std::max(elements, 1.0);
  }
  return repeats;
}

/// Why `variable` is better computed where it is read; empty if it is not.
static StringRef whyInline(Script &script, KernelSets &sets,
                           VariableOp variable) {
  SmallVector<InstructionOp> writers = writersOf(variable);
  if (!variable.isTemporary() || writers.size() != 1 ||
      writtenVariables(writers[0]).size() != 1 ||
      loopsOf(writers[0]).size() > writers[0].getWithin().size())
    return "";
  InstructionOp writer = writers[0];
  std::optional<double> repeats = countRepeats(sets, variable, writer);
  auto cost = double(countOperations(writer));
  if (!repeats || *repeats == 0)
    return "";
  if (variable.getRank()) {
    bool isCheap =
        *repeats <= 1 ||
        cost * *repeats <=
            double(script.choose("recompute",
                                 {script.machine.isGpu ? 64 : 30, 0, 200}));
    return isCheap ? "Computing this temporary where it is read costs less "
                     "than storing it."
                   : "";
  }
  // A scalar stays where it saves work, unless it keeps loops from being
  // nested.
  bool readsTemporary = llvm::any_of(readVariables(writer), [](Value v) {
    return asVariable(v).isTemporary();
  });
  bool isApart = llvm::any_of(variable->getUsers(), [&](Operation *user) {
    return user->getParentOfType<InstructionOp>().getWithin().size() >
           writer.getWithin().size();
  });
  return isApart && cost <= 12 &&
                 (!readsTemporary || writer.getWithin().empty())
             ? "Without this cheap scalar, the loops around its uses can form "
               "one grid."
             : "";
}

/// The loops in which `instruction` updates one element.
static Names findUpdateLoops(InstructionOp instruction) {
  auto stores = instruction.getBody()->getOps<StoreOp>();
  if (!llvm::hasSingleElement(stores) ||
      !readVariables(instruction).contains((*stores.begin()).getVariable()))
    return {};
  Access store = accessOf(*stores.begin());
  // The target's other instructions mark off the loops that it outlasts.
  Names loops;
  for (Value iname : instruction.getWithin())
    if (!isSubscriptedBy(store, iname) &&
        llvm::none_of(store.variable->getUsers(), [&](Operation *user) {
          auto other = user->getParentOfType<InstructionOp>();
          return other && other != instruction && other.isWithin(iname);
        }))
      loops.push_back(nameOf(iname).str());
  return loops;
}

void inlineProducers(Script &script) {
  KernelOp kernel = script.getKernel();
  if (kernel.list<InstructionOp>().size() > maxRewritten)
    return;
  Names temporaries;
  for (InstructionOp instruction :
       llvm::to_vector(InstructionOrder(kernel).getSorted()))
    llvm::append_range(temporaries,
                       namesOf(writtenVariables(instruction).getArrayRef()));
  // Inlining would give a value to a read that has none, and so hide the error.
  std::optional<bool> isValid;
  auto mayInline = [&] {
    return isValid ? *isValid : isValid.emplace(succeeded(checkKernel(kernel)));
  };
  for (const std::string &name : temporaries) {
    VariableOp variable = KernelNames(kernel).findVariable(name);
    KernelSets sets(kernel);
    if (StringRef reason = variable ? whyInline(script, sets, variable) : "";
        !reason.empty() && mayInline())
      script.attempt([&] {
        return script.run("assignment-to-subst", {{"lhs-name", name}},
                          reason) &&
               script.run("expand-subst", {}, reason);
      });
  }
  SmallVector<InstructionOp> instructions = kernel.list<InstructionOp>();
  for (InstructionOp instruction : llvm::reverse(instructions))
    if (Names loops = findUpdateLoops(instruction); !loops.empty())
      script.run("update-to-reduction",
                 {{"insn-match", matching(instruction.getName().str())},
                  {"inames", loops}},
                 "An update in a loop is a reduction, whose terms may be taken "
                 "in any order.");
}

} // namespace mlir::loopy
