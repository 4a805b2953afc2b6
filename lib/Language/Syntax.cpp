// Operators, and positions in the text.

#include "LoopyDialect/Language/Parser.h"
#include "llvm/Support/StringSaver.h"

namespace mlir::loopy::knl {

namespace {
struct OperatorInfo {
  StringLiteral spelling;
  Precedence precedence;
};
} // namespace

/// In the order of `Operator`.
static constexpr OperatorInfo operators[] = {
    {"", Precedence::Conditional},  {"or", Precedence::Or},
    {"and", Precedence::And},       {"not", Precedence::Not},
    {"<", Precedence::Comparison},  {"<=", Precedence::Comparison},
    {">", Precedence::Comparison},  {">=", Precedence::Comparison},
    {"==", Precedence::Comparison}, {"!=", Precedence::Comparison},
    {"|", Precedence::BitOr},       {"^", Precedence::BitXor},
    {"&", Precedence::BitAnd},      {"<<", Precedence::Shift},
    {">>", Precedence::Shift},      {"+", Precedence::Sum},
    {"-", Precedence::Sum},         {"*", Precedence::Product},
    {"/", Precedence::Product},     {"//", Precedence::Product},
    {"%", Precedence::Product},     {"-", Precedence::Unary},
    {"~", Precedence::Unary},       {"**", Precedence::Power}};

StringRef spellingOf(Operator op) { return operators[size_t(op)].spelling; }
Precedence precedenceOf(Operator op) {
  return operators[size_t(op)].precedence;
}

SmallVector<StringRef> Expr::getTags() const {
  SmallVector<StringRef> tags;
  StringRef rest(text.end(), tagLength);
  for (Token token = lexToken(rest, true); !token.is(Token::Kind::End);
       token = lexToken(rest, true)) {
    if (token.is(Token::Kind::Name))
      tags.push_back(token.text);
    rest = rest.substr(token.text.end() - rest.begin());
  }
  return tags;
}

Source::Source(StringRef text, Location loc)
    : text(text.copy(arena)), start(loc) {}

Source::Source(StringRef text, StringAttr fileName)
    : text(text), start(FileLineColLoc::get(fileName, 1, 1)),
      fileName(fileName), lineStarts({0}) {
  for (size_t end = text.find('\n'); end != StringRef::npos;
       end = text.find('\n', end + 1))
    lineStarts.push_back(end + 1);
}

const Expr *Source::parseExpression() {
  Parser parser(*this);
  Expr expr;
  if (parser.parseExpression(expr) ||
      (!parser.peek().is(Token::Kind::End) && parser.expected("an operator")))
    return nullptr;
  return keep(expr).data();
}

StringRef Source::invent(const Twine &words, StringRef place) {
  StringRef kept = llvm::StringSaver(arena).save(words);
  invented[kept.data()] = place;
  return kept;
}

Location Source::locate(StringRef part) const {
  if (!fileName)
    return start;
  if (!invented.empty() && (std::less()(part.data(), text.begin()) ||
                            std::less()(text.end(), part.data())))
    return locate(std::prev(invented.upper_bound(part.data()))->second);
  size_t offset = part.data() - text.data();
  auto next = llvm::upper_bound(lineStarts, offset);
  return FileLineColLoc::get(fileName, next - lineStarts.begin(),
                             offset - next[-1] + 1);
}

InFlightDiagnostic Source::error(StringRef part) const {
  InFlightDiagnostic diagnostic = emitError(locate(part));
  if (!fileName)
    diagnostic << "in '" << text.str() << "': ";
  return diagnostic;
}

} // namespace mlir::loopy::knl
