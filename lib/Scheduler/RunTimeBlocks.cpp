// Blocks of a size that is an argument.
//
// `i_block * size` is not affine, so the point loop keeps its iname and is
// bounded by temporaries, and its subscripts stay affine:
//
//   for i_block in [i_block_first, i_block_last)
//     i_block_start = lower + i_block * size
//     i_block_end = min(i_block_start + size, upper)
//     for i in [i_block_start, i_block_end)
//
// A grid cannot be bounded by temporaries. So a parallel loop has a fixed
// number of workers, each of which takes an equal share of the blocks.

#include "Blocks.h"
#include "LoopyDialect/Analysis/Checks.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Transforms/Additions.h"
#include "LoopyDialect/Transforms/Inames.h"

namespace mlir::loopy {

using isl::own;

/// The workers along each axis of a grid with one, two or three axes.
static constexpr int64_t workersPerAxis[] = {1024, 64, 16};

namespace {

class RunTimeBlocker {
public:
  RunTimeBlocker(KernelOp kernel, const BlockedNest &nest);
  LogicalResult run();

private:
  /// The state of one blocked loop. Its present range is `start` to `end`.
  struct Range {
    const BlockedLoop *loop;
    Value iname, worker;
    VariableOp start, end;
  };
  using Formula = function_ref<Value(OpBuilder &)>;

  VariableOp define(const Twine &name, Formula formula);
  Value read(OpBuilder &builder, Value value) {
    return buildIndexValue(builder, loc, value);
  }
  Value addLoop(const Twine &name, const isl::PwAff &first,
                const isl::PwAff &end, TagAttr tag = {});
  VariableOp addSizeArgument(const Twine &name);
  LogicalResult startRange(Range &range);
  void addLevel(Range &range, size_t level);
  LogicalResult confine(Range &range);
  LogicalResult checkOthers();

  KernelOp kernel;
  Location loc;
  const BlockedNest &nest;
  Additions additions;
  KernelSets &sets;
  SmallVector<Range> ranges;
  SetVector<InstructionOp> members;
  /// The loops around the next definition, and what that waits for.
  SmallVector<Value> enclosing, loops, previous;
  int64_t workers = 0;
};

} // namespace

RunTimeBlocker::RunTimeBlocker(KernelOp kernel, const BlockedNest &nest)
    : kernel(kernel), loc(kernel.getLoc()), nest(nest), additions(kernel),
      sets(additions.sets) {
  for (StringRef name : nest.enclosing)
    enclosing.push_back(additions.names.findIname(name));
  for (const BlockedLoop &loop : nest.loops)
    ranges.push_back({&loop, additions.names.findIname(loop.name)});
  for (InstructionOp instruction : kernel.getOps<InstructionOp>())
    if (instruction.isWithin(ranges.front().iname))
      members.insert(instruction);
  loops = enclosing;
  auto isBeforeNest = [&](InstructionOp other) {
    return llvm::none_of(members, [&](InstructionOp member) {
      return member == other || sets.getOrder().precedes(member, other);
    });
  };
  for (Value earlier : InstructionOp(members.front()).getAfter())
    if (asInstruction(earlier).getBarrier() &&
        isBeforeNest(asInstruction(earlier)))
      previous.push_back(earlier);
}

VariableOp RunTimeBlocker::define(const Twine &name, Formula formula) {
  Type dtype = IntegerType::get(kernel.getContext(), 64);
  VariableOp variable =
      additions.addTemporary(loc, name, dtype, AddressSpace::Private);
  InstructionOp instruction = additions.addInstruction(
      members.front(), "set_" + variable.getName(), loops, previous);
  instruction.setPartial(true);
  auto builder = OpBuilder::atBlockEnd(instruction.getBody());
  Value value = formula(builder);
  StoreOp::create(builder, loc,
                  arith::IndexCastOp::create(builder, loc, dtype, value),
                  variable);
  previous = {instruction};
  return variable;
}

Value RunTimeBlocker::addLoop(const Twine &name, const isl::PwAff &first,
                              const isl::PwAff &end, TagAttr tag) {
  Value iname = additions.addIname(loc, name, tag);
  OpBuilder builder = additions.declare();
  sets.createDomain(builder, loc, iname,
                    isl::le(first, sets.of(iname)) &
                        isl::lt(sets.of(iname), end));
  loops.push_back(iname);
  return iname;
}

VariableOp RunTimeBlocker::addSizeArgument(const Twine &name) {
  OpBuilder builder = additions.declare();
  auto size = VariableOp::create(builder, loc, additions.names.freshName(name),
                                 Role::Scalar, builder.getI32Type());
  sets.createAssumption(builder, loc, isl::le(sets.constant(1), sets.of(size)));
  return size;
}

LogicalResult RunTimeBlocker::startRange(Range &range) {
  SmallVector<Value> inames = enclosing;
  inames.push_back(range.iname);
  isl::Set values =
      isl::toDimensions(sets.instances(inames), sets.id(range.iname));
  isl::Set known = own(isl_set_params(values.copy()));
  isl::PwAff last = own(isl_set_dim_max(values.copy(), 0));
  SetExpression start(own(isl_set_dim_min(values.copy(), 0)), known);
  SetExpression end(last + sets.constant(1), known);
  if (!start || !end)
    return emitError(loc) << "cannot block '" << nameOf(range.iname)
                          << "': it has no bounds";
  range.start = define(nameOf(range.iname) + "_start", [&](OpBuilder &builder) {
    return start.build(builder, loc, nullptr);
  });
  range.end = define(nameOf(range.iname) + "_end", [&](OpBuilder &builder) {
    return end.build(builder, loc, nullptr);
  });
  return success();
}

void RunTimeBlocker::addLevel(Range &range, size_t level) {
  using namespace arith;
  std::string name = range.loop->blockName(level);
  std::optional<int64_t> known = range.loop->sizes[level];
  VariableOp argument = known ? VariableOp() : addSizeArgument(name + "_size");
  auto number = [&](OpBuilder &b, int64_t value) -> Value {
    return ConstantIndexOp::create(b, loc, value);
  };
  auto size = [&](OpBuilder &b) {
    return known ? number(b, *known) : read(b, argument);
  };
  auto count = [&](OpBuilder &b) -> Value {
    Value end = read(b, range.end), start = read(b, range.start);
    Value span = SubIOp::create(b, loc, end, start), step = size(b);
    span = AddIOp::create(b, loc, span, step);
    span = SubIOp::create(b, loc, span, number(b, 1));
    return FloorDivSIOp::create(b, loc, span, step);
  };
  auto share = [&](OpBuilder &b, int64_t offset) -> Value {
    Value worker = offset
                       ? AddIOp::create(b, loc, range.worker, number(b, offset))
                       : range.worker;
    Value product = MulIOp::create(b, loc, worker, count(b));
    return FloorDivSIOp::create(b, loc, product, number(b, workers));
  };

  bool isShared = level == 0 && range.worker;
  isl::PwAff first = sets.constant(0);
  if (isShared)
    first = sets.of(
        define(name + "_first", [&](OpBuilder &b) { return share(b, 0); }));
  VariableOp last = define(name + "_last", [&](OpBuilder &b) {
    return isShared ? share(b, 1) : count(b);
  });
  Value block = addLoop(name, first, sets.of(last));
  range.start = define(name + "_start", [&](OpBuilder &b) -> Value {
    Value offset = MulIOp::create(b, loc, block, size(b));
    return AddIOp::create(b, loc, read(b, range.start), offset);
  });
  range.end = define(name + "_end", [&](OpBuilder &b) -> Value {
    Value start = read(b, range.start);
    Value end = AddIOp::create(b, loc, start, size(b));
    return MinSIOp::create(b, loc, end, read(b, range.end));
  });
}

/// Bounds the point loop by its block. It gets a domain of its own, since the
/// loops around the block cannot wait for those bounds.
LogicalResult RunTimeBlocker::confine(Range &range) {
  DomainOp home = sets.domainOf(range.iname);
  SmallVector<Value> others = home.getInames();
  llvm::erase(others, range.iname);
  isl::Set all = sets.domain(home);
  isl::Set rest = isl::projectOut(all, sets.id(range.iname));
  isl::PwAff point = sets.of(range.iname);
  isl::Set block =
      isl::le(sets.of(range.start), point) & isl::lt(point, sets.of(range.end));
  OpBuilder builder = additions.declare();
  if (!sets.createDomain(builder, home.getLoc(), range.iname,
                         isl::gist(all, rest) &
                             isl::projectOut(all, sets.ids(others)) & block) ||
      (!others.empty() && !sets.replaceDomain(home, others, rest)))
    return reportHardDomain(kernel, range.iname);
  if (others.empty())
    eraseDeclaration(home);
  return success();
}

/// Only the nest may see the bounds of a block.
LogicalResult RunTimeBlocker::checkOthers() {
  for (InstructionOp instruction : kernel.getOps<InstructionOp>()) {
    if (members.contains(instruction))
      continue;
    for (DomainOp domain : sets.domainsOf(loopsOf(instruction).getArrayRef()))
      for (Range &range : ranges)
        if (domain == sets.domainOf(range.iname))
          return emitError(instruction.getLoc())
                 << "cannot block '" << nameOf(range.iname)
                 << "' by an argument: it bounds a loop of '"
                 << instruction.getName() << "', which is outside the nest";
  }
  return success();
}

LogicalResult RunTimeBlocker::run() {
  if (isCalled(kernel))
    return emitError(loc) << "cannot add block sizes to '"
                          << kernel.getSymName()
                          << "': its callers rely on its signature";
  MLIRContext *context = kernel.getContext();
  SmallVector<Value> outer = enclosing;
  for (Range &range : ranges)
    outer.push_back(range.iname);
  for (Value iname : outer)
    for (OpOperand &use : iname.getUses())
      if (isa<ScanOp>(use.getOwner()) && !isValueUse(use))
        return emitError(use.getOwner()->getLoc())
               << "cannot block by an argument, because this scan runs along '"
               << nameOf(iname) << "'";
  for (InstructionOp instruction : members)
    if (llvm::none_of(instruction.getBody()->getOps<StoreOp>(),
                      [&](StoreOp store) {
                        return isIndirect(sets, {store, instruction,
                                                 store.getVariableOp(),
                                                 store.getIndices()});
                      }))
      instruction->setDiscardableAttr(dependentMark, UnitAttr::get(context));
  if (size_t axes = llvm::count_if(
          nest.loops, [](const BlockedLoop &loop) { return bool(loop.axis); }))
    workers = workersPerAxis[axes - 1];
  for (Range &range : ranges)
    if (std::optional<unsigned> axis = range.loop->axis) {
      range.worker = addLoop(range.loop->name + "_worker", sets.constant(0),
                             sets.constant(workers),
                             TagAttr::get(context, TagKind::Group, *axis));
      asIname(range.worker)->setAttr(independentMark, UnitAttr::get(context));
    }
  for (Range &range : ranges)
    if (failed(startRange(range)))
      return failure();
  for (size_t level = 0; level < nest.countLevels(); ++level)
    for (Range &range : ranges)
      if (level < range.loop->sizes.size())
        addLevel(range, level);
  for (Range &range : ranges)
    if (failed(confine(range)))
      return failure();

  for (InstructionOp instruction : members) {
    SetVector<Value> within(loops.begin(), loops.end());
    within.insert_range(instruction.getWithin());
    instruction.getWithinMutable().assign(within.getArrayRef());
    instruction.addDependency(asInstruction(previous.front()));
  }
  OpBuilder builder = additions.declare();
  if (nest.band.size() > 1)
    PriorityOp::create(builder, loc,
                       llvm::map_to_vector(nest.band, [&](auto &name) -> Value {
                         return additions.names.findIname(name);
                       }));
  return checkOthers();
}

LogicalResult blockAtRunTime(KernelOp kernel, const BlockedNest &nest) {
  return RunTimeBlocker(kernel, nest).run();
}

} // namespace mlir::loopy
