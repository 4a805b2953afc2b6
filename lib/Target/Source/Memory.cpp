// Writes arrays, constant tables, loads and stores.

#include "FunctionEmitter.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy::source {

bool writesArray(Operation *op) {
  return !isa<memref::LoadOp, vector::LoadOp, memref::DeallocOp>(op);
}

/// Declares each table that the function uses at its top, the one place where
/// all the languages allow it under the user's name.
LogicalResult FunctionEmitter::emitTables() {
  SymbolTableCollection symbols;
  DenseMap<Attribute, Array> tables;
  WalkResult walk = function.walk([&](memref::GetGlobalOp use) -> WalkResult {
    auto [entry, isNew] = tables.try_emplace(use.getNameAttr());
    Array &table = entry->second;
    if (isNew) {
      auto global = symbols.lookupNearestSymbolFrom<memref::GlobalOp>(
          use, use.getNameAttr());
      auto values =
          dyn_cast_or_null<DenseElementsAttr>(global.getConstantInitValue());
      if (!values)
        return emitError(use.getLoc(), "cannot emit source for '")
               << use.getName() << "', which is not a constant table";
      StringRef name = getUserName(use);
      if (auto location = dyn_cast<NameLoc>(global.getLoc()))
        name = location.getName();
      table.name = names.claim(name.empty() ? use.getName() : name);
      std::vector<std::string> literals;
      for (Attribute value : values.getValues<Attribute>())
        literals.push_back(language.getStoredLiteral(cast<TypedAttr>(value)));
      literals.resize(std::max<size_t>(literals.size(), 1), "0");
      code.add((language.is(SourceLanguage::OpenCL) ? "__constant "
                                                    : "static const ") +
               language.getStorageType(values.getElementType()) + " " +
               table.name + "[" + Twine(literals.size()) + "] = {" +
               llvm::join(literals, ", ") + "};");
    }
    arrays[use] = table;
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

std::string FunctionEmitter::declareArray(Value value, Space space) {
  auto type = cast<MemRefType>(value.getType());
  Type element = type.getElementType();
  int64_t size = std::max<int64_t>(type.getNumElements(), 1);
  bool isScalar = type.getNumElements() == 1 && space == Space::Private &&
                  llvm::none_of(value.getUsers(),
                                llvm::IsaPred<vector::LoadOp, vector::StoreOp>);
  auto alloca = value.getDefiningOp<memref::AllocaOp>();
  bool isUnsigned = alloca && alloca->hasAttr(unsignedAttrName);
  std::string name = claimName(value, "tmp");
  arrays[value] = {name, space, isScalar, isUnsigned};
  std::string declaration =
      (language.getStorageType(element, isUnsigned) + " " + name).str();
  if (isScalar)
    return declaration;

  uint64_t alignment = 0;
  for (Operation *user : value.getUsers()) {
    if (language.isCudaOrHip() && isa<vector::LoadOp, vector::StoreOp>(user))
      alignment = std::max<uint64_t>(alignment, 16);
    // Such an update exchanges whole words.
    if (isa<memref::AtomicRMWOp, memref::GenericAtomicRMWOp>(user) &&
        space == Space::Local && getWidth(element) < 32) {
      alignment = std::max<uint64_t>(alignment, 4);
      size = llvm::alignTo(size, 4);
    }
  }
  declaration += "[" + std::to_string(size) + "]";
  if (alignment != 0)
    declaration +=
        " __attribute__((aligned(" + std::to_string(alignment) + ")))";
  return declaration;
}

LogicalResult FunctionEmitter::emitAlloca(memref::AllocaOp alloca) {
  if (!alloca.getType().hasStaticShape())
    return emitError(alloca.getLoc(), "cannot emit source for a private array "
                                      "whose size is not a constant");
  std::string declaration = declareArray(alloca, Space::Private);
  auto store = dyn_cast<memref::StoreOp>(alloca->getNextNode());
  if (arrays[alloca].isScalar && store && store.getMemRef() == alloca)
    pendingDeclaration = declaration;
  else
    code.add(declaration + ";");
  return success();
}

void FunctionEmitter::emitAddress(
    memref::ExtractAlignedPointerAsIndexOp address) {
  const Array &array = arrays.find(address.getSource())->second;
  Expr name = makeAtom(array.name);
  define(address,
         {makeCast("int64_t",
                   makeCast("intptr_t",
                            array.isScalar ? makeUnary("&", name) : name))});
}

FunctionEmitter::Place FunctionEmitter::getPlace(Value array,
                                                 const Expr &index) {
  const Array &entry = arrays.find(array)->second;
  return {
      entry, getElementTypeOrSelf(array),
      Expr{entry.isScalar ? entry.name : entry.name + "[" + index.text + "]"}};
}

FunctionEmitter::Place FunctionEmitter::takePlace(Value array,
                                                  ValueRange indices) {
  return getPlace(array,
                  indices.empty() ? makeAtom("0") : takeSigned(indices[0]));
}

Expr FunctionEmitter::read(const Place &place) {
  hasRead = true;
  return language.fromStorage(place.lvalue, place.type, place.array.isUnsigned);
}

void FunctionEmitter::write(const Place &place, const Expr &value) {
  code.add(place.lvalue.text + " = " +
           language.toStorage(value, place.type).text + ";");
}

LogicalResult FunctionEmitter::emitStore(memref::StoreOp store) {
  Place place = takePlace(store.getMemRef(), store.getIndices());
  Expr value = take(store.getValue());
  flushReads();
  if (!pendingDeclaration.empty())
    place.lvalue.text = std::exchange(pendingDeclaration, "");
  write(place, value);
  return success();
}

} // namespace mlir::loopy::source
