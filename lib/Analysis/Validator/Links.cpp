// Pairs the instructions, instances and accesses of two versions of a kernel.

#include "Links.h"

namespace mlir::loopy {

using isl::own;

void Changes::split(Value old, ValueRange parts, const isl::PwAff &value) {
  inames.push_back({nameOf(old).str(), parts, value, /*isGone=*/true});
}

void Changes::map(Value old, const isl::PwAff &value) { split(old, {}, value); }

void Changes::move(Value old, Value now) {
  inames.push_back({nameOf(old).str(), {now}, {}, /*isGone=*/false});
}

void Changes::stage(Operation *access, size_t index) {
  access->setDiscardableAttr(stagedMark, Builder(access).getIndexAttr(index));
}

bool isStaged(const Access &access) {
  return access.op->getDiscardableAttr(stagedMark) != nullptr;
}

Links::Links(Execution &old, Execution &now, const Changes &changes)
    : old(old), now(now), changes(changes), names(now.getKernel()) {
  for (VariableOp variable : old.getKernel().getOps<VariableOp>())
    if (VariableOp image = imageOf(variable);
        image && !variable.getRank() && !image.getRank())
      old.getSets().identify(variable, image);
  old.getSets().refresh();
}

static Value handleOf(Operation *op) { return op ? op->getResult(0) : Value(); }

Value Links::bind(Value edited) const {
  if (asIname(edited))
    return handleOf(names.findIname(nameOf(edited)));
  if (asInstruction(edited))
    return handleOf(names.findInstruction(nameOf(edited)));
  return handleOf(names.findVariable(nameOf(edited)));
}

isl::PwAff Links::bind(const isl::PwAff &function) {
  isl_pw_aff *result = isl_pw_aff_drop_unused_params(function.copy());
  for (int at = 0; at < isl_pw_aff_dim(result, isl_dim_param); ++at) {
    Value value = KernelSets::valueOf(
        own(isl_pw_aff_get_dim_id(result, isl_dim_param, at)));
    result = isl_pw_aff_set_dim_id(result, isl_dim_param, at,
                                   now.getSets().id(bind(value)).release());
  }
  return own(result);
}

InstructionOp Links::imageOf(InstructionOp instruction) const {
  return names.findInstruction(instruction.getName());
}

VariableOp Links::imageOf(VariableOp variable) const {
  Value renamed = changes.names.lookup(variable.getName());
  return names.findVariable(renamed ? nameOf(renamed) : variable.getName());
}

Link::Definition Links::define(Value iname, ArrayRef<Value> loops, Link &link) {
  auto isLoop = [&](Value v) { return llvm::is_contained(loops, v); };
  auto same = [&](Value loop) {
    return Link::Definition{{loop}, now.getSets().of(loop)};
  };
  Value renamed = changes.names.lookup(nameOf(iname));
  Value namesake = bind(renamed ? renamed : iname);
  for (const Changes::Iname &entry : changes.inames) {
    if (entry.name != nameOf(iname) || (!entry.isGone && isLoop(namesake)))
      continue;
    Link::Definition result;
    for (Value part : entry.parts)
      result.parts.push_back(bind(part));
    if (!llvm::all_of(result.parts, isLoop))
      continue;
    if (!entry.isGone)
      return same(result.parts[0]);
    link.isReplaced = true;
    result.value = bind(entry.value);
    return result;
  }
  return isLoop(namesake) ? same(namesake) : Link::Definition{{}, {}, true};
}

const Link &Links::linkOf(InstructionOp instruction, ValueRange inames) {
  InstructionOp image = imageOf(instruction);
  size_t depth = instruction.getWithin().size();
  SmallVector<Value> loops = image.getWithin();
  if (inames.size() > depth) {
    auto [entry, isNew] = newLoops.try_emplace(image);
    if (isNew)
      image.walk([&, &entry = entry](ReduceOp reduce) {
        llvm::append_range(entry->second, reduce.getInames());
      });
    llvm::append_range(loops, entry->second);
  }
  SmallVector<void *> key;
  for (ValueRange list : {inames.take_front(depth), inames.drop_front(depth),
                          ValueRange(image.getWithin()), ValueRange(loops)}) {
    for (Value iname : list)
      key.push_back(iname.getAsOpaquePointer());
    key.push_back(nullptr);
  }
  auto [entry, isNew] = links.try_emplace(key);
  Link &link = entry->second;
  if (!isNew)
    return link;

  link.oldInames = inames;
  SetVector<Value> used;
  for (auto [position, iname] : llvm::enumerate(inames)) {
    Link::Definition &definition =
        link.definitions.emplace_back(define(iname, loops, link));
    link.isOneToOne &= !definition.isDropped || position >= depth;
    used.insert_range(definition.parts);
    for (const isl::Id &id : isl::usedParameters(definition.value))
      used.insert(KernelSets::valueOf(id));
  }
  link.newInames = image.getWithin();
  for (Value iname : link.newInames)
    if (!link.isReplaced && !used.contains(iname))
      link.addedInames.push_back(iname);
  link.isOneToOne &= link.addedInames.empty();
  for (Value iname : loops)
    if (used.remove(iname) && !image.isWithin(iname))
      link.newInames.push_back(iname);
  return link;
}

Event Links::eventOf(const Access &access) {
  return {imageOf(access.instruction), linkOf(access).newInames,
          Event(access).rank};
}

/// Accesses to one variable pair up in order. If some have come or gone, their
/// places in the source tell which have stayed.
void Links::pairAccesses(InstructionOp instruction, InstructionOp image) {
  using Key = std::pair<Operation *, unsigned>;
  DenseMap<Key, std::array<SmallVector<const Access *, 1>, 2>> groups;
  for (const Access &access : old.getAccesses().of(instruction))
    groups[{imageOf(access.variable), access.isWrite}][0].push_back(&access);
  for (const Access &access : now.getAccesses().of(image))
    if (!isStaged(access))
      groups[{access.variable, access.isWrite}][1].push_back(&access);
  for (auto &[key, sides] : groups) {
    bool isSameList = sides[0].size() == sides[1].size();
    ArrayRef<const Access *> rest = sides[1];
    for (const Access *access : sides[0]) {
      auto *match = llvm::find_if(rest, [&](const Access *other) {
        return isSameList || other->op->getLoc() == access->op->getLoc();
      });
      if (match == rest.end())
        continue;
      images[access] = *match;
      rest = ArrayRef(match + 1, rest.end());
    }
  }
}

const Access *Links::imageOf(const Access &access) {
  InstructionOp image = imageOf(access.instruction);
  if (image && paired.insert(access.instruction).second)
    pairAccesses(access.instruction, image);
  return images.lookup(&access);
}

isl::Set Links::relation(const Link &link, unsigned copy) {
  KernelSets &sets = now.getSets();
  isl::Set set =
      sets.withoutData(sets.instances(link.newInames)) & sets.assumptions();
  for (auto [iname, definition] : llvm::zip(link.oldInames, link.definitions))
    if (definition.value)
      set = set & isl::eq(sets.of(iname), definition.value);
  return sets.rename(sets.rename(set, link.oldInames, copy), link.newInames,
                     copy);
}

isl::Set Links::withoutDropped(const isl::Set &set, const Link &link,
                               unsigned copy) {
  auto dropped = llvm::filter_to_vector(
      link.oldInames, [&](Value v) { return link.definitionOf(v).isDropped; });
  return isl::projectOut(set, old.getSets().ids(dropped, copy));
}

isl::Set Links::toOld(const isl::Set &set, const Link &link, unsigned copy) {
  return isl::projectOut(set & relation(link, copy),
                         now.getSets().ids(link.newInames, copy));
}

} // namespace mlir::loopy
