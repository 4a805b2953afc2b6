// Infers the shape of an array from its subscripts.

#include "Importer.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "mlir/IR/Matchers.h"

namespace mlir::loopy::knl {

using isl::own;

namespace {

/// Subscripts of one axis that differ only by a constant.
struct Family {
  SmallVector<Value> inames;
  /// The member with the largest constant.
  Value subscript;
  int64_t constant;
};

/// The subscripts of one axis.
class Axis {
public:
  void add(Value subscript, ArrayRef<Value> inames);
  /// The largest subscript plus one. Null if no subscript is affine and
  /// bounded, or if `isAmbiguous` because none is the largest.
  AffineExpr findExtent(KernelSets &sets, Layout &layout, bool &isAmbiguous);

private:
  std::map<SmallVector<int64_t>, unsigned> positions;
  SmallVector<Family> families;
  bool isConstant = true;
};

} // namespace

/// Writes `factor * value` as a constant and, in `key`, the other terms with
/// their factors. What is no small linear sum is one term.
static void addTerms(Value value, int64_t factor, int64_t &constant,
                     SmallVectorImpl<int64_t> &key, unsigned depth) {
  auto smallConstant = [](Value operand) -> std::optional<int64_t> {
    APInt literal;
    if (matchPattern(operand, m_ConstantInt(&literal)) &&
        literal.isSignedIntN(32))
      return literal.getSExtValue();
    return std::nullopt;
  };
  Operation *op = value.getDefiningOp();
  if (depth < 8 && llvm::isInt<24>(factor)) {
    if (std::optional<int64_t> literal = smallConstant(value)) {
      constant += factor * *literal;
      return;
    }
    if (isa<arith::AddIOp, arith::SubIOp>(op)) {
      addTerms(op->getOperand(0), factor, constant, key, depth + 1);
      addTerms(op->getOperand(1), isa<arith::SubIOp>(op) ? -factor : factor,
               constant, key, depth + 1);
      return;
    }
    for (unsigned side : {0, 1})
      if (isa<arith::MulIOp>(op))
        if (std::optional<int64_t> scale = smallConstant(op->getOperand(side)))
          return addTerms(op->getOperand(1 - side), factor * *scale, constant,
                          key, depth + 1);
  }
  if (isa<arith::IndexCastOp>(op))
    if (auto load = op->getOperand(0).getDefiningOp<LoadOp>();
        load && load.getVariableOp().isScalarArgument())
      value = load.getVariable();
  key.append({intptr_t(value.getAsOpaquePointer()), factor});
}

void Axis::add(Value subscript, ArrayRef<Value> inames) {
  SmallVector<int64_t> key;
  int64_t constant = 0;
  addTerms(subscript, 1, constant, key, 0);
  isConstant &= key.empty();
  key.push_back(0);
  for (Value iname : inames)
    key.push_back(intptr_t(iname.getAsOpaquePointer()));
  auto [entry, isNew] = positions.try_emplace(key, families.size());
  if (isNew)
    families.push_back({llvm::to_vector(inames), subscript, constant});
  if (Family &family = families[entry->second]; constant > family.constant) {
    family.subscript = subscript;
    family.constant = constant;
  }
}

/// The largest value of the subscript, in terms of the scalar arguments.
static isl::PwAff largestOf(KernelSets &sets, const Family &family) {
  isl::Set points = sets.instances(family.inames) & sets.assumptions();
  isl::PwAff subscript = sets.affine(family.subscript);
  if (!subscript)
    return {};
  isl::Set values = sets.withoutData(own(isl_set_from_pw_aff(
      isl_pw_aff_intersect_params(subscript.release(), points.release()))));
  values = isl::projectOut(values, sets.ids(family.inames));
  if (isl_set_dim_has_upper_bound(values.get(), isl_dim_set, 0) !=
      isl_bool_true)
    return {};
  isl::PwAff largest = own(isl_set_dim_max(values.release(), 0));
  return isl_pw_aff_involves_nan(largest.get()) ? isl::PwAff() : largest;
}

/// isl writes `n` as `4*floor(n/4)` where it knows that 4 divides `n`.
static isl::PwAff withoutDivisions(const isl::Aff &value,
                                   const isl::Set &where) {
  isl::Aff plain = own(isl_aff_gist(value.copy(), where.copy()));
  int divisions = isl_aff_dim(plain.get(), isl_dim_div);
  bool isBetter =
      plain && isl_aff_dim(value.get(), isl_dim_div) > 0 &&
      isl_aff_involves_dims(plain.get(), isl_dim_div, 0, divisions) ==
          isl_bool_false &&
      isl::toInteger(own(isl_aff_get_denominator_val(plain.get()))) == 1;
  return own(isl_pw_aff_from_aff((isBetter ? plain : value).copy()));
}

/// A piece of `largest` that is nowhere below it, preferably a constant one.
static AffineExpr coveringPiece(const isl::PwAff &largest, MLIRContext *context,
                                Layout &layout) {
  auto pieces = isl::pieces(largest);
  llvm::stable_sort(pieces, [](const auto &a, const auto &b) {
    return isl_aff_is_cst(a.second.get()) > isl_aff_is_cst(b.second.get());
  });
  for (auto &[where, piece] : pieces) {
    isl::PwAff bound = withoutDivisions(piece, where);
    if (pieces.size() == 1 ||
        isl::isEmpty(isl::lt(bound, largest)) == isl::Answer::Yes)
      if (AffineExpr extent = toExtent(bound, context, layout))
        return extent;
  }
  return {};
}

AffineExpr Axis::findExtent(KernelSets &sets, Layout &layout,
                            bool &isAmbiguous) {
  MLIRContext *context = sets.getKernel().getContext();
  auto atLeastZero = [&](int64_t extent) {
    return getAffineConstantExpr(std::max<int64_t>(extent, 0), context);
  };
  if (isConstant && !families.empty())
    return atLeastZero(
        llvm::max_element(
            families, [](auto &a, auto &b) { return a.constant < b.constant; })
            ->constant +
        1);

  isl::PwAff largest;
  isl::Set allRun = sets.universe();
  for (const Family &family : families) {
    isl::PwAff next = largestOf(sets, family);
    if (!next)
      continue;
    allRun = allRun & own(isl_pw_aff_params(next.copy()));
    largest = isl::coalesce(
        own(largest ? isl_pw_aff_union_max(largest.release(), next.release())
                    : next.release()));
    if ((isAmbiguous = !largest))
      return {};
  }
  if (!largest)
    return {};
  if (isl_pw_aff_n_piece(largest.get()) == 0)
    return atLeastZero(0);
  AffineExpr last = coveringPiece(largest, context, layout);
  // For `a[0]` beside `a[i]`, the sizes that leave out `a[i]` do not count.
  if (!last)
    last = coveringPiece(isl::coalesce(own(isl_pw_aff_intersect_params(
                             largest.copy(), allRun.release()))),
                         context, layout);
  if ((isAmbiguous = !last))
    return {};
  auto constant = dyn_cast<AffineConstantExpr>(last + 1);
  return constant ? atLeastZero(constant.getValue()) : last + 1;
}

static SmallVector<Axis> collectSubscripts(VariableOp array) {
  SmallVector<Axis> axes(array.getRank());
  auto users = llvm::to_vector(array->getUsers());
  for (Operation *user : llvm::reverse(users)) {
    SmallVector<Value> inames = enclosingInames(user);
    ValueRange subscripts;
    if (auto part = dyn_cast<SubarrayOp>(user)) {
      subscripts = part.getIndices();
      for (Value iname : part.getSwept())
        if (!llvm::is_contained(inames, iname))
          inames.push_back(iname);
    } else {
      TypeSwitch<Operation *>(user).Case<LoadOp, StoreOp>([&](auto access) {
        if (!access.getLinear() || axes.size() == 1)
          subscripts = access.getIndices();
      });
    }
    for (auto [axis, subscript] : llvm::zip(axes, subscripts))
      axis.add(subscript, inames);
  }
  return axes;
}

static FailureOr<Layout> inferShape(KernelSets &sets, VariableOp array) {
  Layout layout = array.getLayout();
  SmallVector<Axis> axes = collectSubscripts(array);
  for (auto [position, axis] : llvm::enumerate(axes)) {
    bool isAmbiguous = false;
    if (AffineExpr extent = axis.findExtent(sets, layout, isAmbiguous)) {
      layout.extents[position] = extent;
    } else if (!isAmbiguous && position == 0 && array.isArgument() &&
               (!layout.strides.empty() || layout.getAxisOrder().back() == 0)) {
      layout.unsized = true;
    } else {
      InFlightDiagnostic error = emitError(array.getLoc());
      error << "cannot infer the extent of axis " << position << " of '"
            << array.getName() << "', because "
            << (isAmbiguous ? "no one subscript is always the largest"
                            : "no subscript is affine and bounded");
      error.attachNote() << "declare its shape";
      return failure();
    }
  }
  return layout;
}

LogicalResult inferShapes(KernelOp kernel, ArrayRef<VariableOp> arrays) {
  if (arrays.empty())
    return success();
  // Subscripts are judged with rules expanded, which happens in a copy.
  OwningOpRef<KernelOp> copy;
  IRMapping toCopy, fromCopy;
  if (!kernel.getOps<RuleOp>().empty()) {
    copy = cast<KernelOp>(kernel->clone(toCopy));
    for (VariableOp variable : kernel.getOps<VariableOp>())
      fromCopy.map(toCopy.lookup(variable.getResult()), variable.getResult());
    if (failed(expandAllRules(*copy)))
      return failure();
  }
  KernelSets sets(copy ? *copy : kernel);
  for (VariableOp array : arrays) {
    FailureOr<Layout> layout =
        inferShape(sets, asVariable(toCopy.lookupOrDefault(array.getResult())));
    if (failed(layout))
      return failure();
    for (Value &parameter : layout->parameters)
      parameter = fromCopy.lookupOrDefault(parameter);
    array.setLayout(*layout);
  }
  return success();
}

} // namespace mlir::loopy::knl
