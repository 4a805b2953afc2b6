// Writes vector operations lane by lane, which keeps the scalar semantics for
// every type. Loads and stores stay whole where the language has vectors.

#include "FunctionEmitter.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::loopy::source {

/// Returns the language's type for an access `op` to a whole vector, or an
/// empty string if the access has to go lane by lane.
std::string FunctionEmitter::getVectorType(Operation *op, VectorType type,
                                           Value array) {
  Type element = type.getElementType();
  int64_t count = type.getNumElements();
  if (getWidth(element) < 32 || arrays[array].isUnsigned)
    return "";
  StringRef scalar = language.getValueType(element);
  if (language.is(SourceLanguage::OpenCL))
    return llvm::is_contained({2, 3, 4, 8, 16}, count)
               ? (scalar + Twine(count)).str()
               : "";
  int64_t bytes = count * getWidth(element) / 8;
  auto alignment = op->getAttrOfType<IntegerAttr>("alignment");
  if (!language.isCudaOrHip() || (count != 2 && count != 4) || bytes > 16 ||
      !alignment || alignment.getInt() < bytes ||
      array.getDefiningOp<memref::GetGlobalOp>())
    return "";
  if (element.isIntOrIndex())
    scalar = getWidth(element) == 32 ? "int" : "longlong";
  return (scalar + Twine(count)).str();
}

SmallVector<FunctionEmitter::Place>
FunctionEmitter::takeLanePlaces(Value array, Value index, int64_t count) {
  Expr first = language.toSigned(takeAtom(index), index.getType());
  SmallVector<Place> places = {getPlace(array, first)};
  for (int64_t lane = 1; lane < count; ++lane)
    places.push_back(getPlace(
        array, first.integer ? makeAtom(Twine(*first.integer + lane))
                             : makeBinary(first, "+", makeAtom(Twine(lane)))));
  return places;
}

LogicalResult FunctionEmitter::emitVectorLoad(Operation *op) {
  auto load = cast<vector::LoadOp>(op);
  int64_t count = load.getVectorType().getNumElements();
  std::string type = getVectorType(op, load.getVectorType(), load.getBase());
  Lanes lanes;
  if (type.empty()) {
    for (const Place &place :
         takeLanePlaces(load.getBase(), load.getIndices()[0], count))
      lanes.push_back(read(place));
    define(load, std::move(lanes));
    return success();
  }
  bool isOpenCL = language.is(SourceLanguage::OpenCL);
  Expr address =
      makeUnary("&", takePlace(load.getBase(), load.getIndices()).lvalue);
  Expr whole = isOpenCL
                   ? makeCall("vload" + Twine(count), {makeAtom("0"), address})
                   : makeUnary("*", makeCast("const " + type + " *", address));
  std::string name = claimName(load, arrays[load.getBase()].name + "_vec");
  code.add("const " + type + " " + name + " = " + whole.text + ";");
  for (int64_t lane = 0; lane < count; ++lane)
    lanes.push_back(count <= 4
                        ? makeAtom(name + "." + Twine("xyzw"[lane]))
                        : makeAtom(name + ".s" + Twine::utohexstr(lane)));
  bind(load, std::move(lanes));
  return success();
}

LogicalResult FunctionEmitter::emitVectorStore(Operation *op) {
  auto store = cast<vector::StoreOp>(op);
  VectorType vector = store.getVectorType();
  std::string type = getVectorType(op, vector, store.getBase());
  if (type.empty()) {
    // A lane may read what another lane overwrites.
    flushReads();
    for (auto [place, lane] :
         llvm::zip_equal(takeLanePlaces(store.getBase(), store.getIndices()[0],
                                        vector.getNumElements()),
                         takeLanes(store.getValueToStore())))
      write(place, lane);
    return success();
  }
  Expr address =
      makeUnary("&", takePlace(store.getBase(), store.getIndices()).lvalue);
  Lanes lanes = takeLanes(store.getValueToStore());
  flushReads();
  if (language.is(SourceLanguage::OpenCL))
    code.add(
        makeCall("vstore" + Twine(lanes.size()),
                 {makeCall("(" + type + ")", lanes), makeAtom("0"), address})
            .text +
        ";");
  else
    code.add("*" + makeCast(type + " *", address).text + " = " +
             makeCall("make_" + type, lanes).text + ";");
  return success();
}

LogicalResult FunctionEmitter::emitVectorOperation(Operation *op) {
  auto give = [&](Lanes lanes) {
    define(op->getResult(0), std::move(lanes));
    return success();
  };
  auto getLane = [](auto access) -> std::optional<int64_t> {
    ArrayRef<int64_t> position = access.getStaticPosition();
    if (position.size() != 1 || position[0] < 0)
      return std::nullopt;
    return position[0];
  };
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](vector::LoadOp load) {
        return load.getIndices().empty() ? refuse(op) : emitVectorLoad(op);
      })
      .Case([&](vector::StoreOp store) {
        return store.getIndices().empty() ? refuse(op) : emitVectorStore(op);
      })
      .Case([&](vector::BroadcastOp broadcast) {
        if (isa<VectorType>(broadcast.getSourceType()))
          return refuse(op);
        return give(Lanes(broadcast.getResultVectorType().getNumElements(),
                          takeAtom(broadcast.getSource())));
      })
      .Case([&](vector::ExtractOp extract) {
        std::optional<int64_t> lane = getLane(extract);
        return lane ? give({takeLanes(extract.getSource())[*lane]})
                    : refuse(op);
      })
      .Case([&](vector::InsertOp insert) {
        std::optional<int64_t> lane = getLane(insert);
        if (!lane)
          return refuse(op);
        Lanes lanes = takeLanes(insert.getDest());
        lanes[*lane] = take(insert.getValueToStore());
        return give(std::move(lanes));
      })
      .Case([&](vector::FromElementsOp) {
        return give(llvm::map_to_vector<1>(
            op->getOperands(), [&](Value lane) { return take(lane); }));
      })
      .Case([&](vector::ToElementsOp split) {
        for (auto [result, lane] :
             llvm::zip_equal(op->getResults(), takeLanes(split.getSource())))
          if (!result.use_empty())
            define(result, {lane});
        return success();
      })
      .Case([&](vector::StepOp step) {
        Lanes lanes;
        for (int64_t lane = 0; lane < step.getType().getNumElements(); ++lane)
          lanes.push_back(language.getLiteral(Builder(op).getIndexAttr(lane)));
        return give(std::move(lanes));
      })
      .Default([&](Operation *) { return emitElementwise(op); });
}

} // namespace mlir::loopy::source
