// Keeps the part of an array that some loops update in a temporary.

#include "DataFlow.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Language/ExpressionBuilder.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/ReusePasses.h"
#include "StackMatch.h"
#include "Staging.h"

namespace mlir::loopy {

#define GEN_PASS_DEF_BUFFERARRAY
#include "LoopyDialect/Transforms/ReusePasses.h.inc"

namespace {

class Buffering {
public:
  Buffering(VariableOp array, const BufferArrayOptions &options)
      : kernel(array.getParentOp()), array(array), options(options),
        loc(array.getLoc()), names(kernel), sets(kernel) {}

  LogicalResult run();

private:
  /// An access that goes to the buffer.
  struct Use {
    Site site;
    SmallVector<Reference, 1> references;
  };
  /// The instruction that fills the buffer, or the one that drains it.
  struct Stage {
    InstructionOp instruction;
    SmallVector<Value> inames;
    /// Whether its expression reads the array.
    bool readsBase = false;
  };

  InFlightDiagnostic refuse(Location at) {
    return emitError(at) << "cannot buffer '" << array.getName() << "': ";
  }
  LogicalResult readSites();
  LogicalResult findFootprint();
  LogicalResult createBuffer();
  LogicalResult createLoops(Stage &stage, StringRef role, Operation *next);
  LogicalResult fill(Stage &stage, StringRef text, bool isInit);
  LogicalResult keepAtomicity();
  LogicalResult orderStages(DataFlow &flow);
  LogicalResult checkWriteBack(DataFlow &flow, ArrayRef<Conflict> overwritten);
  LogicalResult replaceUses();

  KernelOp kernel;
  VariableOp array, buffer;
  const BufferArrayOptions &options;
  Location loc;
  KernelNames names;
  KernelSets sets;
  ExpandedView view{sets};
  SmallVector<Value> sweep;
  SmallVector<Use, 0> uses;
  SmallVector<InstructionOp> users;
  std::optional<Footprint> footprint;
  Stage init, drain;
};

} // namespace

LogicalResult Buffering::readSites() {
  auto sites = isolateSites(kernel, options.within, [&](Operation *op) {
    return isa<LoadOp, StoreOp>(op) &&
           llvm::is_contained(op->getOperands(), array.getResult());
  });
  if (failed(sites) || failed(view.addSites(*sites)))
    return failure();
  for (auto [number, site] : llvm::enumerate(*sites)) {
    Use use = {site};
    for (Operation *image : view.imagesOf(number))
      if (Access access = accessOf(image); !access.isLinear)
        if (auto reference = Reference::of(sets, image, access.indices, sweep))
          use.references.push_back(*reference);
    if (!use.references.empty())
      uses.push_back(use);
    else if (isa<StoreOp>(site.op))
      return refuse(site.op->getLoc())
             << "this store has no affine subscript for each axis";
  }
  return success();
}

/// The reads that decide where the buffer lies when `use` is reached.
static SmallVector<Access> readsOfBase(const Reference &use,
                                       const SetVector<Value> &bounds) {
  SmallVector<Access> reads;
  for (const Subscript &subscript : use.subscripts)
    for (const Term &term : subscript.offset)
      walkExpression(term.value, [&](Operation *op) {
        if (isa<LoadOp>(op))
          reads.push_back(accessOf(op));
      });
  for (Value bound : bounds)
    reads.push_back({use.op, accessOf(use.op).instruction, asVariable(bound)});
  return reads;
}

LogicalResult Buffering::findFootprint() {
  SmallVector<Reference, 0> stores;
  SetVector<Value> outer;
  for (const Use &use : uses) {
    if (!isa<StoreOp>(use.site.op))
      continue;
    const Reference &store = stores.emplace_back(use.references[0]);
    if (!store.hasSameOffsets(stores[0]))
      return refuse(use.site.op->getLoc())
             << "the subscripts of its stores differ in more than affine terms";
    outer.insert_range(store.getSubscriptInames());
    // Groups and work-items that update the same elements each get a buffer.
    for (Value iname : store.inames)
      if (accessOf(store.op).isAtomic && asIname(iname).isHardware())
        outer.insert(iname);
  }
  if (stores.empty()) {
    InFlightDiagnostic error = refuse(kernel.getLoc());
    error << "no chosen instruction writes it";
    error.attachNote() << "--add-prefetch holds what is only read";
    return error;
  }
  SetVector<Value> bounds(llvm::from_range,
                          sets.dataParameters(outer.getArrayRef()));
  for (Access &read : readsOfBase(stores[0], bounds))
    outer.insert_range(inheritedInames(read.variable));
  outer.set_subtract(sweep);
  footprint =
      Footprint::compute(sets, array, stores, sortLike(stores[0], outer),
                         options.fetchBoundingBox);
  if (!footprint)
    return failure();
  auto isCovered = [&](const Reference &reference) {
    auto isAround = [&](Value iname) {
      return llvm::is_contained(reference.inames, iname);
    };
    return llvm::all_of(outer, isAround) && footprint->covers(reference);
  };
  for (const Reference &store : stores)
    if (!isCovered(store))
      return refuse(store.op->getLoc()) << "this store is not within all of "
                                        << quotedNames(footprint->getOuter());
  llvm::erase_if(uses, [&](const Use &use) {
    return !llvm::all_of(use.references, isCovered);
  });
  users = instructionsOf(
      llvm::map_to_vector(uses, [](const Use &use) { return use.site; }));
  loc = users.front().getLoc();
  return success();
}

LogicalResult Buffering::createBuffer() {
  FailureOr<AddressSpaceAttr> space =
      parseSpaceOption(kernel, options.temporaryAddressSpace.empty()
                                   ? options.temporaryScope
                                   : options.temporaryAddressSpace);
  if (failed(space))
    return failure();
  OpBuilder builder = declarationBuilder(kernel);
  buffer = VariableOp::create(
      builder, loc, names.freshName(array.getName() + "_buf"), Role::Temporary,
      array.getDtype(), footprint->getLayout());
  buffer.setSpaceAttr(*space);
  return success();
}

/// Creates the empty instruction of `stage` before `next`.
LogicalResult Buffering::createLoops(Stage &stage, StringRef role,
                                     Operation *next) {
  FailureOr<TagAttr> tag = parseInameTag(kernel, options.defaultTag);
  if (failed(tag))
    return failure();
  OpBuilder builder = declarationBuilder(kernel);
  for (unsigned axis = 0; axis < array.getRank(); ++axis) {
    std::string name = freshNumberedName(
        names, array.getName() + "_" + role + "_" + axisLabel(array, axis));
    if (llvm::is_contained(footprint->getKeptAxes(), axis))
      stage.inames.push_back(InameOp::create(builder, loc, name, *tag));
  }
  SmallVector<Value> within(footprint->getOuter());
  llvm::append_range(within, stage.inames);
  builder.setInsertionPoint(kernel.getBody(), next ? Block::iterator(next)
                                                   : kernel.getBody()->end());
  stage.instruction = InstructionOp::create(
      builder, loc, names.freshId(role + "_" + array.getName()), within);
  return success();
}

LogicalResult Buffering::fill(Stage &stage, StringRef text, bool isInit) {
  OpBuilder builder = OpBuilder::atBlockEnd(stage.instruction.getBody());
  SmallVector<Value> element;
  for (const Subscript &subscript : footprint->elementAt(stage.inames))
    element.push_back(
        subscript.build(builder, loc, builder.getIndexType(), sets.universe()));
  if (llvm::is_contained(element, Value()))
    return refuse(loc) << "isl gave up on a subscript";

  knl::Source source(text, kernel.getLoc());
  const knl::Expr *tree = source.parseExpression();
  knl::ExpressionBuilder expressions(kernel, source);
  Value base = LoadOp::create(builder, loc, array, element);
  expressions.bind("base", base);
  if (!isInit)
    expressions.bind("buffer",
                     LoadOp::create(builder, loc, buffer, stage.inames));
  Value value =
      tree ? expressions.build(builder, *tree, array.getDtype()) : Value();
  if (!value)
    return failure();
  for (Value iname : freeInames(value))
    if (!stage.instruction.isWithin(iname))
      return refuse(kernel.getLoc())
             << "'" << text.str() << "' uses the iname '" << nameOf(iname)
             << "', which is not around the buffer";
  StoreOp::create(builder, loc, value, isInit ? buffer : array,
                  isInit ? stage.inames : element);
  stage.readsBase = !base.use_empty();
  eraseUnusedExpressions(stage.instruction);
  // Writing an untouched element back could undo another work-item's store.
  bool onlyCopiesBack =
      !isInit && text == "buffer" && options.initExpression == "base";
  return confineStage(sets,
                      onlyCopiesBack ? footprint->withoutPadding() : *footprint,
                      stage.instruction, stage.inames);
}

static StoreOp storeOf(InstructionOp stage) {
  return cast<StoreOp>(stage.getBody()->back());
}

/// Moves the atomicity of the updates to the store that drains the buffer.
LogicalResult Buffering::keepAtomicity() {
  for (const Use &use : uses) {
    auto store = dyn_cast<StoreOp>(use.site.op);
    if (!store || store.getAtomic() != Atomicity::Update)
      continue;
    if (drain.instruction && !drain.readsBase) {
      InFlightDiagnostic error = refuse(store.getLoc());
      error << "it is updated atomically";
      error.attachNote() << "give a 'store-expression' such as 'base + buffer'";
      return error;
    }
    if (drain.instruction)
      storeOf(drain.instruction).setAtomic(Atomicity::Update);
    auto sharesBuffer = [&](Value iname) {
      return asIname(iname).isHardware() && !init.instruction.isWithin(iname);
    };
    if (llvm::any_of(use.references[0].inames, sharesBuffer))
      buffer.setAtomic(true);
  }
  return success();
}

/// Checks that draining the buffer undoes no write of another access.
LogicalResult Buffering::checkWriteBack(DataFlow &flow,
                                        ArrayRef<Conflict> overwritten) {
  Access filling = accessOf(storeOf(init.instruction));
  for (const Conflict &conflict : overwritten) {
    const auto &[draining, other, pairs] = conflict;
    isl::Set outside =
        flow.before(draining, other) | flow.after(filling, other);
    if (failed(flow.requireNone(pairs.set - (pairs.set & outside), conflict,
                                "instruction '" +
                                    InstructionOp(other.instruction).getName() +
                                    "' writes it while it is buffered")))
      return failure();
  }
  return success();
}

LogicalResult Buffering::orderStages(DataFlow &flow) {
  DenseSet<Operation *> buffered;
  SmallVector<Access> moved;
  for (const Use &use : uses)
    for (const Reference &reference : use.references) {
      buffered.insert(reference.op);
      moved.push_back(accessOf(reference.op));
      llvm::append_range(
          moved,
          readsOfBase(reference, boundsOf(sets, *footprint, init.instruction)));
    }
  auto variables = llvm::map_to_vector(
      moved, [](Access access) -> Value { return access.variable; });
  if (failed(flow.gather(variables, [&](const Access &access) {
        return !buffered.contains(access.op);
      })))
    return failure();

  // What the buffer starts from, what it ends in, and what it may overwrite.
  SmallVector<Conflict, 0> first, last, overwritten;
  for (const Access &access : moved)
    for (const Conflict &conflict : flow.conflictsOf(access)) {
      bool isElement = access.variable == array;
      if (conflict.other.isWrite)
        first.push_back(conflict);
      if (drain.instruction && (access.isWrite || !isElement))
        last.push_back(conflict);
    }
  if (drain.instruction && !drain.readsBase)
    overwritten = flow.conflictsOf(accessOf(storeOf(drain.instruction)));
  llvm::erase_if(overwritten, [](auto &pair) { return !pair.other.isWrite; });

  flow.orderFirst(init.instruction, first, overwritten);
  if (drain.instruction)
    flow.orderLast(drain.instruction, last, overwritten);
  // Increments that need no order among themselves need none with the store.
  auto commutes = [&](const Conflict &conflict) {
    return drain.readsBase && conflict.other.variable == array &&
           flow.isExempt(conflict);
  };
  llvm::erase_if(first, commutes);
  llvm::erase_if(last, commutes);
  for (const Conflict &conflict : first)
    if (failed(flow.checkSharing(conflict, init.instruction)) ||
        failed(flow.checkMove(conflict, init.instruction)))
      return failure();
  for (const Conflict &conflict : last)
    if (failed(flow.checkMove(conflict, drain.instruction)))
      return failure();
  return success(succeeded(checkWriteBack(flow, overwritten)) &&
                 succeeded(flow.checkNesting(footprint->getOuter())));
}

LogicalResult Buffering::replaceUses() {
  auto sources = llvm::to_vector(llvm::seq<int>(array.getRank()));
  for (const Use &use : uses) {
    Operation *op = use.site.op;
    FailureOr<SmallVector<Value>> indices =
        Placement(*footprint, use.references[0], sources)
            .build(sets, op, accessOf(op).indices);
    if (failed(indices))
      return failure();
    auto redirect = [&](auto access) {
      access.getVariableMutable().assign(buffer);
      access.getIndicesMutable().assign(*indices);
    };
    llvm::TypeSwitch<Operation *>(op).Case<LoadOp, StoreOp>(redirect);
    if (auto store = dyn_cast<StoreOp>(op); store && !buffer.getAtomic())
      store.removeAtomicAttr();
  }
  return success();
}

LogicalResult Buffering::run() {
  FailureOr<SmallVector<Value>> swept =
      readInames(kernel, options.bufferInames);
  if (failed(swept))
    return failure();
  sweep = *swept;
  if (failed(readSites()) || failed(findFootprint()) || failed(createBuffer()))
    return failure();
  DataFlow flow(sets, view, users, "buffer '" + array.getName() + "'");
  if (failed(createLoops(init, "init", users.front())) ||
      failed(fill(init, options.initExpression, true)))
    return failure();
  if (!StringRef(options.storeExpression).equals_insensitive("false") &&
      (failed(createLoops(drain, "store", users.back()->getNextNode())) ||
       failed(fill(drain, options.storeExpression, false))))
    return failure();
  if (failed(keepAtomicity()) || failed(orderStages(flow)))
    return failure();
  view.close();
  return replaceUses();
}

LogicalResult bufferArray(KernelOp kernel, const BufferArrayOptions &options) {
  VariableOp array = KernelNames(kernel).requireVariable(options.varName);
  if (!array)
    return failure();
  return editOrRestore(kernel, [&] {
    if (failed(Buffering(array, options).run()))
      return failure();
    tidyRules(kernel);
    return success();
  });
}

namespace {

struct BufferArrayPass : KernelPass<impl::BufferArrayBase<BufferArrayPass>> {
  using KernelPass::KernelPass;

  bool appliesTo(KernelOp op) override {
    VariableOp array = KernelNames(op).findVariable(varName);
    return array && !writersOf(array).empty() && hasStackMatch(op, within) &&
           hasInames(op, llvm::to_vector(bufferInames));
  }

  LogicalResult transform(KernelOp op) override {
    return bufferArray(op, {varName, llvm::to_vector(bufferInames),
                            initExpression, storeExpression, within, defaultTag,
                            temporaryAddressSpace, temporaryScope,
                            fetchBoundingBox});
  }
};

} // namespace

} // namespace mlir::loopy
