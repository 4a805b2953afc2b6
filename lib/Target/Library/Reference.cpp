// Chooses and lowers the kernels that `loopy-run --check` compares with.

#include "Reference.h"

#include "WideSums.h"

#include "LoopyDialect/Analysis/LoopNesting.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Conversion/ToLoopyPasses.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::loopy {

using runtime::Argument;
using runtime::Signature;

template <typename Named>
static const Named *findByName(const std::vector<Named> &items,
                               StringRef name) {
  auto found = llvm::find_if(
      items, [&](const Named &item) { return StringRef(item.name) == name; });
  return found == items.end() ? nullptr : &*found;
}

/// Whether `written` can be run on the arguments of `scheduled`. A scalar that
/// a pass fixed must follow from a shape.
static bool takesSameArguments(const Signature &written,
                               const Signature &scheduled) {
  DenseSet<size_t> inShapes;
  for (const Argument &argument : written.arguments)
    for (const std::optional<runtime::Expr> &extent : argument.shape)
      if (extent)
        inShapes.insert_range(extent->getArguments());
  for (auto [position, argument] : llvm::enumerate(written.arguments)) {
    const Argument *other = findByName(scheduled.arguments, argument.name);
    if (other ? other->type != argument.type ||
                    other->shape.size() != argument.shape.size()
              : !inShapes.contains(position))
      return false;
  }
  return true;
}

/// Whether `parts`, called in turn, give the outputs of `scheduled`.
static bool standIn(ArrayRef<const Signature *> parts,
                    const Signature &scheduled) {
  auto isWritten = [&](const Argument &argument) {
    return llvm::any_of(parts, [&](const Signature *part) {
      const Argument *other = findByName(part->arguments, argument.name);
      return other && other->isOutput;
    });
  };
  return llvm::all_of(parts,
                      [&](const Signature *part) {
                        return takesSameArguments(*part, scheduled);
                      }) &&
         llvm::all_of(scheduled.arguments, [&](const Argument &argument) {
           return !argument.isOutput || isWritten(argument);
         });
}

/// Whether `write` fills a temporary afresh for each value of `iname`.
static bool hasOwnCopies(Access write, Value iname) {
  if (!write.variable.isTemporary() ||
      write.variable.getSpace() == AddressSpace::Global)
    return false;
  SetVector<Value> sources(write.indices.begin(), write.indices.end());
  for (size_t i = 0; i < sources.size(); ++i)
    if (Operation *op = sources[i].getDefiningOp();
        op && write.instruction->isAncestor(op))
      op->walk([&](Operation *in) { sources.insert_range(in->getOperands()); });
  return !sources.contains(iname);
}

namespace {

/// Finds data flow that only a barrier makes right. An instruction that depends
/// on another sees all instances of it along a hardware iname, but in a
/// sequential loop only the earlier ones.
class BarrierFinder {
public:
  explicit BarrierFinder(KernelOp kernel) : sets(kernel), nesting(sets) {}

  /// An array whose contents depend on that difference, or null.
  VariableOp find() {
    llvm::MapVector<Attribute, SmallVector<Access>> accessesOf;
    for (InstructionOp instruction : sets.getKernel().getOps<InstructionOp>())
      for (Access &access : collectAccesses(instruction, sets))
        if (!llvm::all_of(access.indices, [](Value index) {
              return matchPattern(index, m_Constant());
            }))
          accessesOf[access.variable.getStorageName()].push_back(access);
    for (auto &[storage, accesses] : accessesOf) {
      auto writes = llvm::filter_to_vector(
          accesses, [](const Access &access) { return access.isWrite; });
      for (Access &access : accesses)
        if (!access.isWrite && readsTooEarly(access, writes))
          return access.variable;
      for (Access &access : accesses)
        for (const Access &write : writes)
          if (crossesTaggedLoop(write, access) ||
              crossesTaggedLoop(access, write))
            return access.variable;
    }
    return {};
  }

private:
  SmallVector<Value> getSharedLoops(const Access &a, const Access &b) {
    SmallVector<Value> others = b.getInames();
    return nesting.sort(llvm::filter_to_vector(a.getInames(), [&](Value iname) {
      return llvm::is_contained(others, iname);
    }));
  }

  /// The conflicts in which `later`, though it depends on `earlier`, is in an
  /// earlier iteration of `loops`. Null if there is no such dependency.
  isl::Set findBackward(const Access &earlier, const Access &later,
                        ArrayRef<Value> loops) {
    if (loops.empty() || areTriviallyDisjoint(earlier, later) ||
        !sets.getOrder().precedes(earlier.instruction, later.instruction))
      return {};
    return findConflicts(sets, later, earlier).set &
           earlierIteration(sets, loops);
  }

  bool crossesTaggedLoop(const Access &earlier, const Access &later) {
    SmallVector<Value> tagged;
    SmallVector<Value> sequential;
    const Access &write = earlier.isWrite ? earlier : later;
    for (Value iname : getSharedLoops(earlier, later))
      (asIname(iname).isSequential() || hasOwnCopies(write, iname) ? sequential
                                                                   : tagged)
          .push_back(iname);
    isl::Set backward = findBackward(earlier, later, tagged);
    return backward &&
           isl::isEmpty(backward & sameIteration(sets, sequential)) !=
               isl::Answer::Yes;
  }

  /// Whether an element that is no input is read before anything writes it.
  /// Tags from later passes are what can give such a kernel a meaning.
  bool readsTooEarly(Access &read, ArrayRef<Access> writes) {
    if (!read.variable.isTemporary() && read.variable.getRole() != Role::Output)
      return false;
    auto forRead = [&](const isl::Set &pairs, const Access &write) {
      return isl::projectOut(pairs, sets.ids(write.getInames(), 1));
    };
    isl::Set early;
    for (const Access &write : writes)
      if (isl::Set pairs =
              findBackward(write, read, getSharedLoops(write, read)))
        early = early ? early | forRead(pairs, write) : forRead(pairs, write);
    if (!early || isl::isEmpty(early) == isl::Answer::Yes)
      return false;
    for (const Access &write : writes) {
      isl::Set pairs = findConflicts(sets, read, write).set;
      isl::Set tooLate = pairs & nesting.happensBefore(read, write);
      early = early - forRead(pairs - tooLate, write);
    }
    return isl::isEmpty(early) != isl::Answer::Yes;
  }

  KernelSets sets;
  LoopNesting nesting;
};

} // namespace

/// Drops the tags, unless the kernel needs them. Gives the reason if so.
static std::string dropTags(KernelOp kernel) {
  dropSchedule(kernel);
  if (VariableOp array = BarrierFinder(kernel).find())
    return ("without its tags the kernel as written has no meaning: '" +
            array.getName() + "' needs a barrier")
        .str();
  for (InameOp iname : kernel.getOps<InameOp>())
    iname.removeTagAttr();
  return "";
}

/// Gives `reference` the signatures that stand in for `scheduled`, or else says
/// why there are none.
static std::string matchKernels(ReferenceModule &reference,
                                const History::Stage &stage,
                                const Signatures &scheduled) {
  ModuleOp module = *reference.lowered;
  ThreadDiagnosticHandler quiet(module.getContext(),
                                [](Diagnostic &) { return success(); });
  Signatures written = getSignatures(module).value_or(Signatures());
  for (const Signature &kernel : scheduled) {
    auto parts =
        llvm::map_to_vector(stage.getParts(kernel.name), [&](StringRef name) {
          return findByName(written, name);
        });
    if (parts.empty() || llvm::is_contained(parts, nullptr))
      return "kernel '" + kernel.name + "' was made by a pass";
    if (!standIn(parts, kernel))
      return "the passes changed the arguments of '" + kernel.name + "'";
    for (const Signature *part : parts)
      for (const Signature *version :
           {part, findByName(written, part->name + runtime::wideSuffix)})
        if (version && !findByName(reference.signatures, version->name))
          reference.signatures.push_back(*version);
  }
  return "";
}

/// Lowers `module`, or gives the reason why it does not serve.
static std::string lowerAlone(ModuleOp module, bool keepsTags) {
  std::string reason;
  ThreadDiagnosticHandler collect(module.getContext(), [&](Diagnostic &error) {
    if (reason.empty() && error.getSeverity() == DiagnosticSeverity::Error)
      reason = (keepsTags ? "the restated kernel cannot run by itself: "
                          : "the kernel as written cannot run in sequence: ") +
               error.str();
  });
  for (KernelOp kernel : module.getOps<KernelOp>()) {
    if (failed(expandAllRules(kernel)))
      return reason;
    if (std::string why = keepsTags ? "" : dropTags(kernel); !why.empty())
      return why;
  }
  return succeeded(lowerToSCF(module)) ? "" : reason;
}

static bool exportQuietly(ModuleOp module) {
  ThreadDiagnosticHandler quiet(module.getContext(),
                                [](Diagnostic &) { return success(); });
  return succeeded(exportFunctions(module));
}

FailureOr<ReferenceModule> buildReference(ArrayRef<History::Stage> stages,
                                          ModuleOp scheduled,
                                          Signatures &signatures) {
  std::string reason;
  for (const History::Stage &stage : stages) {
    ReferenceModule reference = {stage.module.get().clone(), {}};
    if (!exportQuietly(*reference.lowered)) {
      reason = "the function as written cannot be compiled";
      continue;
    }
    addKernelsWithWideSums(*reference.lowered);
    if (std::string why = matchKernels(reference, stage, signatures);
        !why.empty()) {
      reason = why;
      continue;
    }
    if (std::string why = lowerAlone(*reference.lowered, stage.isRestated);
        !why.empty()) {
      reason = why;
      break;
    }
    for (Signature &signature : reference.signatures) {
      signature.note = stage.isRestated ? "that pass restates it" : reason;
      signature.stage = stage.pass;
    }
    for (Signature &signature : signatures)
      if (stage.parts.contains(signature.name))
        signature.parts = stage.getParts(signature.name);
    return reference;
  }
  ReferenceModule reference = {scheduled.clone(), signatures};
  for (Signature &signature : reference.signatures)
    signature.note = reason;
  // The kernel's own lowering repeats any warning.
  ThreadDiagnosticHandler quiet(
      scheduled.getContext(), [](Diagnostic &message) {
        return success(message.getSeverity() != DiagnosticSeverity::Error);
      });
  if (failed(lowerToSCF(*reference.lowered)))
    return failure();
  return reference;
}

} // namespace mlir::loopy
