// Keeps the part of an array that some loops update in a temporary.

#include "DataFlow.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Language/ExpressionBuilder.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "Staging.h"

namespace mlir::loopy {

namespace {

class Buffering {
public:
  Buffering(VariableOp array, const Staging &how, StringRef initText,
            StringRef storeText)
      : kernel(array.getParentOp()), array(array), how(how), initText(initText),
        storeText(storeText), loc(array.getLoc()), names(kernel), sets(kernel) {
  }

  FailureOr<Staged> run(Changes &changes);

private:
  /// An access that goes to the buffer.
  struct Use {
    Site site;
    SmallVector<Reference, 1> references;
  };
  /// The instruction that fills the buffer, or the one that drains it.
  struct Copy : Stage {
    /// Whether its expression reads the array.
    bool readsBase = false;
  };

  InFlightDiagnostic refuse(Location at) {
    return emitError(at) << "cannot buffer '" << array.getName() << "': ";
  }
  LogicalResult readSites();
  LogicalResult findFootprint();
  void createBuffer();
  void createLoops(Copy &stage, StringRef role, Operation *next);
  LogicalResult fill(Copy &stage, StringRef text, bool isInit);
  bool storesMore();
  LogicalResult keepAtomicity();
  LogicalResult orderStages(DataFlow &flow);
  LogicalResult replaceUses();

  KernelOp kernel;
  VariableOp array, buffer;
  const Staging &how;
  StringRef initText, storeText;
  Location loc;
  KernelNames names;
  KernelSets sets;
  ExpandedView view{sets};
  SmallVector<Use, 0> uses;
  SmallVector<InstructionOp> users;
  std::optional<Footprint> footprint;
  Copy init, drain;
};

} // namespace

LogicalResult Buffering::readSites() {
  auto sites = isolateSites(kernel, how.within, [&](Operation *op) {
    return isa<LoadOp, StoreOp>(op) &&
           llvm::is_contained(op->getOperands(), array.getResult());
  });
  if (failed(sites) || failed(view.addSites(*sites)))
    return failure();
  for (auto [number, site] : llvm::enumerate(*sites)) {
    Use use = {site};
    for (Operation *image : view.imagesOf(number))
      if (Access access = accessOf(image); !access.isLinear)
        if (auto reference =
                Reference::of(sets, image, access.indices, how.sweep))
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
  outer.set_subtract(how.sweep);
  footprint = Footprint::compute(sets, array, stores,
                                 sortLike(stores[0], outer), how.isBoundingBox);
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

void Buffering::createBuffer() {
  OpBuilder builder = declarationBuilder(kernel);
  buffer = VariableOp::create(
      builder, loc, names.freshName(array.getName() + "_buf"), Role::Temporary,
      array.getDtype(), footprint->getLayout());
  buffer.setSpace(how.space);
}

/// Creates the empty instruction of `stage` before `next`.
void Buffering::createLoops(Copy &stage, StringRef role, Operation *next) {
  OpBuilder builder = declarationBuilder(kernel);
  for (unsigned axis = 0; axis < array.getRank(); ++axis) {
    std::string name = freshNumberedName(
        names, array.getName() + "_" + role + "_" + axisLabel(array, axis));
    if (llvm::is_contained(footprint->getKeptAxes(), axis))
      stage.inames.push_back(InameOp::create(builder, loc, name,
                                             how.tag.get(kernel.getContext())));
  }
  SmallVector<Value> within(footprint->getOuter());
  llvm::append_range(within, stage.inames);
  builder.setInsertionPoint(kernel.getBody(), next ? Block::iterator(next)
                                                   : kernel.getBody()->end());
  stage.instruction = InstructionOp::create(
      builder, loc, names.freshId(role + "_" + array.getName()), within);
}

LogicalResult Buffering::fill(Copy &stage, StringRef text, bool isInit) {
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
  bool onlyCopiesBack = !isInit && text == "buffer" && initText == "base";
  return confineStage(sets,
                      onlyCopiesBack ? footprint->withoutPadding() : *footprint,
                      stage.instruction, stage.inames);
}

static StoreOp storeOf(InstructionOp stage) {
  return cast<StoreOp>(stage.getBody()->back());
}

/// Whether an iteration of the outer loops may now store to shared memory that
/// it left alone before.
bool Buffering::storesMore() {
  if (how.space == AddressSpace::Global)
    return true;
  SetVector<Value> bounds = boundsOf(sets, *footprint, init.instruction);
  return drain.instruction &&
         (footprint->isSpeculative() ||
          llvm::any_of(sets.dataParameters(how.sweep),
                       [&](Value bound) { return !bounds.contains(bound); }));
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
  return flow.checkAtomics(first);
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
    Changes::stage(op);
    if (auto store = dyn_cast<StoreOp>(op); store && !buffer.getAtomic())
      store.removeAtomicAttr();
  }
  return success();
}

FailureOr<Staged> Buffering::run(Changes &changes) {
  if (failed(readSites()) || failed(findFootprint()))
    return failure();
  createBuffer();
  DataFlow flow(sets, view, users, "buffer '" + array.getName() + "'");
  createLoops(init, "init", users.front());
  if (failed(fill(init, initText, true)))
    return failure();
  if (!storeText.empty()) {
    createLoops(drain, "store", users.back()->getNextNode());
    if (failed(fill(drain, storeText, false)))
      return failure();
  }
  if (storesMore())
    llvm::for_each(footprint->getOuter(), forgetIndependence);
  if (failed(keepAtomicity()) || failed(orderStages(flow)))
    return failure();
  view.close();
  if (failed(replaceUses()))
    return failure();
  tidyRules(kernel);
  changes.stagings.push_back({buffer, init.instruction, drain.instruction,
                              SmallVector<Value>(footprint->getOuter()),
                              /*isRecomputed=*/false, array});
  return Staged{buffer,
                {init.instruction, init.inames},
                {drain.instruction, drain.inames}};
}

FailureOr<Staged> bufferArray(Transaction &edit, VariableOp array,
                              const Staging &how, StringRef init,
                              StringRef store) {
  FailureOr<Staged> staged;
  auto step = [&](Changes &changes) -> LogicalResult {
    return staged = Buffering(array, how, init, store).run(changes);
  };
  if (failed(edit.apply("buffer-array", "buffering '" + array.getName() + "'",
                        step)))
    return failure();
  return staged;
}

const Transformation BufferArrayTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      VariableOp array = arguments.variable("var-name");
      Staging how = readStaging(arguments, "buffer-inames");
      std::string store = arguments.text("store-expression");
      if (store.empty())
        arguments.reject()
            << "'store-expression' is empty; 'False' writes nothing back";
      if (StringRef(store).equals_insensitive("false"))
        store.clear();
      return arguments
                 ? LogicalResult(bufferArray(edit, array, how,
                                             arguments.text("init-expression"),
                                             store))
                 : failure();
    },
    [](Arguments &arguments) {
      VariableOp array =
          arguments.getNames().findVariable(arguments.text("var-name"));
      return array && !writersOf(array).empty() && hasPlaces(arguments) &&
             arguments.hasInames("buffer-inames");
    }};

} // namespace mlir::loopy
