// Spells the atomic functions as the assignments that they stand for.

#include "FileSyntax.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::loopy::knl {

static Operator operatorOf(StringRef verb) {
  return llvm::StringSwitch<Operator>(verb)
      .Case("add", Operator::Add)
      .Case("sub", Operator::Subtract)
      .Case("and", Operator::BitAnd)
      .Case("or", Operator::BitOr)
      .Case("xor", Operator::BitXor)
      .Default(Operator::None);
}

static ParseResult expand(Source &source, Statement &statement) {
  Expr call = *statement.value, updated = call;
  StringRef verb = call.text.drop_front(strlen("atomic_"));
  bool compares = verb == "compare_exchange";
  Operator op = operatorOf(verb);
  if (op == Operator::None && !compares &&
      !llvm::is_contained({"min", "max", "exchange"}, verb))
    return reportUnknown(source, "function", call.text,
                         {"atomic_add", "atomic_sub", "atomic_min",
                          "atomic_max", "atomic_and", "atomic_or", "atomic_xor",
                          "atomic_exchange", "atomic_compare_exchange"});
  if (call.operands.size() != 2u + compares || statement.targets.size() > 1 ||
      !llvm::is_contained({Expr::Kind::Name, Expr::Kind::Subscript},
                          call.operands[0].kind))
    return source.error(call.text)
           << "expected 'old = " << call.text << "(element, "
           << (compares ? "expected, " : "") << "value)'";

  const Expr &element = call.operands[0], &value = call.operands.back();
  if (op != Operator::None) {
    updated = makeChain(source, call.text, element, op, value);
  } else if (compares) {
    updated.kind = Expr::Kind::Conditional;
    updated.operands =
        source.keep({makeChain(source, call.text, element, Operator::Equal,
                               call.operands[1]),
                     value, element});
  } else if (verb == "exchange") {
    updated = value;
  } else {
    updated.text = verb;
  }
  statement.value = updated;
  if (!statement.targets.empty()) {
    statement.value = call;
    statement.value->kind = Expr::Kind::Tuple;
    statement.value->operands = source.keep({element, updated});
  }
  statement.targets.push_back({element});
  statement.attributes.atomicity = Atomicity::Update;
  return success();
}

ParseResult expandAtomicCalls(Source &source,
                              MutableArrayRef<KernelSyntax> kernels) {
  llvm::StringSet<> functions;
  for (const KernelSyntax &kernel : kernels)
    if (kernel.isFunction())
      functions.insert(kernel.name);
  for (KernelSyntax &kernel : kernels)
    for (Statement &statement : kernel.statements) {
      if (!statement.value || !statement.value->is(Expr::Kind::Call))
        continue;
      StringRef name = statement.value->text;
      auto hasName = [&](const auto &own) { return own.name == name; };
      if (name.starts_with("atomic_") && !functions.contains(name) &&
          llvm::none_of(kernel.rules, hasName) &&
          llvm::none_of(kernel.externals, hasName) && expand(source, statement))
        return failure();
    }
  return success();
}

} // namespace mlir::loopy::knl
