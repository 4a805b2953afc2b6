// Builds calls of functions, and the sub-arrays that they take.

#include "Importer.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy::knl {

using Kind = Expr::Kind;

static bool isPassed(VariableOp formal) {
  return formal.getRole() != Role::Output;
}

static bool isAssigned(VariableOp formal) {
  return formal.getRole() == Role::Output || formal.getRole() == Role::InOut;
}

/// Checks the number of arguments and results, and notes the results' types.
LogicalResult KernelImporter::checkSignature(Instruction &instruction) {
  const Statement &statement = *instruction.syntax;
  const Expr &call = *statement.value;
  SmallVector<VariableOp, 8> formals = instruction.callee.getArguments();
  auto check = [&](bool (*counts)(VariableOp), size_t given, StringRef verb,
                   StringRef noun) -> LogicalResult {
    auto wanted =
        llvm::to_vector_of<Value>(llvm::make_filter_range(formals, counts));
    if (wanted.size() == given)
      return success();
    InFlightDiagnostic diagnostic = error(call.text);
    diagnostic << "'" << call.text << "' " << verb << " " << wanted.size()
               << " " << noun << (wanted.size() == 1 ? "" : "s") << ", not "
               << given;
    if (!wanted.empty())
      diagnostic.attachNote(instruction.callee.getLoc())
          << "it " << verb << " " << quotedNames(wanted);
    return diagnostic;
  };
  if (failed(check(isPassed, call.operands.size(), "takes", "argument")) ||
      failed(check(isAssigned, statement.targets.size(), "gives", "result")))
    return failure();
  if (statement.attributes.atomicity)
    return error(statement.start) << "a call cannot be atomic";
  for (VariableOp formal : llvm::make_filter_range(formals, isAssigned))
    instruction.values.emplace_back(SourceType{formal.getDtype()}, Value());
  return success();
}

/// A new iname that sweeps `start:stop` along one axis of `array`.
Value KernelImporter::buildSlice(const Expr &slice, VariableOp array,
                                 unsigned axis, StringRef at, OpBuilder &body) {
  const Declaration *declared =
      variables[*find(array.getName(), Symbol::Kind::Variable)].declaration;
  Layout layout = array.getLayout();
  bool hasExtent = declared && (declared->shape || array.getContents()) &&
                   !(layout.unsized && axis == 0);
  isl::PwAff ends[] = {sets.constant(0), hasExtent
                                             ? sets.affine(layout.extents[axis],
                                                           layout.parameters)
                                             : isl::PwAff()};
  for (auto [end, written] : llvm::zip(ends, slice.operands)) {
    if (written.is(Kind::Omitted))
      continue;
    Value value = expressions->build(body, written, body.getIndexType());
    if (!value)
      return {};
    end = sets.affine(value);
  }
  if (!ends[0] || !ends[1]) {
    InFlightDiagnostic diagnostic = error(at);
    diagnostic << "the range of axis " << axis << " of '" << array.getName()
               << "' is not known or not affine";
    diagnostic.attachNote() << "declare its shape, or sweep it with an iname, "
                               "as in '[j]: a[j]'";
    return {};
  }
  OpBuilder declarations(instructions[0].op);
  Location loc = source.locate(at);
  Value iname = InameOp::create(declarations, loc, names->freshName("i"));
  sets.createDomain(declarations, loc, iname,
                    isl::le(ends[0], sets.of(iname)) &
                        isl::lt(sets.of(iname), ends[1]));
  return iname;
}

/// `part` is `[j]: a[i, j]`, `a[i, :]`, a whole array or one element.
SubarrayOp KernelImporter::buildSubarray(const Expr &part, VariableOp formal,
                                         KernelOp callee, OpBuilder &body) {
  const Expr &access = part.is(Kind::Subarray) ? part.operands[1] : part;
  std::optional<unsigned> index = find(access.text, Symbol::Kind::Variable);
  if ((!access.is(Kind::Name) && !access.is(Kind::Subscript)) || !index ||
      access.isLinear || variables[*index].op.isScalarArgument()) {
    error(access.text) << "the argument '" << formal.getName() << "' of '"
                       << callee.getSymName()
                       << "' needs a part of an array, such as '[j]: a[i, j]'";
    return {};
  }
  VariableOp array = variables[*index].op;
  if (array.getDtype() != formal.getDtype()) {
    error(access.text) << "'" << access.text << "' is "
                       << dtypeName(array.getDtype()) << ", but the argument '"
                       << formal.getName() << "' of '" << callee.getSymName()
                       << "' is " << dtypeName(formal.getDtype());
    return {};
  }
  SmallVector<Value> swept, subscripts;
  bool isWhole = part.is(Kind::Name);
  if (part.is(Kind::Subarray) ||
      (!isWhole && access.operands.size() != array.getRank())) {
    if ((part.is(Kind::Subarray) &&
         failed(expressions->findInames(part.operands[0], swept))) ||
        failed(expressions->buildSubscripts(body, access, array, subscripts)))
      return {};
  }
  const Expr wholeAxis = {Kind::Slice};
  for (unsigned axis = subscripts.size(); axis < array.getRank(); ++axis) {
    const Expr &written = isWhole ? wholeAxis : access.operands[axis];
    Value subscript =
        written.is(Kind::Slice)
            ? swept.emplace_back(
                  buildSlice(written, array, axis, access.text, body))
            : expressions->build(body, written, body.getIndexType());
    if (!subscripts.emplace_back(subscript))
      return {};
  }
  return SubarrayOp::create(body, source.locate(access.text),
                            SubarrayType::get(body.getContext()), array,
                            subscripts, swept);
}

/// Whether two sub-arrays have equal subscripts, but for their swept inames.
static bool areAlike(SubarrayOp a, SubarrayOp b) {
  if (a.getVariable() != b.getVariable() ||
      a.getSwept().size() != b.getSwept().size())
    return false;
  IRMapping mapping;
  mapping.map(b.getSwept(), a.getSwept());
  OpBuilder builder(b);
  return llvm::equal(a.getIndices(), b.getIndices(), [&](Value x, Value y) {
    y = cloneExpression(builder, y, mapping);
    if (areEquivalent(x, y))
      return true;
    KernelSets sets(a->getParentOfType<KernelOp>());
    isl::PwAff first = sets.affine(x), second = sets.affine(y);
    return first && second &&
           isl::isEmpty(evaluatedInstances(sets, a).set &
                        isl::ne(first, second)) == isl::Answer::Yes;
  });
}

LogicalResult KernelImporter::buildCall(Instruction &instruction,
                                        OpBuilder &body) {
  const Expr *argument = instruction.syntax->value->operands.begin();
  const Target *target = instruction.syntax->targets.begin();
  KernelOp callee = instruction.callee;
  SmallVector<Value> actuals;
  for (VariableOp formal : callee.getArguments()) {
    if (formal.isScalarArgument()) {
      if (!actuals.emplace_back(
              expressions->build(body, *argument++, formal.getDtype())))
        return failure();
      continue;
    }
    SubarrayOp part =
        buildSubarray(isPassed(formal) ? *argument++ : target++->element,
                      formal, callee, body);
    if (!part)
      return failure();
    actuals.push_back(part);
    if (formal.getRole() != Role::InOut)
      continue;
    StringRef at = target->access().text;
    SubarrayOp result = buildSubarray(target++->element, formal, callee, body);
    if (!result)
      return failure();
    if (!areAlike(part, result))
      return error(at) << "'" << callee.getSymName()
                       << "' updates its argument '" << formal.getName()
                       << "', so both sides must name the same elements";
    result.erase();
  }
  CallOp::create(body, source.locate(instruction.syntax->value->text),
                 callee.getSymName(), actuals);
  return success();
}

} // namespace mlir::loopy::knl
