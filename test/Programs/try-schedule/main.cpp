// try-schedule SGEMM.knl [COUNT]: applies the tuned GPU schedule of a matrix
// product through the typed API, and undoes it. With a count it prints the
// least processor time of that many rounds, and else the scheduled kernel.

#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Tools/Driver.h"
#include "LoopyDialect/Tools/Registration.h"
#include "LoopyDialect/Transforms/Arrays.h"
#include "LoopyDialect/Transforms/Launches.h"
#include "LoopyDialect/Transforms/Loops.h"
#include "LoopyDialect/Transforms/Reuse.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Support/DebugStringHelper.h"
#include "mlir/Support/FileUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include <ctime>

using namespace mlir;
using namespace mlir::loopy;

static void require(bool holds, const Twine &what) {
  if (!holds)
    llvm::reportFatalUsageError("failed: " + what);
}

template <typename T>
static T take(FailureOr<T> result) {
  require(succeeded(result), "a step");
  return *result;
}

namespace {
/// Found once, and used again after each undo.
struct Handles {
  InameOp i, j, k;
  VariableOp a, b;
};
} // namespace

static void schedule(Transaction &edit, Handles of) {
  auto split = [&](Value iname, int64_t length, Tag outer, Tag inner) {
    return take(splitIname(edit, iname, length, {outer, inner}));
  };
  Halves i = split(of.i, 128, Tag::group(1), {});
  Halves j = split(of.j, 128, Tag::group(0), {});
  Halves k = split(of.k, 32, {}, {});
  Precomputing tile;
  tile.outer = {i.outer, j.outer, k.outer};
  tile.space = AddressSpace::Local;
  tile.sweep = {i.inner, k.inner};
  Staged a = take(addPrefetch(edit, of.a, tile));
  tile.sweep = {k.inner, j.inner};
  Staged b = take(addPrefetch(edit, of.b, tile));
  require(succeeded(tagArrayAxes(edit, a.temporary, {"f", "f"})), "a layout");

  split(split(i.inner, 4, {}, TagKind::Ilp).outer, 16, TagKind::Ilp,
        Tag::local(1));
  split(split(j.inner, 4, {}, TagKind::Ilp).outer, 16, TagKind::Ilp,
        Tag::local(0));
  split(a.fill.inames[1], 16, TagKind::Unroll, Tag::local(0));
  split(a.fill.inames[0], 16, TagKind::Unroll, Tag::local(1));
  split(split(b.fill.inames[1], 4, {}, TagKind::Vector).outer, 16,
        TagKind::Unroll, Tag::local(0));
  split(b.fill.inames[0], 16, TagKind::Unroll, Tag::local(1));
  split(k.inner, 16, {}, TagKind::Unroll);
  take(pipelinePrefetch(edit, {a.temporary, b.temporary}, k.outer));
  require(succeeded(setResidentGroups(edit, 2)), "resident groups");
}

/// A refused step leaves the steps before it, and a commit is not undone.
static void checkPartialUndo(KernelOp kernel, Handles of) {
  Transaction edit(kernel);
  Halves i = take(splitIname(edit, of.i, 4));
  std::string split = debugString(kernel);
  require(failed(joinInames(edit, {i.inner, of.k})), "a refusal");
  require(debugString(kernel) == split, "a refusal changes nothing");
  require(succeeded(edit.commit()), "a commit");
  take(splitIname(edit, i.outer, 2));
  edit.undo();
  require(debugString(kernel) == split && i.outer.getName() == "i_outer",
          "undoing stops at the commit");
}

int main(int argc, char **argv) {
  int rounds = 2;
  require(argc == 2 || (argc == 3 && llvm::to_integer(argv[2], rounds)),
          "usage");
  DialectRegistry registry;
  registerLoopyDialect(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(openInputFile(argv[1]), SMLoc());
  OwningOpRef<ModuleOp> module = loadModule(sources, &context);
  require(bool(module), "loading");
  KernelOp kernel = *module->getOps<KernelOp>().begin();
  KernelNames names(kernel);
  Handles handles = {names.findIname("i"), names.findIname("j"),
                     names.findIname("k"), names.findVariable("a"),
                     names.findVariable("b")};

  std::string written = debugString(kernel);
  std::clock_t least = std::numeric_limits<std::clock_t>::max();
  for (int round = 0; round < rounds; ++round) {
    std::clock_t start = std::clock();
    Transaction edit(kernel);
    schedule(edit, handles);
    if (argc == 2 && round == 1)
      llvm::outs() << *module << "\n\n";
    edit.undo();
    least = std::min(least, std::clock() - start);
    require(debugString(kernel) == written && succeeded(verify(kernel)),
            "undoing gives the kernel as written");
  }
  if (argc == 3)
    llvm::outs() << double(least) / CLOCKS_PER_SEC << '\n';
  else
    checkPartialUndo(kernel, handles);
}
