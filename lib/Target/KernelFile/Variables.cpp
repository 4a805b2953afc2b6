// Declares the variables, with their roles and layouts.

#include "Importer.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Reductions.h"

namespace mlir::loopy::knl {

using Kind = Expr::Kind;

FailureOr<Role> KernelImporter::roleOf(const Variable &variable) const {
  static const Declaration nothing;
  const Declaration &declared =
      variable.declaration ? *variable.declaration : nothing;
  bool isWritten = !variable.writers.empty();
  if (declared.kind == Declaration::Kind::Table) {
    if (!isWritten)
      return Role::Table;
    return error(instructions[variable.writers[0]].syntax->start)
           << "cannot assign to the constant '" << variable.name << "'";
  }
  if (variable.isTemporary)
    return Role::Temporary;
  if (!isWritten && !declared.isOutput)
    return declared.shape || variable.rank || variable.hasLinearUse
               ? Role::Input
               : Role::Scalar;
  return declared.isInput || (variable.isRead && !declared.isOutput)
             ? Role::InOut
             : Role::Output;
}

LogicalResult
KernelImporter::listOpenArguments(std::vector<OpenArgument> &found) const {
  for (const Variable &variable : variables) {
    if (variable.dtype || variable.isTemporary || variable.isParameter())
      continue;
    FailureOr<Role> role = roleOf(variable);
    if (failed(role))
      return failure();
    found.push_back({syntax.name.str(), variable.name.str(),
                     *role != Role::Output || variable.writers.empty()});
  }
  return success();
}

bool KernelImporter::giveType(StringRef name, Type dtype) {
  std::optional<unsigned> index = find(name, Symbol::Kind::Variable);
  if (!index || variables[*index].dtype || variables[*index].isTemporary)
    return false;
  variables[*index].dtype = dtype;
  return true;
}

LogicalResult KernelImporter::createVariables() {
  // The signature has the declared arguments, and then the others by name.
  auto order = llvm::to_vector(llvm::make_pointer_range(variables));
  auto key = [](const Variable *variable) {
    bool isGuessed = !variable->declaration && !variable->isTemporary;
    bool isArgument =
        isGuessed || (variable->declaration && variable->declaration->kind ==
                                                   Declaration::Kind::Argument);
    return std::pair(!isArgument, isGuessed ? variable->name : "");
  };
  llvm::stable_sort(order, [&](auto *a, auto *b) { return key(a) < key(b); });

  for (Variable *variable : order) {
    FailureOr<Role> role = roleOf(*variable);
    if (failed(role))
      return failure();
    if (!variable->dtype && variable->isParameter() && !variable->isTemporary)
      variable->dtype = builder.getI32Type();
    if (!variable->dtype && variable->writers.empty() && variable->isTemporary)
      return error(variable->name)
             << "the type of '" << variable->name
             << "' cannot be inferred, as nothing writes it";
    if (!variable->dtype && variable->writers.empty()) {
      InFlightDiagnostic diagnostic = error(variable->name);
      diagnostic << "the argument '" << variable->name << "' has no type";
      diagnostic.attachNote() << "declare it, as in 'arg " << variable->name
                              << ": float32', or correct the name";
      return diagnostic;
    }
    variable->op = VariableOp::create(
        builder, source.locate(variable->name), variable->name, *role,
        variable->dtype ? variable->dtype : builder.getI32Type());
  }
  for (Variable &variable : variables)
    if (failed(setLayout(variable)))
      return failure();
  return checkParameterTypes();
}

LogicalResult KernelImporter::checkParameterTypes() {
  for (Variable &variable : variables) {
    bool isSize = !variable.sizeUse.empty();
    StringRef use = isSize ? variable.sizeUse : variable.boundUse;
    if (use.empty())
      continue;
    VariableOp op = variable.op;
    if (!op.isScalarArgument() &&
        (isSize || !op.isTemporary() || op.getRank())) {
      InFlightDiagnostic diagnostic = error(use);
      diagnostic << "'" << use << "' must be a scalar argument"
                 << (isSize ? "" : " or a scalar temporary")
                 << " to stand here";
      if (!isSize && op.isArgument() && !op.getRank())
        diagnostic.attachNote()
            << "to bound a loop by data, assign it as '<> " << use << " = ...'";
      return diagnostic;
    }
    if (!op.getDtype().isInteger() || op.getDtype().isInteger(1))
      return error(use) << "the parameter '" << use
                        << "' must be an integer, not "
                        << dtypeName(op.getDtype());
  }
  return success();
}

AffineExpr KernelImporter::readExtent(const Expr &expr, Layout &layout) {
  if (int64_t value;
      expr.is(Kind::Number) && !expr.text.getAsInteger(10, value))
    return builder.getAffineConstantExpr(value);
  if (expr.is(Kind::Name))
    return layout.symbolFor(
        variables[*find(expr.text, Symbol::Kind::Variable)].op);
  if (expr.prefix == Operator::Negate) {
    AffineExpr operand = readExtent(expr.operands[0], layout);
    return operand ? -operand : operand;
  }
  auto refuse = [&](StringRef at) {
    error(at) << "an extent, a stride or an offset is made of integers, scalar "
                 "arguments, +, -, *, // and %";
    return AffineExpr();
  };
  bool isCeiling = expr.is(Kind::Call) && expr.text == "ceil_div" &&
                   expr.operands.size() == 2;
  if ((!expr.is(Kind::Chain) && !isCeiling) ||
      expr.operands.size() > maxNesting)
    return refuse(expr.text);
  AffineExpr total = readExtent(expr.operands[0], layout);
  for (const Expr &next : expr.operands.drop_front()) {
    AffineExpr operand = total ? readExtent(next, layout) : total;
    if (!operand)
      return {};
    bool divides = isCeiling || next.infix == Operator::FloorDivide ||
                   next.infix == Operator::Modulo;
    if (auto constant = dyn_cast<AffineConstantExpr>(operand);
        divides && constant && constant.getValue() <= 0) {
      error(next.text) << "the divisor must be positive";
      return {};
    }
    if (divides)
      total = isCeiling                        ? total.ceilDiv(operand)
              : next.infix == Operator::Modulo ? total % operand
                                               : total.floorDiv(operand);
    else if (next.infix == Operator::Multiply)
      total = total * operand;
    else if (precedenceOf(next.infix) == Precedence::Sum)
      total = next.infix == Operator::Add ? total + operand : total - operand;
    else
      return refuse(next.text);
  }
  return total;
}

LogicalResult KernelImporter::readAxes(const Declaration &declared,
                                       Layout &layout) {
  size_t rank = layout.extents.size();
  for (auto [count, key] : {std::pair(declared.axes.size(), "axes"),
                            {declared.axisNames.size(), "axis_names"},
                            {declared.strides.size(), "strides"}})
    if (count && count != rank)
      return error(declared.name) << "'" << declared.name << "' has " << rank
                                  << (rank == 1 ? " axis" : " axes")
                                  << ", but '" << key << "' lists " << count;
  if (declared.axes.empty() && declared.isColumnMajor && rank > 1)
    layout.axes = llvm::to_vector(llvm::seq<int64_t>(rank));

  int64_t nested = llvm::count_if(declared.axes, [](StringRef word) {
    return word != "vec" && word != "sep";
  });
  int64_t seen = 0;
  for (StringRef word : declared.axes) {
    int64_t level = word == "vec"   ? Layout::vectorAxis
                    : word == "sep" ? Layout::separateAxis
                                    : seen++;
    if (word.equals_insensitive("C"))
      level = nested - 1 - level;
    else if (uint32_t number;
             word[0] == 'N' && !word.drop_front().getAsInteger(10, number))
      level = number;
    else if (level >= 0 && !word.equals_insensitive("F"))
      return reportUnknown(source, "kind of axis", word,
                           {"N0", "C", "F", "vec", "sep"});
    if (level != Layout::separateAxis && llvm::is_contained(layout.axes, level))
      return error(word) << "two axes of '" << declared.name
                         << "' have the same place in memory";
    layout.axes.push_back(level);
  }
  return success();
}

LogicalResult KernelImporter::setLayout(Variable &variable) {
  const Declaration *declared = variable.declaration;
  VariableOp op = variable.op;
  Layout layout;
  if (declared && declared->kind == Declaration::Kind::Table) {
    DenseElementsAttr contents = readTable(source, *declared);
    if (!contents)
      return failure();
    op.setContentsAttr(contents);
    layout =
        Layout::withExtents(kernel.getContext(), contents.getType().getShape());
  } else if (declared && declared->shape) {
    for (const Expr &extent : *declared->shape) {
      bool isUnknown = extent.is(Kind::Omitted);
      if (isUnknown && (!layout.extents.empty() || variable.isTemporary))
        return error(extent.text)
               << "only the first extent of an argument can be '?'";
      layout.unsized |= isUnknown;
      layout.extents.push_back(isUnknown ? builder.getAffineConstantExpr(0)
                                         : readExtent(extent, layout));
      if (!layout.extents.back())
        return failure();
      if (auto constant = dyn_cast<AffineConstantExpr>(layout.extents.back());
          constant && constant.getValue() < 0)
        return error(extent.text) << "an extent cannot be negative";
    }
  } else if (!declared || !variable.isTemporary) {
    layout.extents.assign(variable.rank.value_or(variable.hasLinearUse),
                          builder.getAffineConstantExpr(0));
  }
  if (declared) {
    if (failed(readAxes(*declared, layout)))
      return failure();
    for (const Expr &stride : declared->strides)
      if (!layout.strides.emplace_back(readExtent(stride, layout)))
        return failure();
    if (declared->offset &&
        !(layout.offset = readExtent(*declared->offset, layout)))
      return failure();
    if (layout.unsized && layout.strides.empty() &&
        layout.getAxisOrder().back() != 0)
      return error(declared->name)
             << "the axis of '" << declared->name
             << "' whose extent is '?' must be the slowest in memory";
    op.setAtomic(declared->isAtomic);
    op.setSpace(declared->space);
    if (declared->isAccumulator)
      op->setDiscardableAttr(accumulatorMark, builder.getUnitAttr());
    if (!declared->baseStorage.empty())
      op.setBaseStorage(declared->baseStorage);
    if (!declared->axisNames.empty())
      op.setAxisNamesAttr(builder.getStrArrayAttr(declared->axisNames));
  }
  if (!layout.extents.empty() || layout.offset)
    op.setLayout(layout);
  return success();
}

} // namespace mlir::loopy::knl
