// Builds a kernel from C++.

#include "LoopyDialect/Dialect/KernelBuilder.h"
#include "LoopyDialect/Polyhedral/Isl.h"
#include "mlir/IR/Verifier.h"

namespace mlir::loopy {

KernelBuilder::KernelBuilder(ModuleOp module, Location loc, StringRef name)
    : ImplicitLocOpBuilder(loc, module.getContext()) {
  getContext()->loadDialect<LoopyDialect>();
  setInsertionPointToEnd(module.getBody());
  if (module.lookupSymbol(name)) {
    emitError() << "the module already has a symbol '" << name << "'";
    hasFailed = true;
  }
  kernel = KernelOp::create(*this, name);
  setInsertionPointToEnd(kernel->getBody());
}

VariableOp KernelBuilder::scalar(StringRef name, Type dtype) {
  return array(name, Role::Scalar, dtype);
}

VariableOp KernelBuilder::array(StringRef name, Role role, Type dtype,
                                ArrayRef<AffineExpr> extents) {
  Layout layout = sizes;
  layout.extents.assign(extents);
  auto variable = VariableOp::create(*this, name, role, dtype, layout);
  if (extents.empty())
    named[name] = variable;
  return variable;
}

FailureOr<KernelBuilder::BoundSet> KernelBuilder::bind(StringRef text) {
  auto refuse = [&](const Twine &message) -> LogicalResult {
    hasFailed = true;
    return emitError(message);
  };
  isl::Context context;
  isl::Set set =
      isl::own(isl_set_read_from_str(context.get(), text.str().c_str()));
  if (!set)
    return refuse("'" + text + "' is no integer set");
  auto namesOf = [&](isl_dim_type kind) {
    return llvm::map_to_vector(
        llvm::seq(isl_set_dim(set.get(), kind)), [&](int position) {
          return StringRef(isl_set_get_dim_name(set.get(), kind, position))
              .str();
        });
  };

  BoundSet bound;
  bound.dimensions.assign(namesOf(isl_dim_set));
  for (const std::string &name : namesOf(isl_dim_param)) {
    Value value = named.lookup(name);
    if (!value)
      return refuse("the parameter '" + name + "' is no scalar and no iname");
    (asIname(value) ? bound.outer : bound.scalars).push_back(value);
  }
  // Parameters bind by position, outer inames first.
  isl_space *order = isl_space_unit(context.get());
  for (Value value : llvm::concat<Value>(bound.outer, bound.scalars))
    order = isl_space_add_param_id(
        order,
        isl_id_alloc(context.get(), nameOf(value).str().c_str(), nullptr));
  bound.set = SetAttr::fromString(
      getContext(),
      isl::toString(isl::own(isl_set_align_params(set.copy(), order))));
  if (!bound.set)
    return refuse("'" + text + "' is no integer set");
  return bound;
}

SmallVector<Value> KernelBuilder::domain(StringRef set) {
  FailureOr<BoundSet> bound = bind(set);
  if (failed(bound))
    return {};
  SmallVector<Value> inames;
  for (const std::string &name : bound->dimensions)
    inames.push_back(named[name] = InameOp::create(*this, name));
  DomainOp::create(*this, inames, bound->outer, bound->scalars, bound->set);
  return inames;
}

void KernelBuilder::assume(StringRef set) {
  if (FailureOr<BoundSet> bound = bind(set); succeeded(bound))
    AssumeOp::create(*this, bound->scalars, bound->set);
}

InstructionOp KernelBuilder::instruction(StringRef id, ValueRange within,
                                         function_ref<void()> body,
                                         ValueRange after) {
  auto op = InstructionOp::create(*this, id, within, after);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.getBody());
  body();
  return op;
}

Value KernelBuilder::load(VariableOp variable, ValueRange indices) {
  return LoadOp::create(*this, variable, indices);
}

void KernelBuilder::store(Value value, VariableOp variable,
                          ValueRange indices) {
  StoreOp::create(*this, value, variable, indices);
}

Value KernelBuilder::reduce(ReductionKind kind, ValueRange inames,
                            function_ref<Value()> term) {
  // The type is known only once the term is.
  auto op = ReduceOp::create(*this, getIndexType(), kind, inames);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.getBody());
  Value value = term();
  YieldOp::create(*this, value);
  op.getResult(0).setType(value.getType());
  return op.getResult(0);
}

FailureOr<KernelOp> KernelBuilder::finish() {
  if (!kernel || hasFailed || failed(verify(*kernel)))
    return failure();
  return kernel.release();
}

} // namespace mlir::loopy
