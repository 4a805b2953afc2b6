// Realizes a scan along a group axis in one launch, whose groups wait for each
// other. They stand in blocks of as many as a group has work-items, here 4:
//
//   group       0   1   2   3       4   5   6   7
//   publishes   t0  t1  t2  t0..3   t4  t5  t6  t0..7
//
// So group 6 needs the three slots before its own, and one work-item waits for
// each. The order of the combinations is the same in every run. A slot holds 32
// bits of a value under a bit that says so, which makes fences unnecessary.

#include "LoopyDialect/Analysis/Collectives.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Collectives.h"
#include "LoopyDialect/Transforms/Inames.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include "Scanner.h"

namespace mlir::loopy {

using namespace arith;

static constexpr unsigned wordBits = 32;
/// The work-items of a group that clears the slots.
static constexpr int64_t clearingItems = 128;

static unsigned countWords(Type type) {
  return llvm::divideCeil(type.getIntOrFloatBitWidth(), wordBits);
}

static SmallVector<Value> encode(ImplicitLocOpBuilder b, ValueRange values) {
  Type wide = b.getI64Type();
  auto number = [&](int64_t n) {
    return buildConstant(b, b.getLoc(), wide, n);
  };
  SmallVector<Value> words;
  for (Value value : values) {
    unsigned bits = value.getType().getIntOrFloatBitWidth();
    if (isa<FloatType>(value.getType()))
      value = BitcastOp::create(b, b.getIntegerType(bits), value);
    if (bits < 64)
      value = ExtUIOp::create(b, wide, value);
    for (unsigned low = 0; low < bits; low += wordBits) {
      Value part = low ? ShRUIOp::create(b, value, number(low)) : value;
      part = AndIOp::create(b, part, number(UINT32_MAX));
      words.push_back(OrIOp::create(b, part, number(1LL << wordBits)));
    }
  }
  return words;
}

static SmallVector<Value> decode(ImplicitLocOpBuilder b, ValueRange words,
                                 TypeRange types) {
  auto number = [&](int64_t n) {
    return buildConstant(b, b.getLoc(), b.getI64Type(), n);
  };
  SmallVector<Value> values;
  for (Type type : types) {
    unsigned bits = type.getIntOrFloatBitWidth();
    Value value = AndIOp::create(b, words[0], number(UINT32_MAX));
    if (bits > wordBits)
      value = OrIOp::create(b, value,
                            ShLIOp::create(b, words[1], number(wordBits)));
    else
      value = TruncIOp::create(b, b.getIntegerType(bits), value);
    values.push_back(isa<FloatType>(type) ? BitcastOp::create(b, type, value)
                                          : value);
    words = words.drop_front(countWords(type));
  }
  return values;
}

class Scanner::LookBack {
public:
  LookBack(Scanner &scanner, ValueRange groups)
      : scanner(scanner), additions(scanner.additions), sets(additions.sets),
        group(scanner.inames[0]), groups(without(groups, group)),
        b(scanner.loc, scanner.loc.getContext()) {
    this->groups.push_back(group);
  }

  FailureOr<std::pair<Cells, InstructionOp>> run(const Cells &own,
                                                 InstructionOp ready);

private:
  InstructionOp open(StringRef role, ValueRange within, ValueRange after) {
    InstructionOp part = scanner.addPart(role, within, after);
    b.setInsertionPointToEnd(part.getBody());
    return part;
  }
  /// Adds the inames of the waiting work-items, and finds the slot of each.
  LogicalResult addItems();
  /// Gives the barrier that ends the launch which does so.
  FailureOr<InstructionOp> clearSlots();
  /// Sets `bits` in one word of the slot at `index`. `keeper` gets the old
  /// word.
  void update(const isl::PwAff &index, size_t word, function_ref<Value()> bits,
              VariableOp keeper = {});
  InstructionOp publish(bool isLast, InstructionOp after,
                        function_ref<Values()> build);
  FailureOr<InstructionOp> wait(InstructionOp after);

  Scanner &scanner;
  Additions &additions;
  KernelSets &sets;
  Value group;
  /// The inames of the rows, and then `group`.
  Values groups, items;
  ImplicitLocOpBuilder b;
  InameBox box;
  int64_t width = 1;
  /// The group's number in its row and in its block, and what an item awaits.
  isl::PwAff position, rank, awaited;
  VariableOp slots;
  SmallVector<VariableOp> words;
};

LogicalResult Scanner::LookBack::addItems() {
  Values locals = llvm::filter_to_vector(
      scanner.inames, [](Value iname) { return asIname(iname).isLocal(); });
  llvm::sort(locals, [](Value x, Value y) {
    return asIname(x).getTagAttr().getNumber() <
           asIname(y).getTagAttr().getNumber();
  });
  isl::PwAff number = sets.constant(0);
  isl::Set points = sets.instances(groups);
  for (Value local : locals) {
    auto [least, greatest] = sets.constantBounds(local);
    int64_t length = *greatest - *least + 1;
    Value item = additions.addIname(b.getLoc(), nameOf(local) + "_waiting",
                                    asIname(local).getTagAttr());
    items.insert(items.begin(), item);
    points = points & isl::le(sets.constant(0), sets.of(item)) &
             isl::lt(sets.of(item), sets.constant(length));
    number = number + sets.of(item) * width;
    width *= length;
  }
  position = sets.of(group) -
             sets.affine(box.lowerBounds.back(), box.layout.parameters);
  rank = position - isl::floorDiv(position, width) * width;
  // The first work-item takes the earliest slot, as the reduction needs it.
  awaited = position - rank + number - sets.constant(1);
  return additions.addDomain(b.getLoc(), items, groups,
                             points & isl::le(sets.constant(0), awaited) &
                                 isl::lt(awaited, position));
}

FailureOr<InstructionOp> Scanner::LookBack::clearSlots() {
  Layout layout = slots.getLayout();
  Values inames;
  isl::Set points = sets.universe();
  for (AffineExpr extent : layout.extents) {
    Value iname = additions.addIname(b.getLoc(), nameOf(group) + "_slot");
    inames.push_back(iname);
    points = points & isl::le(sets.constant(0), sets.of(iname)) &
             isl::lt(sets.of(iname), sets.affine(extent, layout.parameters));
  }
  if (failed(additions.addDomain(b.getLoc(), inames, {}, points)))
    return failure();
  SmallVector<InstructionOp> others = sets.getKernel().list<InstructionOp>();
  InstructionOp clear = open("clear", inames, {});
  StoreOp::create(b, b.getLoc(),
                  buildConstant(b, b.getLoc(), b.getI64Type(), 0), slots,
                  inames);
  Changes unproved;
  std::string stem = nameOf(group).str() + "_slot";
  auto halves = splitLoop(sets, unproved, inames.end()[-2], clearingItems,
                          additions.names.freshName(stem + "_outer"),
                          additions.names.freshName(stem + "_inner"));
  if (failed(halves))
    return failure();
  halves->outer.setTagAttr(Tag::group(0).get(b.getContext()));
  halves->inner.setTagAttr(Tag::local(0).get(b.getContext()));
  InstructionOp barrier = scanner.addLaunchEnd(clear, {});
  for (InstructionOp other : others)
    other.addDependency(barrier);
  return barrier;
}

void Scanner::LookBack::update(const isl::PwAff &index, size_t word,
                               function_ref<Value()> bits, VariableOp keeper) {
  Location loc = b.getLoc();
  Values at = box.buildSubscripts(b, loc, ArrayRef(groups).drop_back());
  at.push_back(buildFunction(b, loc, index, sets.universe()));
  at.push_back(ConstantIndexOp::create(b, word));
  if (keeper)
    StoreOp::create(b, loc, LoadOp::create(b, loc, slots, at), keeper);
  Value old = LoadOp::create(b, loc, slots, at);
  StoreOp::create(b, loc, OrIOp::create(b, old, bits()), slots, at)
      .setAtomic(Atomicity::Update);
}

InstructionOp Scanner::LookBack::publish(bool isLast, InstructionOp after,
                                         function_ref<Values()> build) {
  isl::Set last = isl::eq(rank, sets.constant(width - 1));
  for (size_t word : llvm::seq(words.size())) {
    after = open("publish", groups, after.getResult());
    update(position, word, [&] { return encode(b, build())[word]; });
    eraseUnusedExpressions(after);
    addPredicate(after, [&](OpBuilder &inside) {
      return buildMembership(inside, b.getLoc(),
                             isLast ? last : sets.universe() - last,
                             sets.universe());
    });
  }
  return after;
}

FailureOr<InstructionOp> Scanner::LookBack::wait(InstructionOp after) {
  Location loc = b.getLoc();
  Values within = groups;
  llvm::append_range(within, items);
  Value attempt = additions.addIname(loc, nameOf(group) + "_attempt");
  if (failed(additions.addDomain(loc, attempt, {},
                                 isl::le(sets.constant(0), sets.of(attempt)))))
    return failure();
  VariableOp waits = additions.addTemporary(
      loc, nameOf(group) + "_waits", b.getI1Type(), AddressSpace::Private);
  auto constant = [&](Type type, int64_t n) {
    return buildConstant(b, loc, type, n);
  };
  after = open("begin", within, after.getResult());
  StoreOp::create(b, loc, constant(b.getI1Type(), 1), waits);
  for (VariableOp word : words)
    StoreOp::create(b, loc, constant(b.getI64Type(), 0), word);

  within.push_back(attempt);
  for (auto [number, word] : llvm::enumerate(words)) {
    after = open("poll", within, after.getResult());
    update(awaited, number, [&] { return constant(b.getI64Type(), 0); }, word);
    addPredicate(after, [&](OpBuilder &inside) -> Value {
      return LoadOp::create(inside, loc, waits);
    });
  }
  after = open("test", within, after.getResult());
  Value lacksOne;
  for (VariableOp word : words) {
    Value isEmpty =
        CmpIOp::create(b, CmpIPredicate::eq, LoadOp::create(b, loc, word),
                       constant(b.getI64Type(), 0));
    lacksOne = lacksOne ? OrIOp::create(b, lacksOne, isEmpty) : isEmpty;
  }
  StoreOp::create(b, loc,
                  AndIOp::create(b, LoadOp::create(b, loc, waits), lacksOne),
                  waits);
  return after;
}

FailureOr<std::pair<Scanner::Cells, InstructionOp>>
Scanner::LookBack::run(const Cells &own, InstructionOp ready) {
  Location loc = b.getLoc();
  ScanOp scan = scanner.scan;
  box.measure(sets, groups);
  for (Type type : scan.getResultTypes())
    for (unsigned count = countWords(type); count; --count)
      words.push_back(additions.addTemporary(
          loc, nameOf(group) + "_word", b.getI64Type(), AddressSpace::Private));
  Layout layout = box.layout;
  layout.extents.push_back(b.getAffineConstantExpr(words.size()));
  slots = additions.addTemporary(loc, nameOf(group) + "_slots", b.getI64Type(),
                                 AddressSpace::Global, layout);
  slots.setAtomic(true);
  if (failed(addItems()) || failed(clearSlots()))
    return failure();

  FailureOr<InstructionOp> waited =
      wait(publish(false, ready, [&] { return own.load(b, loc); }));
  if (failed(waited))
    return failure();
  Cells earlier = *scanner.addCells("earlier", AddressSpace::Private);
  InstructionOp gather = open("gather", groups, waited->getResult());
  auto reduce =
      ReduceOp::create(b, loc, scan.getResultTypes(), scan.getKind(), items);
  reduce.setIsUnsigned(scan.getIsUnsigned());
  scanner.combiner.copyDefinitionTo(reduce);
  earlier.store(b, loc, reduce.getResults());
  b.setInsertionPointToEnd(reduce.getBody());
  Values read = llvm::map_to_vector(words, [&](VariableOp word) -> Value {
    return LoadOp::create(b, loc, word);
  });
  YieldOp::create(b, loc, decode(b, read, scan.getResultTypes()));
  return std::pair(earlier, publish(true, gather, [&] {
                     Values first = earlier.load(b, loc);
                     return scanner.combiner.buildCombination(b, loc, first,
                                                              own.load(b, loc));
                   }));
}

FailureOr<std::pair<Scanner::Cells, InstructionOp>>
Scanner::lookBack(ValueRange groups, const Cells &own, InstructionOp ready) {
  return LookBack(*this, groups).run(own, ready);
}

bool Scanner::mayLookBack() {
  auto isGroup = [](Value iname) { return asIname(iname).isGroup(); };
  ArrayRef<Value> tile = ArrayRef(inames).drop_front();
  Values groups = without(instruction.getWithin(), tile);
  if (!instruction.getParentOp()->hasAttr(singlePassMark) || tile.empty() ||
      !asIname(tile[0]).isLocal() || llvm::any_of(tile, isGroup) ||
      !llvm::all_of(groups, isGroup) ||
      !llvm::all_of(scan.getResultTypes(),
                    llvm::IsaPred<IntegerType, FloatType>))
    return false;
  KernelSets &sets = additions.sets;
  InameBox all;
  Values loops = llvm::filter_to_vector(
      tile, [](Value iname) { return !asIname(iname).isLocal(); });
  for (Value item : without(tile, loops))
    if (auto [least, greatest] = sets.constantBounds(item);
        !least || !greatest || !llvm::isInt<12>(*least) ||
        !llvm::isInt<12>(*greatest))
      return false;
  if (!fitsRegisters(loops) || all.measure(sets, groups) ||
      !sets.dataParameters(instruction.getWithin()).empty())
    return false;

  // A group that is missing would be waited for in vain.
  Value group = inames[0];
  size_t axis = llvm::find(groups, group) - groups.begin();
  isl::Set present = sets.instances(groups) & sets.assumptions();
  isl::Set before =
      sets.rename(present, group, 1) &
      isl::lt(sets.of(group), sets.of(group, 1)) &
      isl::le(sets.affine(all.lowerBounds[axis], all.layout.parameters),
              sets.of(group));
  return isl::isSubset(before, present) == isl::Answer::Yes;
}

LogicalResult useSinglePassScans(Transaction &edit) {
  KernelOp kernel = edit.getKernel();
  edit.onUndo([kernel, old = kernel->getDiscardableAttrDictionary()] {
    kernel->setDiscardableAttrs(old);
  });
  kernel->setDiscardableAttr(singlePassMark, UnitAttr::get(edit.getContext()));
  return success();
}

const Transformation UseSinglePassScansTransformation = {
    [](Transaction &edit, Arguments &) { return useSinglePassScans(edit); },
    [](Arguments &arguments) {
      return arguments.getKernel()
          .walk([](ScanOp) { return WalkResult::interrupt(); })
          .wasInterrupted();
    }};

} // namespace mlir::loopy
