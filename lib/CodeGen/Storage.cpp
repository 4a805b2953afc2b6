// The flat buffers that hold a kernel's variables.

#include "Storage.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Externals.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::loopy {

Type storedType(Type dtype) {
  if (auto complex = dyn_cast<ComplexType>(dtype))
    return complex.getElementType();
  return dtype.isInteger(1) ? IntegerType::get(dtype.getContext(), 8)
                            : signless(dtype);
}

Location Storage::getLoc() const {
  return NameLoc::get(name, VariableOp(variables[0]).getLoc());
}

std::optional<int64_t>
Storage::constantBytes(std::optional<int64_t> copies) const {
  int64_t bytes = 0;
  if (!constantSize || !copies ||
      llvm::MulOverflow(*constantSize, *copies, bytes) ||
      llvm::MulOverflow<int64_t>(bytes, dtypeSize(element), bytes))
    return std::nullopt;
  return bytes;
}

template <typename OpTy>
static bool isUsedBy(const Storage &storage) {
  return llvm::any_of(storage.variables, [](VariableOp variable) {
    return llvm::any_of(variable->getUsers(), llvm::IsaPred<OpTy>);
  });
}

bool Storage::boundsLoop() const { return isUsedBy<DomainOp>(*this); }

LogicalResult StorageMap::build(KernelOp kernel) {
  DenseMap<std::pair<StringAttr, unsigned>, Storage *> byName;
  DenseMap<StringAttr, unsigned> widths;
  unproved = findUnprovedAccesses(kernel);
  for (InstructionOp instruction : kernel.getOps<InstructionOp>())
    if (CallOp call = getCall(instruction); call && failed(findSweeps(call)))
      return failure();
  for (VariableOp variable : kernel.getOps<VariableOp>()) {
    Type element = storedType(variable.getDtype());
    StringAttr name = variable.getStorageName();
    Storage *&storage = byName[{name, dtypeSize(element)}];
    if (!storage) {
      storage = &storages.emplace_back(
          Storage{name, element, variable.getEffectiveSpace(), {}, 1});
      ++widths[name];
    }
    storage->variables.push_back(variable);
    byVariable[variable] = storage;
    int64_t parts = isa<ComplexType>(variable.getDtype()) ? 2 : 1, size = 0;
    std::optional<int64_t> elements =
        variable.getLayout().getConstantSize(kernel.getContext());
    if (storage->constantSize && elements &&
        !llvm::MulOverflow(*elements, parts, size))
      storage->constantSize = std::max(*storage->constantSize, size);
    else
      storage->constantSize.reset();
  }
  for (const Storage &storage : storages)
    if (widths[storage.name] > 1 && isUsedBy<LoadOp>(storage) &&
        !isUsedBy<StoreOp>(storage) && !isUsedBy<SubarrayOp>(storage))
      return emitError(storage.variables[0]->getLoc())
             << "'" << VariableOp(storage.variables[0]).getName()
             << "' reads what a type of another width wrote to the base "
                "storage '"
             << storage.name.getValue() << "', which is not supported";
  return success();
}

/// The table's numbers in memory order, or nothing if its layout is no
/// constant.
static SmallVector<Attribute> layOut(VariableOp table, Type element) {
  auto contents = cast<DenseElementsAttr>(*table.getContents());
  Layout layout = table.getLayout();
  std::optional<int64_t> size = layout.getConstantSize(table.getContext());
  if (!size || !layout.parameters.empty())
    return {};
  SmallVector<AffineExpr> strides = layout.getStrides();
  auto valueOf = [](AffineExpr e) {
    return e ? cast<AffineConstantExpr>(e).getValue() : 0;
  };
  int64_t parts = isa<ComplexType>(table.getDtype()) ? 2 : 1;
  SmallVector<Attribute> numbers(
      std::max<int64_t>(*size * parts, 1),
      Builder(table.getContext()).getZeroAttr(element));
  for (auto [count, number] :
       llvm::enumerate(contents.getValues<Attribute>())) {
    int64_t position = valueOf(layout.offset), rest = count;
    for (auto [extent, stride] :
         llvm::reverse(llvm::zip(contents.getType().getShape(), strides))) {
      position += rest % extent * valueOf(stride);
      rest /= extent;
    }
    if (position < 0 || position >= *size)
      return {};
    if (auto pair = dyn_cast<ArrayAttr>(number))
      llvm::copy(pair, &numbers[2 * position]);
    else if (auto integer = dyn_cast<IntegerAttr>(number))
      numbers[position] = IntegerAttr::get(
          element, integer.getValue().zext(element.getIntOrFloatBitWidth()));
    else
      numbers[position] = number;
  }
  return numbers;
}

Value buildTable(Arithmetic &math, VariableOp table) {
  Type element = storedType(table.getDtype());
  SmallVector<Attribute> numbers = layOut(table, element);
  if (numbers.empty()) {
    emitError(table.getLoc())
        << "the table '" << table.getName()
        << "' needs constant strides that are not negative";
    return {};
  }
  int64_t size = numbers.size();
  auto type = MemRefType::get(size, element);
  auto contents =
      DenseElementsAttr::get(RankedTensorType::get(size, element), numbers);
  std::string name =
      (table.getParentOp().getSymName() + "_" + table.getName()).str();
  Location loc = NameLoc::get(table.getNameAttr(), table.getLoc());
  auto global = math.symbols.lookup<memref::GlobalOp>(name);
  if (!global || global.getConstantInitValue() != contents) {
    OpBuilder detached(table.getContext());
    global = memref::GlobalOp::create(
        detached, loc, name, detached.getStringAttr("private"), type, contents,
        /*constant=*/true, IntegerAttr());
    math.symbols.insert(global,
                        math.symbols.getOp()->getRegion(0).front().begin());
  }
  return memref::GetGlobalOp::create(math.builder, loc, type,
                                     global.getSymName());
}

} // namespace mlir::loopy
