// Domains and assumptions, to and from isl.

#include "LoopyDialect/Analysis/KernelSets.h"
#include "LoopyDialect/Analysis/FrozenSets.h"
#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Dialect/Sets.h"
#include "LoopyDialect/Polyhedral/Budgets.h"
#include "LoopyDialect/Polyhedral/Extrema.h"
#include "LoopyDialect/Polyhedral/ThreadContext.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::loopy {

using isl::own;

KernelSets::KernelSets(KernelOp kernel, Precision precision)
    : context(isl::threadContext()), precision(precision), kernel(kernel) {
  refresh();
}

void KernelSets::forgetExpressions() {
  knownValues.clear();
  soleStores.clear();
  if (FrozenSets::Memo *memo = FrozenSets::findMemo(*this))
    *memo = FrozenSets::Memo();
}

void KernelSets::refresh() {
  order.reset();
  homes.clear();
  knownInstances.clear();
  forgetExpressions();
  knownAssumptions = {};
  for (DomainOp domain : kernel.getOps<DomainOp>())
    for (Value iname : domain.getInames())
      homes[iname] = domain;
}

InstructionOrder &KernelSets::getOrder() {
  if (!order)
    order.emplace(kernel);
  return *order;
}

isl::Id KernelSets::id(Value value, unsigned copy) {
  if (Value other = identities.lookup(value))
    value = other;
  // The name leaves out the user's, so that renaming keeps sets valid. isl
  // hashes nothing but the name, so it has the address.
  void *address = value.getAsOpaquePointer();
  SmallString<32> name;
  ("v" + Twine(copy) + "_" + Twine::utohexstr(uintptr_t(address)))
      .toVector(name);
  return own(isl_id_alloc(context.get(), name.c_str(), address));
}

SmallVector<isl::Id> KernelSets::ids(ValueRange values, unsigned copy) {
  return llvm::map_to_vector(values, [&](Value v) { return id(v, copy); });
}

Value KernelSets::valueOf(const isl::Id &id) {
  return Value::getFromOpaquePointer(isl_id_get_user(id.get()));
}

isl::Set KernelSets::universe() {
  return own(isl_set_universe(isl_space_unit(context.get())));
}

isl::Set KernelSets::nothing() {
  return own(isl_set_empty(isl_space_unit(context.get())));
}

isl::PwAff KernelSets::of(Value value, unsigned copy) {
  isl::Id parameter = id(value, copy);
  isl_space *space =
      isl_space_add_param_id(isl_space_unit(context.get()), parameter.copy());
  return own(isl_pw_aff_from_aff(
      isl_aff_param_on_domain_space_id(space, parameter.release())));
}

isl::PwAff KernelSets::constant(int64_t value) {
  return own(isl_pw_aff_from_aff(
      isl_aff_val_on_domain_space(isl_space_unit(context.get()),
                                  isl_val_int_from_si(context.get(), value))));
}

isl::Set KernelSets::rename(const isl::Set &set, ValueRange values,
                            unsigned copy, unsigned from) {
  isl_set *result = set.copy();
  for (Value value : copy == from ? ValueRange() : values) {
    int at =
        isl_set_find_dim_by_id(result, isl_dim_param, id(value, from).get());
    if (at >= 0)
      result = isl_set_set_dim_id(result, isl_dim_param, at,
                                  id(value, copy).release());
  }
  return own(result);
}

SmallVector<DomainOp> KernelSets::domainsOf(ValueRange inames) const {
  llvm::SmallSetVector<DomainOp, 8> domains;
  auto add = [&](ValueRange values) {
    for (Value iname : values)
      if (DomainOp home = domainOf(iname))
        domains.insert(home);
  };
  add(inames);
  for (size_t i = 0; i < domains.size(); ++i)
    add(DomainOp(domains[i]).getOuter());
  return domains.takeVector();
}

SmallVector<Value> KernelSets::dataParameters(ValueRange inames) const {
  SmallVector<Value> temporaries;
  for (DomainOp domain : domainsOf(inames))
    for (Value parameter : domain.getParameters())
      if (asVariable(parameter).isTemporary() &&
          !llvm::is_contained(temporaries, parameter))
        temporaries.push_back(parameter);
  return temporaries;
}

isl::Set KernelSets::bind(SetAttr attribute, ValueRange dimensions,
                          ValueRange parameters) {
  isl_set *set = isl::readSet(attribute.getText()).release();
  for (auto [position, parameter] : llvm::enumerate(parameters))
    set = isl_set_set_dim_id(set, isl_dim_param, position,
                             id(parameter).release());
  return isl::toParameters(own(set), ids(dimensions));
}

isl::Set KernelSets::domain(DomainOp domain) {
  return bind(domain.getSet(), domain.getInames(),
              domain->getOperands().drop_front(domain.getInames().size()));
}

isl::Set KernelSets::assumptions() {
  if (knownAssumptions)
    return knownAssumptions;
  isl::Set all = universe();
  for (AssumeOp fact : kernel.getOps<AssumeOp>())
    all = all & bind(fact.getSet(), {}, fact.getParameters());
  for (VariableOp variable : kernel.getOps<VariableOp>())
    if (variable.isScalarArgument() && variable.getDtype().isUnsignedInteger())
      all = all & isl::le(constant(0), of(variable));
  return knownAssumptions = all;
}

isl::Set KernelSets::instances(ValueRange inames) {
  context.renewBudget();
  auto key = llvm::to_vector_of<void *>(
      llvm::map_range(inames, [](Value v) { return v.getAsOpaquePointer(); }));
  if (auto known = knownInstances.find(key); known != knownInstances.end()) {
    isl::weighSteps(known->second);
    return known->second;
  }
  if (isl::isTotalSpent())
    return {};

  isl::Set set = universe();
  SmallVector<isl::Id> hidden;
  for (DomainOp part : domainsOf(inames)) {
    set = set & domain(part);
    for (Value iname : part.getInames())
      if (!llvm::is_contained(inames, iname))
        hidden.push_back(id(iname));
  }
  for (Value temporary : dataParameters(inames)) {
    StoreOp store = soleStore(asVariable(temporary), inames);
    if (isl::PwAff value = store ? affine(store.getValue()) : isl::PwAff()) {
      set = set & isl::eq(of(temporary), value);
      hidden.push_back(id(temporary));
    }
  }
  set =
      own(isl_set_remove_redundancies(isl::projectOut(set, hidden).release()));
  if (isl_set_n_basic_set(set.get()) > 1)
    set = isl::coalesce(set);
  return knownInstances[key] = own(isl_set_drop_unused_params(set.release()));
}

isl::Set KernelSets::withoutData(const isl::Set &set) {
  SmallVector<isl::Id> data = isl::usedParameters(set);
  llvm::erase_if(data, [](const isl::Id &id) {
    VariableOp variable = asVariable(valueOf(id));
    return !variable || !variable.isTemporary();
  });
  return isl::projectOut(set, data);
}

std::pair<std::optional<int64_t>, std::optional<int64_t>>
KernelSets::constantBounds(Value iname) {
  isl::Set range =
      isl::toDimensions(instances(iname) & assumptions(), id(iname));
  if (isl::isEmpty(range) == isl::Answer::Yes)
    return {0, -1};
  return {isl::toInteger(isl::least(range)),
          isl::toInteger(isl::greatest(range))};
}

SetAttr KernelSets::unbind(const isl::Set &set, ValueRange dimensions,
                           ValueRange parameters) {
  context.renewBudget();
  SmallVector<Value> all(parameters);
  llvm::append_range(all, dimensions);
  isl_set *result =
      isl_set_drop_unused_params(isl::toDimensions(set, ids(all)).release());
  // A parameter needs a name.
  for (auto [position, value] : llvm::enumerate(parameters))
    result =
        isl_set_set_dim_id(result, isl_dim_set, position, id(value).release());
  return toSetAttr(kernel.getContext(),
                   own(isl_set_move_dims(result, isl_dim_param, 0, isl_dim_set,
                                         0, parameters.size())));
}

DomainOp KernelSets::createDomain(OpBuilder &builder, Location loc,
                                  ValueRange inames, const isl::Set &set) {
  SmallVector<Value> outer, variables;
  for (const isl::Id &parameter : isl::usedParameters(set))
    if (Value value = valueOf(parameter); !llvm::is_contained(inames, value))
      (asIname(value) ? outer : variables).push_back(value);
  SetAttr attribute = unbind(
      set, inames, llvm::to_vector(llvm::concat<Value>(outer, variables)));
  if (!attribute)
    return {};
  auto domain =
      DomainOp::create(builder, loc, inames, outer, variables, attribute);
  for (Value iname : inames)
    homes[iname] = domain;
  knownInstances.clear();
  return domain;
}

DomainOp KernelSets::replaceDomain(DomainOp old, ValueRange inames,
                                   const isl::Set &set) {
  OpBuilder builder(old);
  DomainOp domain = createDomain(builder, old.getLoc(), inames, set);
  if (!domain)
    return {};
  for (Value iname : old.getInames())
    if (domainOf(iname) == old)
      homes.erase(iname);
  eraseDeclaration(old);
  return domain;
}

AssumeOp KernelSets::createAssumption(OpBuilder &builder, Location loc,
                                      const isl::Set &set) {
  auto parameters = llvm::map_to_vector(isl::usedParameters(set), valueOf);
  SetAttr attribute = unbind(set, {}, parameters);
  if (!attribute)
    return {};
  knownAssumptions = {};
  return AssumeOp::create(builder, loc, parameters, attribute);
}

} // namespace mlir::loopy
