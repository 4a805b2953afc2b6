// Moves an op of ordinary code into a kernel.

#include "Outliner.h"
#include "LoopyDialect/Analysis/Checks.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Dialect/Diagnostics.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "mlir/Analysis/AliasAnalysis/LocalAliasAnalysis.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::loopy {

Outliner::Outliner(Operation *source) : source(source) {
  OpBuilder builder(source->getContext());
  kernel = KernelOp::create(builder, source->getLoc(), "kernel");
}

std::string Outliner::nextName(StringRef prefix) {
  return (prefix + Twine(counts[prefix]++)).str();
}

bool Outliner::isFromHost(Value value) const {
  return !source->isAncestor(value.getParentBlock()->getParentOp());
}

LogicalResult Outliner::refuse(Location culprit, const Twine &why) {
  InFlightDiagnostic remark = emitRemark(source->getLoc());
  remark << "'" << source->getName() << "' is not converted: " << why;
  if (culprit != source->getLoc())
    remark.attachNote(culprit) << "because of this";
  return failure();
}

static bool isValueType(Type type) {
  return !dtypeName(type).empty() && signless(type) == type;
}

LogicalResult Outliner::checkType(Location loc, Type type) {
  auto array = dyn_cast<MemRefType>(type);
  if (array ? isValueType(array.getElementType()) &&
                  !array.getElementType().isIndex() && array.isStrided() &&
                  !array.getMemorySpace()
            : isValueType(type))
    return success();
  return refuse(
      loc, llvm::formatv("kernels have no '{0}'{1}", type,
                         isa<TensorType>(type) ? "; bufferize first" : ""));
}

Value loadedMemRef(Operation *op) {
  return isa<affine::AffineLoadOp, memref::LoadOp>(op) ? op->getOperand(0)
                                                       : Value();
}

/// The axis that `size` asks for, if that is a constant and exists.
static std::optional<unsigned> axisOf(memref::DimOp size) {
  auto type = dyn_cast<MemRefType>(size.getSource().getType());
  std::optional<int64_t> axis = size.getConstantIndex();
  if (!type || !axis || *axis < 0 || *axis >= type.getRank())
    return std::nullopt;
  return *axis;
}

LogicalResult Outliner::checkExpression(Operation *op) {
  auto size = dyn_cast<memref::DimOp>(op);
  bool isKnown = (size && axisOf(size)) || loadedMemRef(op) ||
                 isa<affine::AffineApplyOp, affine::AffineMinOp,
                     affine::AffineMaxOp, scf::IfOp, scf::YieldOp>(op) ||
                 isa_and_present<arith::ArithDialect, math::MathDialect,
                                 complex::ComplexDialect>(op->getDialect());
  if (!isKnown)
    return refuse(op->getLoc(),
                  "kernels have no '" + op->getName().getStringRef() + "'");
  for (Type type : op->getResultTypes())
    if (isa<MemRefType>(type))
      return refuse(op->getLoc(), "it chooses between memrefs");
  for (TypeRange types :
       {TypeRange(op->getOperandTypes()), TypeRange(op->getResultTypes())})
    for (Type type : types)
      if (failed(checkType(op->getLoc(), type)))
        return failure();
  return success();
}

VariableOp Outliner::addScalar(const Twine &name, Role role, Type type) {
  OpBuilder builder = atEnd();
  return VariableOp::create(builder, source->getLoc(), name.str(), role,
                            type.isIndex() ? builder.getI64Type() : type);
}

static Value castTo(OpBuilder &builder, Location loc, Value value, Type type) {
  return value.getType() == type
             ? value
             : arith::IndexCastOp::create(builder, loc, type, value);
}

Value Outliner::loadScalar(OpBuilder &builder, Location loc,
                           VariableOp variable, Type type) {
  return castTo(builder, loc, LoadOp::create(builder, loc, variable), type);
}

void Outliner::storeScalar(OpBuilder &builder, Location loc, Value value,
                           VariableOp variable) {
  StoreOp::create(builder, loc,
                  castTo(builder, loc, value, variable.getValueType()),
                  variable);
}

VariableOp Outliner::addArgument(const Twine &name, Type type,
                                 HostValue value) {
  VariableOp variable = addScalar(name, Role::Scalar, type);
  hostValues[variable] = std::move(value);
  return variable;
}

VariableOp Outliner::extentOf(Value memref, unsigned axis) {
  VariableOp &extent = extents[{memref, axis}];
  if (!extent)
    extent = addArgument(nextName("n"), IndexType::get(memref.getContext()),
                         [=, loc = source->getLoc()](OpBuilder &host) {
                           return host.createOrFold<memref::DimOp>(loc, memref,
                                                                   axis);
                         });
  return extent;
}

void Outliner::setExtent(Value memref, unsigned axis, VariableOp extent) {
  extents.try_emplace({memref, axis}, extent);
}

Layout Outliner::layoutOf(Value memref, StringRef name) {
  auto type = cast<MemRefType>(memref.getType());
  MLIRContext *context = type.getContext();
  Layout layout;
  for (auto [axis, size] : llvm::enumerate(type.getShape()))
    layout.extents.push_back(ShapedType::isDynamic(size)
                                 ? layout.symbolFor(extentOf(memref, axis))
                                 : getAffineConstantExpr(size, context));
  if (type.getLayout().isIdentity())
    return layout;

  // The results of the metadata op are the base, offset, sizes and strides.
  auto part = [&](int64_t known, const Twine &suffix, unsigned result) {
    if (ShapedType::isStatic(known))
      return getAffineConstantExpr(known, context);
    return layout.symbolFor(addArgument(
        name + suffix, IndexType::get(context),
        [=, loc = source->getLoc()](OpBuilder &host) -> Value {
          return memref::ExtractStridedMetadataOp::create(host, loc, memref)
              ->getResult(result);
        }));
  };
  auto [strides, offset] = type.getStridesAndOffset();
  for (auto [axis, stride] : llvm::enumerate(strides))
    layout.strides.push_back(
        part(stride, "_stride" + Twine(axis), 2 + type.getRank() + axis));
  if (offset != 0)
    layout.offset = part(offset, "_offset", 1);
  return layout;
}

VariableOp Outliner::arrayFor(Value memref) {
  VariableOp &array = arrays[memref];
  if (array)
    return array;
  bool isArgument = isFromHost(memref);
  std::string name = nextName(isArgument ? "a" : "t");
  Layout layout = layoutOf(memref, name);
  OpBuilder builder = atEnd();
  array = VariableOp::create(
      builder, source->getLoc(), name,
      isArgument ? Role::InOut : Role::Temporary,
      cast<MemRefType>(memref.getType()).getElementType(), layout);
  hostValues[array] = [=](OpBuilder &) { return memref; };
  return array;
}

Value Outliner::lookup(OpBuilder &builder, Value value, IRMapping &mapping) {
  if (Value known = mapping.lookupOrNull(value))
    return known;
  Operation *op = value.getDefiningOp();
  auto size = dyn_cast_if_present<memref::DimOp>(op);
  if (isa_and_present<arith::ConstantOp, complex::ConstantOp>(op) ||
      (size && axisOf(size))) {
    copy(builder, op, mapping);
    return mapping.lookup(value);
  }
  VariableOp &variable = scalars[value];
  if (!variable)
    variable = addArgument(nextName("p"), value.getType(),
                           [=](OpBuilder &) { return value; });
  return loadScalar(builder, value.getLoc(), variable, value.getType());
}

SmallVector<Value> Outliner::apply(OpBuilder &builder, Location loc,
                                   AffineMap map, ValueRange operands,
                                   IRMapping &mapping) {
  SmallVector<AffineExpr> dimensions, symbols;
  for (unsigned position : llvm::seq(map.getNumInputs()))
    (position < map.getNumDims() ? dimensions : symbols)
        .push_back(builder.getAffineSymbolExpr(position));
  return llvm::map_to_vector(map.getResults(), [&](AffineExpr result) {
    return buildAffineExpr(
        builder, loc, result.replaceDimsAndSymbols(dimensions, symbols),
        [&](unsigned k) { return lookup(builder, operands[k], mapping); });
  });
}

void Outliner::copy(OpBuilder &builder, Operation *op, IRMapping &mapping) {
  Location loc = op->getLoc();
  if (Value memref = loadedMemRef(op)) {
    ValueRange operands = op->getOperands().drop_front();
    auto load = dyn_cast<affine::AffineLoadOp>(op);
    AffineMap map =
        load ? load.getMap() : builder.getMultiDimIdentityMap(operands.size());
    SmallVector<Value> indices = apply(builder, loc, map, operands, mapping);
    return mapping.map(op->getResult(0),
                       LoadOp::create(builder, loc, arrayFor(memref), indices));
  }
  if (auto size = dyn_cast<memref::DimOp>(op)) {
    int64_t known =
        cast<MemRefType>(size.getSource().getType()).getDimSize(*axisOf(size));
    return mapping.map(
        size.getResult(),
        ShapedType::isStatic(known)
            ? buildConstant(builder, loc, size.getType(), known)
            : loadScalar(builder, loc,
                         extentOf(size.getSource(), *axisOf(size)),
                         size.getType()));
  }
  if (isa<affine::AffineDialect>(op->getDialect())) {
    AffineMap map = cast<AffineMapAttr>(*op->getInherentAttr("map")).getValue();
    SmallVector<Value> terms =
        apply(builder, loc, map, op->getOperands(), mapping);
    Value result = terms[0];
    for (Value term : llvm::drop_begin(terms))
      result = isa<affine::AffineMinOp>(op)
                   ? Value(arith::MinSIOp::create(builder, loc, result, term))
                   : Value(arith::MaxSIOp::create(builder, loc, result, term));
    return mapping.map(op->getResult(0), result);
  }

  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return lookup(builder, operand, mapping);
  });
  Operation *clone = builder.insert(op->cloneWithoutRegions(mapping));
  clone->setOperands(operands);
  for (auto [from, to] : llvm::zip(op->getRegions(), clone->getRegions())) {
    if (from.empty())
      continue;
    // What a branch takes from the host is not visible after it.
    IRMapping inner = mapping;
    OpBuilder::InsertionGuard guard(builder);
    builder.createBlock(&to);
    for (Operation &nested : from.front())
      copy(builder, &nested, inner);
  }
}

void Outliner::settleRoles() {
  for (auto [memref, array] : arrays) {
    auto users = array->getUsers();
    if (array.isTemporary())
      continue;
    if (llvm::none_of(users, llvm::IsaPred<StoreOp>))
      array.setRole(Role::Input);
    else if (llvm::none_of(users, llvm::IsaPred<LoadOp>))
      array.setRole(Role::Output);
  }
}

/// The memref that `memref` is a view of.
static Value underlying(Value memref) {
  while (auto view = memref.getDefiningOp<ViewLikeOpInterface>())
    memref = view.getViewSource();
  return memref;
}

static bool mayOverlap(Value a, Value b) {
  a = underlying(a);
  b = underlying(b);
  auto globalA = a.getDefiningOp<memref::GetGlobalOp>();
  auto globalB = b.getDefiningOp<memref::GetGlobalOp>();
  if (globalA && globalB)
    return globalA.getName() == globalB.getName();
  auto isSeparate = [](Value memref) {
    if (Operation *op = memref.getDefiningOp())
      return isa<memref::GetGlobalOp, memref::AllocOp, memref::AllocaOp>(op);
    Block *block = memref.getParentBlock();
    return block->isEntryBlock() && isa<func::FuncOp>(block->getParentOp());
  };
  return isSeparate(a) && isSeparate(b)
             ? a == b
             : !LocalAliasAnalysis().alias(a, b).isNo();
}

LogicalResult Outliner::checkOverlap() {
  for (auto [written, array] : arrays) {
    if (array.isTemporary() || array.getRole() == Role::Input)
      continue;
    for (auto [other, otherArray] : arrays)
      if (other != written && !otherArray.isTemporary() &&
          mayOverlap(written, other))
        return refuse(written.getLoc(),
                      "a memref that it writes may overlap another one");
  }
  return success();
}

LogicalResult Outliner::checkLowering() {
  std::optional<std::pair<Location, std::string>> complaint;
  {
    bool hasMessages = false;
    ThreadDiagnosticHandler keep(source->getContext(), [&](Diagnostic &error) {
      hasMessages = true;
      if (!complaint && error.getSeverity() == DiagnosticSeverity::Error)
        complaint = {error.getLocation(), error.str()};
    });
    if (succeeded(verify(getKernel()))) {
      // Upstream code leaves it to its callers to stay within bounds.
      Execution execution(getKernel());
      if (failed(KernelChecker(execution).checkBounds()) || hasMessages)
        getKernel().setUncheckedAttr(atEnd().getStrArrayAttr({"bounds"}));
      complaint.reset();
      OwningOpRef<ModuleOp> trial = ModuleOp::create(source->getLoc());
      trial->push_back(getKernel().clone());
      if (succeeded(lowerToSCF(*trial)))
        return success();
    }
  }
  return complaint ? refuse(complaint->first, complaint->second) : failure();
}

/// Puts the kernel's ops in the order in which people write them.
static void sortDeclarations(Block &body) {
  auto rank = [](Operation *op) {
    return isa<VariableOp>(op) ? 0 : isa<InstructionOp>(op) ? 2 : 1;
  };
  auto ops = llvm::to_vector(llvm::make_pointer_range(body));
  llvm::stable_sort(
      ops, [&](Operation *a, Operation *b) { return rank(a) < rank(b); });
  for (Operation *op : ops)
    op->moveBefore(&body, body.end());
}

FailureOr<KernelOp> Outliner::finish(SymbolTable &symbols, const Twine &name,
                                     ArrayRef<VariableOp> results) {
  settleRoles();
  sortDeclarations(*getKernel().getBody());
  eraseUnusedExpressions(getKernel());
  if (failed(checkOverlap()) || failed(checkLowering()))
    return failure();

  Location loc = source->getLoc();
  KernelOp finished = kernel.release();
  finished.setSymName(name.str());
  symbols.insert(finished,
                 source->getParentOfType<func::FuncOp>()->getIterator());
  OpBuilder host(source);
  DenseMap<Operation *, Value> cells;
  for (VariableOp result : results)
    cells[result] = memref::AllocOp::create(
        host, loc, MemRefType::get({}, result.getValueType()));
  auto operands =
      llvm::map_to_vector(finished.getArguments(), [&](VariableOp variable) {
        if (Value cell = cells.lookup(variable))
          return cell;
        Value value = hostValues[variable](host);
        return variable.isScalarArgument()
                   ? castTo(host, loc, value, variable.getValueType())
                   : value;
      });
  InvokeOp::create(host, loc, finished.getSymName(), operands);
  for (auto [old, result] : llvm::zip(source->getResults(), results)) {
    Value value = memref::LoadOp::create(host, loc, cells[result]);
    old.replaceAllUsesWith(castTo(host, loc, value, old.getType()));
    memref::DeallocOp::create(host, loc, cells[result]);
  }
  source->erase();
  return finished;
}

SmallVector<KernelOp> convertToKernels(
    ModuleOp module,
    function_ref<FailureOr<KernelOp>(Operation *, StringRef, SymbolTable &)>
        convert) {
  DialectRegistry dialects;
  insertLoweredDialects(dialects);
  for (StringRef name : dialects.getDialectNames())
    dialects.getDialectAllocator(name)(module.getContext());
  SymbolTable symbols(module);
  SmallVector<KernelOp> kernels;
  for (auto function : module.getOps<func::FuncOp>())
    function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<gpu::LaunchOp>(op) || op->hasTrait<OpTrait::SymbolTable>())
        return WalkResult::skip();
      FailureOr<KernelOp> kernel = convert(op, function.getName(), symbols);
      if (failed(kernel))
        return WalkResult::advance();
      kernels.push_back(*kernel);
      return WalkResult::skip();
    });
  return kernels;
}

} // namespace mlir::loopy
