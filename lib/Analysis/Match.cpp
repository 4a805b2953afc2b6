// The match language, which selects instructions.

#include "LoopyDialect/Analysis/Match.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Dialect/Names.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/GlobPattern.h"

namespace mlir::loopy {

bool matchesGlob(StringRef pattern, StringRef name) {
  if (pattern.find_first_of("*?[") == StringRef::npos)
    return pattern == name;
  auto glob = llvm::expectedToOptional(llvm::GlobPattern::create(pattern));
  return glob && glob->match(name);
}

class Match::Parser {
public:
  Parser(StringRef text, Location loc) : text(text), rest(text), loc(loc) {}

  FailureOr<Match> parse() {
    if (rest.trim().empty())
      return match;
    if (failed(parseList(Kind::Or)))
      return failure();
    if (!rest.trim().empty())
      return expected("'and' or 'or'");
    return match;
  }

private:
  LogicalResult expected(StringRef what) {
    InFlightDiagnostic error = emitError(loc);
    error << "expected " << what << " in the match expression '" << text.str()
          << "'";
    if (!rest.trim().empty())
      error << ", but found '" << rest.trim().str() << "'";
    return error;
  }

  bool consumeWord(StringRef word) {
    rest = rest.ltrim();
    StringRef next =
        rest.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
    return next == word && rest.consume_front(word);
  }

  LogicalResult parseList(Kind kind) {
    auto parsePart = [&] {
      return kind == Kind::Or ? parseList(Kind::And) : parseTerm();
    };
    if (failed(parsePart()))
      return failure();
    while (consumeWord(kind == Kind::Or ? "or" : "and")) {
      if (failed(parsePart()))
        return failure();
      match.steps.push_back({kind});
    }
    return success();
  }

  LogicalResult parseTerm() {
    bool isNegated = false;
    while (consumeWord("not"))
      isNegated = !isNegated;
    if (failed(rest.consume_front("(") ? parseGroup() : parseAtom()))
      return failure();
    if (isNegated)
      match.steps.push_back({Kind::Not});
    return success();
  }

  LogicalResult parseGroup() {
    if (++depth > 200)
      return expected("fewer nested parentheses");
    if (failed(parseList(Kind::Or)))
      return failure();
    --depth;
    rest = rest.ltrim();
    return rest.consume_front(")") ? success() : expected("')'");
  }

  LogicalResult parseAtom() {
    StringRef atom =
        rest.take_until([](char c) { return llvm::isSpace(c) || c == ')'; });
    auto [word, pattern] = atom.split(':');
    auto kind = llvm::StringSwitch<std::optional<Kind>>(word)
                    .Case("id", Kind::Id)
                    .Case("tag", Kind::Tag)
                    .Case("iname", Kind::Iname)
                    .Case("reads", Kind::Reads)
                    .Case("writes", Kind::Writes)
                    .Case("in_kernel", Kind::Kernel)
                    .Default(std::nullopt);
    if (!kind || pattern.empty())
      return expected(
          "a pattern after id:, tag:, iname:, reads:, writes: or in_kernel:");
    rest = rest.drop_front(atom.size());
    match.steps.push_back({*kind, pattern.str()});
    return success();
  }

  StringRef text, rest;
  Location loc;
  Match match;
  unsigned depth = 0;
};

FailureOr<Match> Match::parse(StringRef text, Location loc) {
  return Parser(text, loc).parse();
}

bool Match::matchesAtom(const Step &atom, InstructionOp instruction) {
  auto fits = [&](StringRef name) { return matchesGlob(atom.pattern, name); };
  auto anyFits = [&](auto &&values) {
    return llvm::any_of(values,
                        [&](Value value) { return fits(nameOf(value)); });
  };
  switch (atom.kind) {
  case Kind::Id:
    return fits(instruction.getName());
  case Kind::Tag:
    return instruction.getTags() &&
           llvm::any_of(instruction.getTags()->getAsValueRange<StringAttr>(),
                        fits);
  case Kind::Iname:
    return anyFits(instruction.getWithin());
  case Kind::Reads:
    return anyFits(readVariables(instruction));
  case Kind::Writes:
    return anyFits(writtenVariables(instruction));
  default:
    return fits(instruction.getParentOp().getSymName());
  }
}

bool Match::matches(InstructionOp instruction) const {
  SmallVector<bool> stack = {true};
  for (const Step &step : steps) {
    if (step.kind == Kind::Not) {
      stack.back() = !stack.back();
    } else if (step.kind == Kind::And || step.kind == Kind::Or) {
      bool last = stack.pop_back_val();
      stack.back() =
          step.kind == Kind::And ? stack.back() && last : stack.back() || last;
    } else {
      stack.push_back(matchesAtom(step, instruction));
    }
  }
  return stack.back();
}

FailureOr<SmallVector<InstructionOp>> selectInstructions(KernelOp kernel,
                                                         StringRef query) {
  FailureOr<Match> match = Match::parse(query, kernel.getLoc());
  if (failed(match))
    return failure();
  SmallVector<InstructionOp> chosen = kernel.list<InstructionOp>();
  llvm::erase_if(chosen, [&](InstructionOp op) { return !match->matches(op); });
  if (!chosen.empty() || query.trim().empty())
    return chosen;
  InFlightDiagnostic error = emitError(kernel.getLoc());
  error << "no instruction of kernel '" << kernel.getSymName() << "' matches '"
        << query.str() << "'";
  if (query.consume_front("id:"))
    suggestNearest(
        error, query,
        llvm::map_to_vector(kernel.getOps<InstructionOp>(),
                            [](InstructionOp op) { return op.getName(); }));
  return failure();
}

} // namespace mlir::loopy
