// Frees the loops in which only stores to elements from data may meet.

#include "LoopyDialect/Analysis/LoopSurvey.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "Stages.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::loopy {

/// On a CPU, the atomic update of a claim costs about so many operations.
static constexpr int64_t claimCost = 64;

/// The array of the stores that may meet in `name`; empty if something else is
/// in the way, and nothing if nothing is.
static std::optional<std::string> findScatter(Script &script, StringRef name) {
  LoopSurvey &survey = script.getSurvey();
  std::optional<Dependence> carried =
      survey.findCarried(survey.names.findIname(name), {});
  if (!carried)
    return std::nullopt;
  return carried->first.isWrite && carried->second.isWrite &&
                 !carried->pairs.isExact
             ? carried->first.variable.getName().str()
             : "";
}

void claimScatters(Script &script) {
  struct Tally {
    int64_t operations = 0, scatters = 0;
  };
  std::map<std::string, Tally> loops;
  LoopSurvey &survey = script.getSurvey();
  KernelSets &sets = survey.flow.getSets();
  for (InstructionOp instruction : survey.getKernel().getOps<InstructionOp>()) {
    SmallVector<Value> nest = survey.nestOf(instruction);
    if (nest.empty())
      continue;
    Tally &tally = loops[nameOf(nest[0]).str()];
    bool isRagged =
        !sets.dataParameters(loopsOf(instruction).getArrayRef()).empty();
    tally.operations +=
        countOperations(instruction) * (isRagged ? int64_t(raggedLoop) : 1);
    for (StoreOp store : instruction.getBody()->getOps<StoreOp>())
      tally.scatters +=
          !store.getAtomic() && !store.getIndices().empty() &&
          store.getVariableOp().getEffectiveSpace() == AddressSpace::Global &&
          (isRagged || !llvm::all_of(store.getIndices(), [&](Value index) {
             return bool(sets.affine(index));
           }));
  }
  for (const auto &loop : loops)
    if (auto [operations, scatters] = loop.second;
        scatters &&
        (script.machine.isGpu || operations >= claimCost * scatters))
      script.attempt([&] {
        llvm::StringSet<> claimed;
        while (std::optional<std::string> array =
                   findScatter(script, loop.first))
          if (array->empty() || !claimed.insert(*array).second ||
              !script.run("claim-stores",
                          {{"var-name", *array}, {"iname", loop.first}},
                          "Data chooses where these stores go, so the last one "
                          "claims each element first."))
            return false;
        return true;
      });
}

} // namespace mlir::loopy
