// Sizes and subscripts of a kernel that is being built, as affine expressions.

#include "Sizes.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

Indices applyTo(AffineMap map, ArrayRef<AffineExpr> inputs) {
  return llvm::map_to_vector(map.getResults(), [&](AffineExpr result) {
    return result.replaceDimsAndSymbols(inputs.take_front(map.getNumDims()),
                                        inputs.drop_front(map.getNumDims()));
  });
}

AffineExpr Sizes::constant(int64_t value) const {
  return getAffineConstantExpr(value, kernel->getContext());
}

AffineExpr Sizes::of(Value value) {
  AffineExpr &symbol = known[value];
  if (!symbol) {
    symbol = getAffineSymbolExpr(symbols.size(), value.getContext());
    symbols.push_back({value});
  }
  return symbol;
}

AffineExpr Sizes::extremum(bool isMax, ArrayRef<AffineExpr> terms) {
  Indices kept;
  for (AffineExpr term : terms) {
    auto *peer = llvm::find_if(kept, [&](AffineExpr other) {
      return toConstant(term - other).has_value();
    });
    if (peer == kept.end())
      kept.push_back(resolve(term));
    else if ((toConstant(term - *peer) > 0) == isMax)
      *peer = resolve(term);
  }
  if (kept.size() == 1)
    return kept[0];
  const auto found = llvm::find_if(symbols, [&](const Symbol &symbol) {
    return symbol.isMax == isMax && symbol.terms == kept;
  });
  size_t position = found - symbols.begin();
  if (found == symbols.end())
    symbols.push_back({{}, isMax, kept});
  return getAffineSymbolExpr(position, kernel->getContext());
}

const Sizes::Symbol &Sizes::lookup(AffineExpr symbol) const {
  return symbols[cast<AffineSymbolExpr>(symbol).getPosition()];
}

AffineExpr Sizes::resolve(AffineExpr size) const {
  size = size.replace(replaced);
  return isa<AffineBinaryOpExpr>(size) && size.isPureAffine()
             ? simplifyAffineExpr(size, 0, symbols.size())
             : size;
}

std::optional<int64_t> Sizes::toConstant(AffineExpr size) const {
  auto number = dyn_cast<AffineConstantExpr>(resolve(size));
  return number ? std::optional(number.getValue()) : std::nullopt;
}

VariableOp Sizes::toVariable(AffineExpr size) const {
  size = resolve(size);
  Value value = isa<AffineSymbolExpr>(size) ? lookup(size).value : Value();
  return value ? asVariable(value) : VariableOp();
}

bool Sizes::all(AffineExpr size,
                function_ref<bool(const Symbol &)> test) const {
  bool holds = true;
  resolve(size).walk([&](AffineExpr part) {
    holds &= !isa<AffineSymbolExpr>(part) || test(lookup(part));
  });
  return holds;
}

bool Sizes::isFixed(AffineExpr size) const {
  return all(size, [&](const Symbol &symbol) {
    if (!symbol.value)
      return llvm::all_of(symbol.terms,
                          [&](AffineExpr term) { return isFixed(term); });
    VariableOp variable = asVariable(symbol.value);
    return variable && variable.isScalarArgument();
  });
}

bool Sizes::isPlain(AffineExpr size) const {
  return resolve(size).isPureAffine() && isFixed(size) &&
         all(size, [](const Symbol &symbol) { return bool(symbol.value); });
}

Value Sizes::build(OpBuilder &builder, Location loc, AffineExpr size,
                   function_ref<Value(Value)> leaf) const {
  return buildAffineExpr(builder, loc, resolve(size), [&](unsigned k) {
    const Symbol &symbol = symbols[k];
    if (Value value = symbol.value)
      return leaf                ? leaf(value)
             : asVariable(value) ? buildIndexValue(builder, loc, value)
                                 : value;
    Value best = build(builder, loc, symbol.terms[0], leaf);
    for (AffineExpr term : llvm::drop_begin(symbol.terms)) {
      Value other = build(builder, loc, term, leaf);
      best = symbol.isMax
                 ? Value(arith::MaxSIOp::create(builder, loc, best, other))
                 : Value(arith::MinSIOp::create(builder, loc, best, other));
    }
    return best;
  });
}

isl::PwAff Sizes::toIsl(KernelSets &sets, AffineExpr size,
                        ArrayRef<isl::PwAff> dimensions) const {
  if (dimensions.empty())
    size = resolve(size);
  if (auto dimension = dyn_cast<AffineDimExpr>(size))
    return dimensions[dimension.getPosition()];
  if (auto number = dyn_cast<AffineConstantExpr>(size))
    return sets.constant(number.getValue());
  if (isa<AffineSymbolExpr>(size)) {
    const Symbol &symbol = lookup(size);
    if (Value value = symbol.value)
      return asIname(value) || asVariable(value) ? sets.of(value)
                                                 : isl::PwAff();
    isl::PwAff best = toIsl(sets, symbol.terms[0]);
    for (AffineExpr term : llvm::drop_begin(symbol.terms))
      best = isl::own((symbol.isMax ? isl_pw_aff_max : isl_pw_aff_min)(
          best.release(), toIsl(sets, term).release()));
    return best;
  }
  auto binary = cast<AffineBinaryOpExpr>(size);
  isl::PwAff a = toIsl(sets, binary.getLHS(), dimensions);
  if (size.getKind() == AffineExprKind::Add)
    return a + toIsl(sets, binary.getRHS(), dimensions);
  std::optional<int64_t> b;
  if (auto number = dyn_cast<AffineConstantExpr>(binary.getRHS()))
    b = number.getValue();
  if (b && size.getKind() == AffineExprKind::Mul)
    return a * *b;
  if (!b || *b < 1)
    return {};
  if (size.getKind() == AffineExprKind::CeilDiv)
    a = a + sets.constant(*b - 1);
  return size.getKind() == AffineExprKind::Mod ? a - isl::floorDiv(a, *b) * *b
                                               : isl::floorDiv(a, *b);
}

AffineExpr Sizes::toExtent(Layout &layout, AffineExpr size) const {
  size = resolve(size);
  if (isa<AffineConstantExpr>(size))
    return size;
  if (auto binary = dyn_cast<AffineBinaryOpExpr>(size)) {
    // A bound of a part is one of the whole only where that grows with it.
    bool grows = size.getKind() == AffineExprKind::Add ||
                 (size.getKind() != AffineExprKind::Mod &&
                  toConstant(binary.getRHS()) > 0);
    if (!grows &&
        !all(size, [&](const Symbol &symbol) { return bool(symbol.value); }))
      return {};
    AffineExpr a = toExtent(layout, binary.getLHS());
    AffineExpr b = toExtent(layout, binary.getRHS());
    return a && b ? getAffineBinaryOpExpr(size.getKind(), a, b) : AffineExpr();
  }
  const Symbol &symbol = lookup(size);
  if (symbol.value)
    return isFixed(size) ? layout.symbolFor(symbol.value) : AffineExpr();
  AffineExpr best;
  for (AffineExpr term : symbol.isMax ? Indices() : symbol.terms)
    if (isFixed(term) && (!best || toConstant(term)))
      best = toExtent(layout, term);
  return best;
}

LogicalResult Sizes::replaceInLayout(VariableOp array) {
  Layout layout = array.getLayout();
  Indices own = llvm::map_to_vector(std::exchange(layout.parameters, {}),
                                    [&](Value value) { return of(value); });
  for (AffineExpr &size : llvm::concat<AffineExpr>(
           layout.extents, layout.strides,
           MutableArrayRef(&layout.offset, layout.offset ? 1 : 0))) {
    size = toExtent(layout, size.replaceSymbols(own));
    if (auto number = dyn_cast_if_present<AffineConstantExpr>(size);
        !size || (number && number.getValue() < 0))
      return failure();
  }
  array.setLayout(layout);
  return success();
}

LogicalResult Sizes::replaceInSet(Operation *op, VariableOp variable) {
  KernelSets sets(kernel);
  auto substitute = [&](const isl::Set &set) {
    return isl::projectOut(
        set & isl::eq(sets.of(variable), toIsl(sets, of(variable))),
        sets.id(variable));
  };
  if (auto domain = dyn_cast<DomainOp>(op))
    return success(
        bool(sets.replaceDomain(domain, SmallVector<Value>(domain.getInames()),
                                substitute(sets.domain(domain)))));
  isl::Set facts = substitute(sets.assumptions());
  for (AssumeOp fact : kernel.list<AssumeOp>())
    fact.erase();
  OpBuilder builder = OpBuilder::atBlockEnd(kernel.getBody());
  return success(isl::isEmpty(facts) == isl::Answer::No &&
                 (isl::isUniverse(facts) ||
                  sets.createAssumption(builder, kernel.getLoc(), facts)));
}

LogicalResult Sizes::replace(VariableOp variable, AffineExpr size) {
  size = resolve(size);
  for (auto &entry : replaced)
    entry.second = entry.second.replace(of(variable), size);
  replaced[of(variable)] = size;
  while (!variable->use_empty()) {
    Operation *user = *variable->user_begin();
    auto load = dyn_cast<LoadOp>(user);
    if (!load) {
      if (failed(isa<VariableOp>(user) ? replaceInLayout(cast<VariableOp>(user))
                                       : replaceInSet(user, variable)))
        return failure();
      continue;
    }
    OpBuilder builder(load);
    Value index = build(builder, load.getLoc(), size);
    for (Operation *cast : llvm::to_vector(load->getUsers()))
      if (isa<arith::IndexCastOp>(cast)) {
        cast->getResult(0).replaceAllUsesWith(index);
        cast->erase();
      }
    load.replaceAllUsesWith(arith::IndexCastOp::create(builder, load.getLoc(),
                                                       load.getType(), index)
                                .getResult());
    load.erase();
  }
  return success();
}

} // namespace mlir::loopy
