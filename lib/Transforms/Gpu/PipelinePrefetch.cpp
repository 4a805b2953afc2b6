// --pipeline-prefetch: fills a local temporary one iteration ahead.
//
//   for k                        t[first % 2, p] = a[first, p]
//     t[p] = a[k, p]      =>     for k
//     use(t[q])                    t[(k + 1) % 2, p] = a[k + 1, p]
//                                  use(t[k % 2, q])

#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Analysis/LoopNesting.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Additions.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Reuse.h"
#include "LoopyDialect/Transforms/Transformation.h"

namespace mlir::loopy {

namespace {

class Pipeline {
public:
  Pipeline(KernelOp kernel, VariableOp buffer, Value loop)
      : additions(kernel), sets(additions.sets), buffer(buffer), loop(loop) {}

  LogicalResult check() {
    return success(succeeded(findAccesses()) && succeeded(checkSources()) &&
                   succeeded(checkLoops()) && succeeded(checkReads()));
  }
  LogicalResult apply();

private:
  LogicalResult refuse(Location loc, const Twine &why, StringRef remedy = "");
  LogicalResult findAccesses();
  LogicalResult checkSources();
  LogicalResult checkLoops();
  LogicalResult checkReads();

  /// The iterations of the loop before which `points` has one.
  isl::Set shifted(const isl::Set &points, int64_t distance);
  void addHalves();
  /// Moves `copy` of the fetch to new inames in place of `own`.
  FailureOr<SmallVector<Value>> rehome(InstructionOp copy, StringRef suffix,
                                       const isl::Set &points);
  SmallVector<Value> dependenciesOutsideLoop();

  Additions additions;
  KernelSets &sets;
  VariableOp buffer;
  Value loop;
  InstructionOp fetch;
  Access write;
  SmallVector<Access> reads;
  /// The fetch's inames: `loop` and those around it, and the rest.
  SmallVector<Value> shared, own;
  isl::PwAff first;
};

} // namespace

LogicalResult Pipeline::refuse(Location loc, const Twine &why,
                               StringRef remedy) {
  InFlightDiagnostic error = emitError(loc);
  error << "cannot pipeline '" << buffer.getName() << "' along '"
        << nameOf(loop) << "': " << why.str();
  if (!remedy.empty())
    error.attachNote() << remedy;
  return error;
}

LogicalResult Pipeline::findAccesses() {
  if (!buffer.isTemporary() || buffer.getSpace() != AddressSpace::Local ||
      buffer.getBaseStorage())
    return refuse(buffer.getLoc(),
                  "it is not a local temporary with storage of its own",
                  "prefetch with temporary-address-space=local");
  for (Operation *user : buffer->getUsers()) {
    auto instruction = user->getParentOfType<InstructionOp>();
    auto load = dyn_cast<LoadOp>(user);
    auto store = dyn_cast<StoreOp>(user);
    if (user->getParentOfType<RuleOp>())
      return refuse(user->getLoc(), "a rule reads it",
                    "expand the rule first, with --expand-subst");
    if (!(load && !load.getLinear()) && !(store && !store.getLinear()))
      return refuse(user->getLoc(), "it is used other than by its subscripts");
    Access access{user, instruction, buffer,
                  user->getOperands().take_back(buffer.getRank())};
    access.isWrite = bool(store);
    if (!llvm::is_contained(access.getInames(), loop))
      return refuse(user->getLoc(), "it is used outside that loop");
    if (store && (fetch || writtenVariables(instruction).size() > 1))
      return refuse(user->getLoc(),
                    "it is not filled by one instruction of its own");
    if (store)
      std::tie(fetch, write) = std::pair(instruction, access);
    else
      reads.push_back(access);
  }
  if (!fetch || reads.empty())
    return refuse(buffer.getLoc(), "it is not both filled and read");
  return success();
}

LogicalResult Pipeline::checkSources() {
  if (loopsOf(fetch).size() > fetch.getWithin().size() ||
      fetch.walk([](ApplyOp) { return WalkResult::interrupt(); })
          .wasInterrupted())
    return refuse(fetch.getLoc(), "it is filled by a reduction or from a rule",
                  "a rule can be expanded first, with --expand-subst");
  SetVector<Value> sources = readVariables(fetch);
  sources.insert_range(sets.dataParameters(fetch.getWithin()));
  // A global barrier keeps a writer's launch from meeting the fetch's.
  auto isApart = [&](InstructionOp writer) {
    InstructionOrder &order = sets.getOrder();
    return llvm::any_of(
        sets.getKernel().getOps<InstructionOp>(), [&](InstructionOp op) {
          return op.getBarrier() && op.getBarrier().isGlobal() &&
                 ((order.precedes(writer, op) && order.precedes(op, fetch)) ||
                  (order.precedes(fetch, op) && order.precedes(op, writer)));
        });
  };
  for (InstructionOp instruction : sets.getKernel().getOps<InstructionOp>()) {
    for (Value written : writtenVariables(instruction))
      if (sources.contains(written) && !isApart(instruction))
        return refuse(instruction.getLoc(), "it depends on '" +
                                                nameOf(written) +
                                                "', which is written here");
    if (BarrierOp barrier = instruction.getBarrier();
        barrier && barrier.isGlobal() && instruction.isWithin(loop))
      return refuse(instruction.getLoc(), "the loop holds a global barrier");
  }
  for (Value source : sources)
    if (asVariable(source).getBaseStorage())
      return refuse(fetch.getLoc(), "it depends on '" + nameOf(source) +
                                        "', which shares its storage");
  return success();
}

isl::Set Pipeline::shifted(const isl::Set &points, int64_t distance) {
  return isl::projectOut(
      sets.rename(points, loop, 1) &
          isl::eq(sets.of(loop, 1), sets.of(loop) + sets.constant(distance)),
      sets.id(loop, 1));
}

LogicalResult Pipeline::checkLoops() {
  if (!asIname(loop).isSequential())
    return refuse(loop.getLoc(), "that loop is not sequential");
  SetVector<Value> others;
  for (InstructionOp instruction : sets.getKernel().getOps<InstructionOp>())
    if (instruction != fetch)
      others.insert_range(loopsOf(instruction));
  SmallVector<Value> sequential;
  for (Value iname : fetch.getWithin()) {
    InameOp op = asIname(iname);
    bool isShared = op.isSequential() && others.contains(iname);
    (isShared || op.isGroup() ? shared : own).push_back(iname);
    if (isShared)
      sequential.push_back(iname);
  }
  if (Value last = LoopNesting(sets).sort(sequential).back(); last != loop)
    return refuse(fetch.getLoc(),
                  "it is filled in the inner loop '" + nameOf(last) + "'",
                  "pipeline along that loop");

  isl::Set iterations = sets.instances(shared) & sets.assumptions();
  first = leastValue(sets, iterations, loop);
  if (isl_pw_aff_involves_nan(first.get()) != isl_bool_false ||
      isl::isSubset(iterations & isl::lt(first, sets.of(loop)),
                    shifted(iterations, -1)) != isl::Answer::Yes)
    return refuse(loop.getLoc(), "that loop may have gaps");
  return success();
}

LogicalResult Pipeline::checkReads() {
  Estimate written = footprint(sets, write);
  if (!written.isExact)
    return refuse(write.op->getLoc(),
                  "which elements are filled depends on data");
  isl::Set filled = isl::projectOut(written.set, sets.ids(own));
  for (const Access &read : reads) {
    SmallVector<Value> inames = read.getInames();
    auto inner = llvm::filter_to_vector(inames, [&](Value iname) {
      return !llvm::is_contained(shared, iname);
    });
    isl::Set needed =
        isl::projectOut(footprint(sets, read).set, sets.ids(inner));
    if (inner.size() + shared.size() != inames.size() ||
        !sets.getOrder().precedes(fetch, read.instruction) ||
        isl::isSubset(needed & sets.assumptions(), filled) != isl::Answer::Yes)
      return refuse(read.op->getLoc(),
                    "this may read what its own iteration has not filled");
  }
  isl::Set twice = findConflicts(sets, write, write).set &
                   sameIteration(sets, shared) & earlierIteration(sets, own);
  if (isl::isEmpty(twice) != isl::Answer::Yes)
    return refuse(write.op->getLoc(), "an iteration fills an element twice");
  return success();
}

void Pipeline::addHalves() {
  Layout layout = buffer.getLayout();
  layout.insertSlowestAxis(0, getAffineConstantExpr(2, buffer.getContext()));
  buffer.setLayout(layout);
  buffer.removeAxisNamesAttr();
  for (Operation *user : llvm::to_vector(buffer->getUsers())) {
    ImplicitLocOpBuilder b(user->getLoc(), user);
    Value half = ModOp::create(b, loop, arith::ConstantIndexOp::create(b, 2));
    user->insertOperands(isa<StoreOp>(user) ? 2 : 1, half);
  }
}

FailureOr<SmallVector<Value>>
Pipeline::rehome(InstructionOp copy, StringRef suffix, const isl::Set &points) {
  SmallVector<Value> inames;
  for (Value old : own) {
    Value fresh = additions.addIname(old.getLoc(), nameOf(old) + suffix,
                                     asIname(old).getTagAttr());
    old.replaceUsesWithIf(fresh, [&](OpOperand &use) {
      return copy->isAncestor(use.getOwner());
    });
    inames.push_back(fresh);
  }
  // A domain needs an iname, also where it only leaves out an iteration.
  isl::Set range = substitute(sets, points, own, inames);
  if (inames.empty()) {
    inames.push_back(
        additions.addIname(loop.getLoc(), buffer.getName() + "_once" + suffix));
    copy.addIname(inames[0]);
    range = range & isl::eq(sets.of(inames[0]), sets.constant(0));
  }
  OpBuilder builder = additions.declare();
  if (!sets.createDomain(builder, copy.getLoc(), inames, range))
    return reportHardDomain(sets.getKernel(), fetch.getWithin());
  return inames;
}

SmallVector<Value> Pipeline::dependenciesOutsideLoop() {
  SetVector<Value> reached(llvm::from_range, fetch.getAfter());
  SmallVector<Value> outside;
  for (size_t next = 0; next < reached.size(); ++next) {
    InstructionOp earlier = asInstruction(reached[next]);
    if (earlier.isWithin(loop))
      reached.insert_range(earlier.getAfter());
    else
      outside.push_back(earlier);
  }
  return outside;
}

LogicalResult Pipeline::apply() {
  isl::Set points = sets.instances(fetch.getWithin());
  isl::Set firstPoints =
      isl::projectOut(points & isl::eq(sets.of(loop), first), sets.id(loop));
  SmallVector<Value> outer = shared;
  llvm::erase(outer, loop);
  isl::Set around = sets.instances(outer) & sets.assumptions();
  isl::Set nextPoints = isl::gist(shifted(points, 1), sets.instances(shared));
  addHalves();

  SmallVector<Value> within = fetch.getWithin();
  llvm::erase(within, loop);
  InstructionOp opening = additions.addInstruction(
      fetch, fetch.getName() + "_first", within, dependenciesOutsideLoop());
  opening.getBody()->erase();
  IRMapping mapping;
  fetch.getPredicate().cloneInto(&opening.getPredicate(), mapping);
  fetch.getRegion().cloneInto(&opening.getRegion(), mapping);
  shareAttributes(fetch, opening);
  fetch.addDependency(opening);

  bool isBuilt = true;
  replaceValueUses(
      loop,
      [&](OpBuilder &builder, Location loc) {
        Value value = buildFunction(builder, loc, first, around);
        isBuilt &= bool(value);
        return value ? value : loop;
      },
      [&](Operation *user) { return opening->isAncestor(user); });
  replaceValueUses(
      loop,
      [&](OpBuilder &builder, Location loc) -> Value {
        return arith::AddIOp::create(
            builder, loc, loop,
            arith::ConstantIndexOp::create(builder, loc, 1));
      },
      [&](Operation *user) { return fetch->isAncestor(user); });
  if (!isBuilt)
    return reportHardDomain(sets.getKernel(), loop);

  auto oldNames = llvm::map_to_vector(
      own, [](Value iname) { return asIname(iname).getNameAttr(); });
  if (failed(rehome(opening, "_first", isl::gist(firstPoints, around))))
    return failure();
  FailureOr<SmallVector<Value>> inames = rehome(fetch, "_next", nextPoints);
  sets.refresh();
  if (failed(inames) || failed(eraseUnusedInames(sets, own)))
    return failure();
  // Inames that were the fetch's alone keep their names.
  KernelNames names(sets.getKernel());
  for (auto [iname, name] : llvm::zip(*inames, oldNames))
    if (!names.isTaken(name))
      asIname(iname).setNameAttr(name);
  return success();
}

FailureOr<SmallVector<InstructionOp>>
pipelinePrefetch(Transaction &edit, ArrayRef<VariableOp> temporaries,
                 Value loop) {
  auto step = [&](Changes &changes) {
    changes.rebuilt.assign(temporaries);
    changes.changesPoints = true;
    return success(llvm::all_of(temporaries, [&](VariableOp buffer) {
      Pipeline pipeline(edit.getKernel(), buffer, loop);
      return succeeded(pipeline.check()) && succeeded(pipeline.apply());
    }));
  };
  return edit.collect<InstructionOp>([&] {
    return edit.apply("pipeline-prefetch",
                      "pipelining along '" + nameOf(loop) + "'", step);
  });
}

const Transformation PipelinePrefetchTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      if (arguments.items("temporary-names").empty() ||
          arguments.items("iname").empty())
        return arguments.reject()
               << "--pipeline-prefetch needs 'temporary-names' and 'iname'";
      auto temporaries = arguments.variables("temporary-names");
      InameOp loop = arguments.iname("iname");
      return arguments
                 ? LogicalResult(pipelinePrefetch(edit, temporaries, loop))
                 : failure();
    },
    [](Arguments &arguments) {
      return arguments.hasInames("iname") &&
             arguments.hasVariables("temporary-names");
    }};

} // namespace mlir::loopy
