// Builders and accessors of the ops.

#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Loopy.h"
#include "LoopyDialect/Dialect/Reductions.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::loopy {

StringRef nameOf(Value value) {
  return TypeSwitch<Operation *, StringRef>(value.getDefiningOp())
      .Case<InameOp, VariableOp, InstructionOp, RuleOp>(
          [](auto op) { return op.getName(); })
      .Default(StringRef());
}

void KernelOp::build(OpBuilder &builder, OperationState &state, StringRef name,
                     bool function) {
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.sym_name = builder.getStringAttr(name);
  properties.function = function ? builder.getUnitAttr() : nullptr;
  state.addRegion()->emplaceBlock();
}

SmallVector<VariableOp, 8> KernelOp::getArguments() {
  return llvm::filter_to_vector(getOps<VariableOp>(), [](VariableOp variable) {
    return variable.isArgument();
  });
}

ScheduleOp KernelOp::getSchedule() {
  auto schedules = getOps<ScheduleOp>();
  return schedules.empty() ? ScheduleOp() : *schedules.begin();
}

bool KernelOp::skipsCheck(StringRef check) {
  return getUnchecked() &&
         llvm::is_contained(getUnchecked()->getAsValueRange<StringAttr>(),
                            check);
}

Type VariableOp::getValueType() { return signless(getDtype()); }

AddressSpace VariableOp::getEffectiveSpace() {
  return isTemporary() ? getSpace().value_or(AddressSpace::Private)
                       : AddressSpace::Global;
}

StringAttr VariableOp::getStorageName() {
  return getBaseStorageAttr() ? getBaseStorageAttr() : getNameAttr();
}

void InstructionOp::build(OpBuilder &builder, OperationState &state,
                          StringRef name, ValueRange within, ValueRange after) {
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.name = builder.getStringAttr(name);
  properties.operandSegmentSizes = {int32_t(within.size()),
                                    int32_t(after.size()), 0, 0};
  state.addOperands(within);
  state.addOperands(after);
  state.addRegion();
  state.addRegion()->emplaceBlock();
  state.addTypes(InstructionType::get(builder.getContext()));
}

Value InstructionOp::getCondition() {
  return getPredicate().empty() ? Value()
                                : getPredicate().front().back().getOperand(0);
}

BarrierOp InstructionOp::getBarrier() {
  return getBody()->empty() ? BarrierOp()
                            : dyn_cast<BarrierOp>(getBody()->back());
}

void InstructionOp::addIname(Value iname) {
  if (!isWithin(iname))
    getWithinMutable().append(iname);
}

void InstructionOp::addDependency(InstructionOp earlier) {
  if (earlier != *this && !llvm::is_contained(getAfter(), earlier.getResult()))
    getAfterMutable().append(earlier.getResult());
}

void RuleOp::build(OpBuilder &builder, OperationState &state, StringRef name,
                   ArrayRef<StringRef> parameters, TypeRange types) {
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.name = builder.getStringAttr(name);
  properties.parameters = builder.getStrArrayAttr(parameters);
  Block &body = state.addRegion()->emplaceBlock();
  for (Type type : types)
    body.addArgument(type, state.location);
  state.addTypes(RuleType::get(builder.getContext()));
}

void LoadOp::build(OpBuilder &, OperationState &state, VariableOp variable,
                   ValueRange indices) {
  state.addOperands(variable.getResult());
  state.addOperands(indices);
  state.addTypes(variable.getValueType());
}

void StoreOp::build(OpBuilder &, OperationState &state, Value value,
                    VariableOp variable, ValueRange indices) {
  state.addOperands({value, variable.getResult()});
  state.addOperands(indices);
}

/// Adds the empty regions that `defineCombiner` fills.
static void addDefinition(OperationState &state, ReductionKind kind) {
  for (unsigned count = isUserDefined(kind) ? 2 : 0; count; --count)
    state.addRegion();
}

void ReduceOp::build(OpBuilder &builder, OperationState &state, TypeRange types,
                     ReductionKind kind, ValueRange inames) {
  state.getOrAddProperties<Properties>().kind =
      ReductionKindAttr::get(builder.getContext(), kind);
  state.addOperands(inames);
  state.addRegion()->emplaceBlock();
  addDefinition(state, kind);
  state.addTypes(types);
}

void ScanOp::build(OpBuilder &builder, OperationState &state,
                   ReductionKind kind, ValueRange inames, ValueRange values) {
  auto &properties = state.getOrAddProperties<Properties>();
  properties.kind = ReductionKindAttr::get(builder.getContext(), kind);
  properties.operandSegmentSizes = {int32_t(inames.size()),
                                    int32_t(values.size())};
  state.addOperands(inames);
  state.addOperands(values);
  addDefinition(state, kind);
  state.addTypes(values.getTypes());
}

template <typename OpTy>
static void buildGroupOp(OpBuilder &builder, OperationState &state,
                         TypeRange types, ReductionKind kind,
                         ArrayRef<int64_t> axes, ValueRange values,
                         bool isUnsigned) {
  auto &properties = state.getOrAddProperties<typename OpTy::Properties>();
  properties.kind = ReductionKindAttr::get(builder.getContext(), kind);
  properties.axes = builder.getDenseI64ArrayAttr(axes);
  if (isUnsigned)
    properties.is_unsigned = builder.getUnitAttr();
  state.addOperands(values);
  addDefinition(state, kind);
  state.addTypes(types);
}

void GroupReduceOp::build(OpBuilder &builder, OperationState &state,
                          TypeRange types, ReductionKind kind,
                          ArrayRef<int64_t> axes, ValueRange values,
                          bool isUnsigned) {
  buildGroupOp<GroupReduceOp>(builder, state, types, kind, axes, values,
                              isUnsigned);
}

void GroupScanOp::build(OpBuilder &builder, OperationState &state,
                        TypeRange types, ReductionKind kind,
                        ArrayRef<int64_t> axes, ValueRange values,
                        bool isUnsigned) {
  buildGroupOp<GroupScanOp>(builder, state, types, kind, axes, values,
                            isUnsigned);
}

void ApplyOp::build(OpBuilder &, OperationState &state, RuleOp rule,
                    ValueRange arguments) {
  state.addOperands(rule.getResult());
  state.addOperands(arguments);
  state.addTypes(rule.getValue().getType());
}

KernelOp CallOp::getCalleeOp() {
  Operation *module = (*this)->getParentOfType<KernelOp>()->getParentOp();
  if (!module || !module->hasTrait<OpTrait::SymbolTable>())
    return {};
  return dyn_cast_or_null<KernelOp>(
      SymbolTable::lookupSymbolIn(module, getCalleeAttr()));
}

} // namespace mlir::loopy
