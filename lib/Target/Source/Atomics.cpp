// Writes atomic updates: with the language's own means where it has them, and
// otherwise as compare-and-swap loops.

#include "Atomics.h"

#include "FunctionEmitter.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::loopy::source {

using arith::AtomicRMWKind;

StringRef getAtomicOperator(AtomicRMWKind kind) {
  switch (kind) {
  case AtomicRMWKind::addf:
  case AtomicRMWKind::addi:
    return "+";
  case AtomicRMWKind::mulf:
  case AtomicRMWKind::muli:
    return "*";
  case AtomicRMWKind::andi:
    return "&";
  case AtomicRMWKind::ori:
    return "|";
  case AtomicRMWKind::xori:
    return "^";
  default:
    return "";
  }
}

static bool hasNativeForm(memref::AtomicRMWOp atomic,
                          const Language &language) {
  Type type = atomic.getType();
  AtomicRMWKind kind = atomic.getKind();
  if (getWidth(type) < 32)
    return false;
  bool isOpenCL = language.is(SourceLanguage::OpenCL);
  if (!isOpenCL && !language.isCudaOrHip())
    return !getAtomicOperator(kind).empty();
  if (isa<FloatType>(type))
    return kind == AtomicRMWKind::addf && !isOpenCL;
  // For 64 bits, only addition is in every version of these languages.
  if (getWidth(type) == 64)
    return kind == AtomicRMWKind::addi;
  return kind != AtomicRMWKind::muli && kind != AtomicRMWKind::assign;
}

/// Whether other threads may update `array` at the same time as `atomic`.
static bool isContended(Operation *atomic, Value array,
                        const Language &language) {
  if (atomic->getParentOfType<gpu::GPUFuncOp>())
    return !array.getDefiningOp<memref::AllocaOp>();
  if (language.is(SourceLanguage::C))
    return false;
  // Where local axes run side by side, a group's own arrays are contended too.
  Region *home = array.getParentRegion();
  for (Region *region = atomic->getParentRegion(); region != home;
       region = region->getParentRegion()) {
    Operation *loop = region->getParentOp();
    if (isa<scf::ParallelOp>(loop) ||
        (language.isOffloaded() && loop->hasAttr(localAxisAttrName)))
      return true;
  }
  return false;
}

static Value createUpdate(OpBuilder &builder, memref::AtomicRMWOp atomic,
                          Value old) {
  if (atomic.getKind() == AtomicRMWKind::assign)
    return atomic.getValue();
  return arith::getReductionOp(atomic.getKind(), builder, atomic.getLoc(), old,
                               atomic.getValue());
}

void expandToPlainUpdate(memref::AtomicRMWOp atomic, Value array,
                         ValueRange indices) {
  IRRewriter rewriter(atomic);
  Location loc = atomic.getLoc();
  Value old = memref::LoadOp::create(rewriter, loc, array, indices);
  memref::StoreOp::create(rewriter, loc, createUpdate(rewriter, atomic, old),
                          array, indices);
  rewriter.replaceOp(atomic, old);
}

static void expandToPlainUpdate(memref::GenericAtomicRMWOp atomic) {
  IRRewriter rewriter(atomic);
  Location loc = atomic.getLoc();
  Block &body = atomic.getRegion().front();
  Operation *yield = body.getTerminator();
  Value old = memref::LoadOp::create(rewriter, loc, atomic.getMemref(),
                                     atomic.getIndices());
  rewriter.inlineBlockBefore(&body, atomic, old);
  memref::StoreOp::create(rewriter, loc, yield->getOperand(0),
                          atomic.getMemref(), atomic.getIndices());
  rewriter.eraseOp(yield);
  rewriter.replaceOp(atomic, old);
}

static void expandToGenericUpdate(memref::AtomicRMWOp atomic) {
  IRRewriter rewriter(atomic);
  auto generic = memref::GenericAtomicRMWOp::create(
      rewriter, atomic.getLoc(), atomic.getMemref(), atomic.getIndices());
  rewriter.setInsertionPointToEnd(&generic.getRegion().front());
  memref::AtomicYieldOp::create(
      rewriter, atomic.getLoc(),
      createUpdate(rewriter, atomic, generic.getCurrentValue()));
  rewriter.replaceOp(atomic, generic);
}

void legalizeAtomics(Operation *function, const Language &language) {
  function->walk([&](Operation *op) {
    if (auto generic = dyn_cast<memref::GenericAtomicRMWOp>(op)) {
      if (!isContended(op, generic.getMemref(), language))
        expandToPlainUpdate(generic);
    } else if (auto atomic = dyn_cast<memref::AtomicRMWOp>(op)) {
      if (!isContended(op, atomic.getMemref(), language))
        expandToPlainUpdate(atomic, atomic.getMemref(), atomic.getIndices());
      else if (!hasNativeForm(atomic, language))
        expandToGenericUpdate(atomic);
    }
  });
}

LogicalResult FunctionEmitter::emitAtomic(memref::AtomicRMWOp atomic) {
  Place place = takePlace(atomic.getMemref(), atomic.getIndices());
  bool isOpenCL = language.is(SourceLanguage::OpenCL);
  bool usesDirective = !isOpenCL && !language.isCudaOrHip();
  // The operand of an atomic directive may not read what it updates.
  if (usesDirective && llvm::any_of(atomic.getMemref().getUsers(),
                                    llvm::IsaPred<memref::LoadOp>))
    flushReads();
  Expr value = takeSigned(atomic.getValue());
  flushReads();
  std::string keep;
  if (!atomic->use_empty())
    keep = declareResult(atomic, /*initial=*/nullptr)[0].text + " = ";
  if (usesDirective) {
    code.add(Twine(language.is(SourceLanguage::OpenACC) ? "#pragma acc"
                                                        : "#pragma omp") +
             (keep.empty() ? " atomic update" : " atomic capture"));
    std::string update =
        (place.lvalue.text + " " + getAtomicOperator(atomic.getKind()) + "= " +
         value.text + ";")
            .str();
    code.add(keep.empty()
                 ? update
                 : "{ " + keep + place.lvalue.text + "; " + update + " }");
    return success();
  }

  // The function is chosen by the type of its pointer.
  StringRef kind = arith::stringifyAtomicRMWKind(atomic.getKind());
  bool isWide = atomic.getType().isIntOrIndex() && getWidth(place.type) == 64;
  bool isUnsigned = kind.ends_with("u") || (isWide && !isOpenCL) ||
                    (place.array.isUnsigned && !kind.ends_with("s"));
  StringRef type = isWide && !isOpenCL
                       ? "unsigned long long"
                       : language.getStorageType(place.type, isUnsigned);
  Expr address = makeUnary("&", place.lvalue);
  if (type != language.getStorageType(place.type, place.array.isUnsigned))
    address =
        makeCast((language.getQualifier(place.array.space) + type + " *").str(),
                 address);
  if (isUnsigned || isWide)
    value = makeCast(type, value);
  StringRef stem = kind.drop_back();
  std::string function =
      !isOpenCL ? "atomic" + stem.take_front().upper() + stem.drop_front().str()
      : isWide  ? "atom_" + stem.str()
                : "atomic_" + stem.str();
  if (isWide)
    language.requireExtension("cl_khr_int64_base_atomics");
  code.add(keep + makeCall(function, {address, value}).text + ";");
  return success();
}

LogicalResult FunctionEmitter::emitAtomic(memref::GenericAtomicRMWOp atomic) {
  Place place = takePlace(atomic.getMemref(), atomic.getIndices());
  flushReads();
  Space space = place.array.space;
  StringRef type = language.getStorageType(place.type);
  std::string pointerType = (language.getQualifier(space) + type + " *").str();
  Expr address = makeUnary("&", place.lvalue);
  if (place.array.isUnsigned)
    address = makeCast(pointerType, address);

  Expr pointer = makeAtom(names.invent("place"));
  Expr old = makeAtom(names.invent("old"));
  Expr next = makeAtom(names.invent("next"));
  code.add(pointerType + "const " + pointer.text + " = " + address.text + ";");
  code.add(type + " " + old.text + " = " +
           language.callHelper("atomic_read", place.type, pointer, space).text +
           ", " + next.text + ";");
  Lanes oldValue = {language.fromStorage(old, place.type)};
  bind(atomic.getCurrentValue(), oldValue);
  bind(atomic.getResult(), oldValue);
  code.add("do {");
  if (failed(emitBlock(atomic.getRegion().front(), [&](ValueRange values) {
        write({place.array, place.type, next}, take(values.front()));
      })))
    return failure();
  Expr exchange =
      language.callHelper("compare_exchange", place.type,
                          {pointer, makeUnary("&", old), next}, space);
  code.add("} while (!" + exchange.text + ");");
  return success();
}

} // namespace mlir::loopy::source
