// Joins arrays along one axis.

#include "ArrayEdits.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

/// What keeps `array` from being joined to `first`, or nothing.
static StringRef findMismatch(VariableOp first, VariableOp array,
                              unsigned axis) {
  if (first.isArgument() ? !array.isArgument()
                         : first.getRole() != array.getRole())
    return "kind";
  if (first.getRank() != array.getRank())
    return "shape";
  OwningOpRef<VariableOp> probe = array.clone();
  Layout other = withParameters(first.getLayout(), {});
  Layout layout = withParameters(array.getLayout(), other.parameters);
  layout.extents[axis] = other.extents[axis];
  probe->setLayout(layout);
  return findDifference(first, *probe);
}

static LogicalResult check(VariableOp first, VariableOp array, int64_t axis) {
  if (failed(checkAxis(array, axis)) || failed(checkMayReshape(array)))
    return failure();
  auto refuse = [&] {
    return optionError(array)
           << "cannot concatenate '" << array.getName() << "', because ";
  };
  if (array.getUnsized())
    return refuse() << "its length is not known";
  if (array.getStrides() || array.getOffset() || array.getBaseStorage())
    return refuse() << "it has strides, an offset or base storage";
  if (StringRef what = findMismatch(first, array, axis); !what.empty())
    return refuse() << "it has another " << what << " than '" << first.getName()
                    << "'";
  return success();
}

static DenseElementsAttr joinContents(ArrayRef<VariableOp> tables,
                                      unsigned axis) {
  auto contentsOf = [](VariableOp table) {
    return cast<DenseElementsAttr>(*table.getContents());
  };
  ShapedType type = contentsOf(tables[0]).getType();
  auto shape = llvm::to_vector(type.getShape());
  int64_t rows = llvm::product_of(type.getShape().take_front(axis));
  SmallVector<Attribute> values;
  for (int64_t row = 0; row < rows; ++row)
    for (VariableOp table : tables) {
      int64_t length = contentsOf(table).size() / rows;
      auto start = contentsOf(table).value_begin<Attribute>() + row * length;
      values.append(start, start + length);
    }
  for (VariableOp table : tables.drop_front())
    shape[axis] += contentsOf(table).getType().getDimSize(axis);
  return DenseElementsAttr::get(type.clone(shape), values);
}

/// Makes the first of `arrays` hold them all.
static void join(ArrayRef<VariableOp> arrays, unsigned axis) {
  VariableOp first = arrays.front();
  if (first.getContents())
    first.setContentsAttr(joinContents(arrays, axis));
  removeLinearAccesses(first);
  Layout layout = first.getLayout();
  for (VariableOp array : llvm::drop_begin(arrays)) {
    editSubscripts(array, [&](OpBuilder &builder, Operation *access,
                              SmallVector<Value> &subscripts) {
      Location loc = access->getLoc();
      Value start =
          buildAffineExpr(builder, loc, layout.extents[axis], [&](unsigned k) {
            return buildIndexValue(builder, loc, layout.parameters[k]);
          });
      subscripts[axis] =
          arith::AddIOp::create(builder, loc, subscripts[axis], start);
    });
    Layout next = withParameters(array.getLayout(), layout.parameters);
    layout.parameters = next.parameters;
    layout.extents[axis] = layout.extents[axis] + next.extents[axis];
    mergeVariables(first, array);
  }
  first.setLayout(layout);
}

FailureOr<VariableOp> concatenateArrays(Transaction &edit,
                                        ArrayRef<VariableOp> arrays,
                                        int64_t axis, StringRef wanted) {
  VariableOp first = arrays.front();
  for (VariableOp array : arrays)
    if (failed(check(first, array, axis)))
      return failure();
  KernelNames names(edit.getKernel());
  std::string name = wanted.str();
  if (name.empty())
    name = names.freshName("concatenated_array");
  else if (!llvm::is_contained(arrays, names.findVariable(name)) &&
           failed(names.claimName(name)))
    return failure();
  auto step = [&](Changes &changes) {
    for (VariableOp array : arrays)
      changes.rename(array.getName(), first);
    join(arrays, axis);
    first.setName(name);
    return success();
  };
  if (failed(
          edit.apply("concatenate-arrays", "concatenating the arrays", step)))
    return failure();
  return first;
}

const Transformation ConcatenateArraysTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      auto arrays = arguments.variables("array-names");
      int64_t axis = arguments.number("axis-nr");
      return arguments ? LogicalResult(concatenateArrays(
                             edit, arrays, axis, arguments.text("new-name")))
                       : failure();
    },
    [](Arguments &arguments) { return arguments.hasVariables("array-names"); }};

} // namespace mlir::loopy
