// Writes the declarations of a kernel.

#include "Exporter.h"
#include "LoopyDialect/Analysis/Execution.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Externals.h"
#include "LoopyDialect/Dialect/Reductions.h"
#include "LoopyDialect/Polyhedral/Isl.h"

namespace mlir::loopy::knl {

/// `set` with the kernel's names. `values` are its parameters, then its inames.
static std::string printSet(Operation *op, SetAttr attribute,
                            ArrayRef<Value> values, isl::Context &context,
                            ExpressionPrinter &expressions) {
  context.renewBudget();
  isl_set *set =
      isl_set_read_from_str(context.get(), attribute.getText().str().c_str());
  unsigned parameters = attribute.getNumParameters();
  for (unsigned i = 0; i < values.size(); ++i)
    set = isl_set_set_dim_name(
        set, i < parameters ? isl_dim_param : isl_dim_set,
        i < parameters ? i : i - parameters, ("Q" + std::to_string(i)).c_str());
  std::string printed = isl::toString(isl::own(set)), text;
  if (printed.empty())
    expressions.refuse(op, "a set beyond isl's budget");
  for (StringRef rest = printed; !rest.empty();) {
    StringRef word = llvm::isAlpha(rest[0]) ? rest.take_while(llvm::isAlnum)
                                            : rest.take_front();
    rest = rest.drop_front(word.size());
    if (llvm::isAlpha(word[0]) && !text.empty() && llvm::isDigit(text.back()))
      text += '*';
    unsigned number = 0;
    if (word.drop_front().getAsInteger(10, number)) {
      text += word;
    } else if (word[0] == 'Q') {
      text += expressions.spell(values[number]);
    } else {
      std::string quantified = word.str();
      while (expressions.isTaken(quantified))
        quantified += '_';
      text += quantified;
    }
  }
  return text;
}

static void printSets(KernelOp kernel, ExpressionPrinter &expressions,
                      raw_ostream &output) {
  isl::Context context;
  for (DomainOp domain : kernel.getOps<DomainOp>()) {
    auto values = llvm::to_vector(llvm::concat<Value>(
        domain.getOuter(), domain.getParameters(), domain.getInames()));
    if (!domain.getInames().empty())
      output << "  domain "
             << printSet(domain, domain.getSet(), values, context, expressions)
             << '\n';
  }
  for (AssumeOp fact : kernel.getOps<AssumeOp>()) {
    std::string set = printSet(fact, fact.getSet(),
                               llvm::to_vector_of<Value>(fact.getParameters()),
                               context, expressions);
    StringRef constraints = StringRef(set).split(':').second.rtrim("} ").trim();
    // Only a list of parameters can introduce names such as `exists`.
    bool isPlain = !constraints.contains(';') &&
                   llvm::none_of(fact.getParameters(), [](Value parameter) {
                     return llvm::is_contained({"exists", "true", "false"},
                                               nameOf(parameter));
                   });
    if (!constraints.empty())
      output << "  assume " << (isPlain ? constraints : set) << '\n';
  }
}

static Text printExtent(AffineExpr extent, const Layout &layout,
                        const ExpressionPrinter &expressions) {
  if (auto symbol = dyn_cast<AffineSymbolExpr>(extent))
    return {expressions.spell(layout.parameters[symbol.getPosition()]).str()};
  if (auto constant = dyn_cast<AffineConstantExpr>(extent))
    return {std::to_string(constant.getValue()), {}, Precedence::Unary};
  auto binary = cast<AffineBinaryOpExpr>(extent);
  AffineExpr left = binary.getLHS(), right = binary.getRHS();
  auto print = [&](AffineExpr part, Precedence least) {
    return bracketed(printExtent(part, layout, expressions), least);
  };
  auto isNegative = [](AffineExpr term) {
    if (term.getKind() == AffineExprKind::Mul)
      term = cast<AffineBinaryOpExpr>(term).getRHS();
    auto factor = dyn_cast<AffineConstantExpr>(term);
    return factor && factor.getValue() < 0 && factor.getValue() > INT64_MIN;
  };
  switch (extent.getKind()) {
  case AffineExprKind::Add:
    return {print(left, Precedence::Sum) + (isNegative(right) ? " - " : " + ") +
                print(isNegative(right) ? -right : right, Precedence::Product),
            {},
            Precedence::Sum};
  case AffineExprKind::CeilDiv:
    return {"ceil_div(" + print(left, Precedence::Sum) + ", " +
            print(right, Precedence::Sum) + ")"};
  default:
    if (extent.getKind() == AffineExprKind::Mul &&
        isa<AffineConstantExpr>(right))
      std::swap(left, right);
    return {print(left, Precedence::Product) +
                (extent.getKind() == AffineExprKind::Mul   ? "*"
                 : extent.getKind() == AffineExprKind::Mod ? " % "
                                                           : " // ") +
                print(right, Precedence::Unary),
            {},
            Precedence::Product};
  }
}

static std::string printAxes(ArrayRef<int64_t> axes) {
  if (llvm::equal(axes, llvm::seq<int64_t>(axes.size())))
    return "order=F";
  auto spell = [](int64_t level) {
    return level == Layout::vectorAxis     ? "vec"
           : level == Layout::separateAxis ? "sep"
                                           : "N" + std::to_string(level);
  };
  return "axes=" + llvm::join(llvm::map_to_vector(axes, spell), ":");
}

/// Prints the next elements, with each innermost list on a line of its own.
template <typename Iterator>
static void printContents(Iterator &next, ArrayRef<int64_t> shape, Type dtype,
                          raw_ostream &output) {
  if (shape.empty()) {
    output << printLiteral(*next++, dtype).text;
    return;
  }
  output << '[';
  for (int64_t i = 0; i < shape[0]; ++i) {
    output << (i ? "," : "") << (shape.size() > 1 ? "\n    " : i ? " " : "");
    printContents(next, shape.drop_front(), dtype, output);
  }
  output << ']';
}

static bool hasAtomicStore(VariableOp variable) {
  return llvm::any_of(variable->getUsers(), [](Operation *user) {
    auto store = dyn_cast<StoreOp>(user);
    return store && store.getAtomic();
  });
}

static void printVariable(VariableOp variable,
                          const ExpressionPrinter &expressions,
                          raw_ostream &output) {
  Role role = variable.getRole();
  Layout layout = variable.getLayout();
  auto print = [&](ArrayRef<AffineExpr> list) {
    return llvm::map_to_vector(list, [&](AffineExpr extent) {
      return printExtent(extent, layout, expressions).text;
    });
  };
  output << (variable.isArgument()    ? "  arg "
             : variable.isTemporary() ? "  temp "
                                      : "  const ")
         << expressions.spell(variable) << ": "
         << dtypeName(variable.getDtype());
  auto extents = print(layout.extents);
  if (layout.unsized)
    extents[0] = "?";
  if (!extents.empty() || (variable.isArgument() && role != Role::Scalar))
    output << '[' << llvm::join(extents, ", ") << ']';

  SmallVector<std::string> attributes;
  if (role == Role::Output || role == Role::InOut)
    attributes.push_back(role == Role::InOut ? "input, output" : "output");
  if (auto meant = variable->getAttrOfType<StringAttr>(meantSpaceMark))
    attributes.push_back("space=" + meant.str());
  else if (std::optional<AddressSpace> space = variable.getSpace())
    attributes.push_back("space=" + stringifyAddressSpace(*space).str());
  if (std::optional<StringRef> storage = variable.getBaseStorage())
    attributes.push_back("base_storage=" + toName(*storage));
  if (!layout.axes.empty())
    attributes.push_back(printAxes(layout.axes));
  if (!layout.strides.empty())
    attributes.push_back("strides=" + llvm::join(print(layout.strides), ":"));
  if (layout.offset)
    attributes.push_back("offset=" + print(layout.offset)[0]);
  if (ArrayAttr axes = variable.getAxisNamesAttr(); axes && !axes.empty())
    attributes.push_back(
        "axis_names=" +
        llvm::join(
            llvm::map_to_vector(axes.getAsValueRange<StringAttr>(), toName),
            ":"));
  if (variable.getAtomic() || hasAtomicStore(variable))
    attributes.push_back("atomic");
  if (variable.isTemporary() && variable->hasAttr(accumulatorMark))
    attributes.push_back("accumulator");
  if (!attributes.empty())
    output << " {" << llvm::join(attributes, ", ") << '}';

  if (role == Role::Table) {
    auto contents = cast<DenseElementsAttr>(*variable.getContents());
    auto next = contents.value_begin<Attribute>();
    printContents(next, contents.getType().getShape(), variable.getDtype(),
                  output << " = ");
  }
  output << '\n';
}

/// Whether the importer might give a reduction's inames a domain of their own,
/// and so let instructions run where they do not now.
static bool sharesReducedDomain(KernelOp kernel) {
  DenseMap<Value, DomainOp> homes;
  for (DomainOp domain : kernel.getOps<DomainOp>())
    for (Value iname : domain.getInames())
      homes[iname] = domain;
  auto visit = [&](ReduceOp reduce) -> WalkResult {
    auto isReduced = [&](Value iname) {
      return llvm::is_contained(reduce.getInames(), iname);
    };
    return success(llvm::all_of(reduce.getInames(), [&](Value iname) {
      return llvm::all_of(homes[iname].getInames(), isReduced);
    }));
  };
  return kernel.walk(visit).wasInterrupted();
}

void printDeclarations(KernelOp kernel, ExpressionPrinter &expressions,
                       raw_ostream &output) {
  printSets(kernel, expressions, output);
  for (bool arguments : {true, false})
    for (VariableOp variable : kernel.getOps<VariableOp>())
      if (variable.isArgument() == arguments)
        printVariable(variable, expressions, output);
  for (const auto &[name, function] : expressions.getExternals())
    output << "  extern " << name << '('
           << llvm::join(llvm::map_range(function.parameters, dtypeName), ", ")
           << "): " << dtypeName(function.result) << '\n';
  for (const std::string &combiner : expressions.getCombiners())
    output << "  combiner " << combiner << '\n';
  for (InameOp iname : kernel.getOps<InameOp>()) {
    if (TagAttr tag = iname.getTagAttr())
      output << "  tag " << expressions.spell(iname) << ": " << tag.str()
             << '\n';
    if (auto slabs = iname.getSlabs())
      output << "  slabs " << expressions.spell(iname) << ": " << (*slabs)[0]
             << ", " << (*slabs)[1] << '\n';
  }
  for (PriorityOp priority : kernel.getOps<PriorityOp>())
    if (!priority.getInames().empty())
      output << "  priority " << expressions.printNames(priority.getInames())
             << '\n';
  if (kernel->hasAttr(externalMark))
    output << "  option external\n";
  if (sharesReducedDomain(kernel))
    output << "  option whole_domains\n";
  if (ArrayAttr checks = kernel.getUncheckedAttr(); checks && !checks.empty())
    output << "  option unchecked="
           << llvm::join(checks.getAsValueRange<StringAttr>(), ":") << '\n';
}

} // namespace mlir::loopy::knl
