// Parses expressions, with Python's grouping.

#include "LoopyDialect/Language/Parser.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy::knl {

using Kind = Expr::Kind;

static bool opensBracket(char c) { return c == '(' || c == '[' || c == '{'; }
static bool closesBracket(char c) { return c == ')' || c == ']' || c == '}'; }

static StringRef textAfter(const Source &source, const char *position) {
  return StringRef(position, source.getText().end() - position);
}

Parser::Parser(Source &source) : source(source) {
  lexAfter(source.getText().data());
}

void Parser::lexAfter(const char *position) {
  token = lexToken(textAfter(source, position), !openBrackets.empty());
}

Token Parser::peekSecond() const {
  return lexToken(textAfter(source, token.text.end()), !openBrackets.empty());
}

Token Parser::take() {
  Token taken = token;
  if (taken.is(Token::Kind::Symbol)) {
    if (opensBracket(taken.text[0]))
      openBrackets.push_back(taken.text);
    else if (closesBracket(taken.text[0]) && !openBrackets.empty())
      openBrackets.pop_back();
  }
  lexAfter(taken.text.end());
  return taken;
}

bool Parser::takeIf(StringRef spelling) {
  if (!token.is(spelling))
    return false;
  take();
  return true;
}

ParseResult Parser::expect(StringRef spelling) {
  return takeIf(spelling) ? success() : expected("'" + spelling + "'");
}

ParseResult Parser::expected(const Twine &what) {
  if (token.is(Token::Kind::Stray)) {
    reportStray(source, token.text);
    return failure();
  }
  InFlightDiagnostic error = source.error(token.text);
  error << "expected " << what << ", but found ";
  if (token.endsLine())
    error << "the end of the " << (token.text.empty() ? "text" : "line");
  else
    error << "'" << token.text << "'";
  if (!openBrackets.empty()) {
    const char *opener = openBrackets.back().data();
    if (StringRef(opener, token.text.data() - opener).contains('\n'))
      error.attachNote(source.locate(openBrackets.back()))
          << "this bracket is still open";
  }
  return failure();
}

ParseResult Parser::parseName(StringRef &name, StringRef what) {
  if (!token.is(Token::Kind::Name) || !isValidName(token.text))
    return expected(what);
  name = take().text;
  return success();
}

StringRef Parser::takeText(StringRef stops) {
  const char *start = token.text.data(), *end = start;
  unsigned open = 0;
  for (Token next = token; !next.is(Token::Kind::End);
       next = lexToken(textAfter(source, end), open != 0)) {
    char c = next.text[0];
    if (next.is(Token::Kind::Stray) ||
        (!open && (next.endsLine() || closesBracket(c) || stops.contains(c))))
      break;
    open += opensBracket(c) - closesBracket(c);
    end = next.text.end();
  }
  lexAfter(end);
  return StringRef(start, end - start);
}

Expr Parser::node(Kind kind, StringRef text, ArrayRef<Expr> operands) {
  Expr expr;
  expr.kind = kind;
  expr.text = text;
  if (!operands.empty())
    expr.operands = source.keep(operands);
  return expr;
}

ParseResult Parser::parseExpression(Expr &expr) {
  if (parseOperators(expr, Precedence::Or))
    return failure();
  if (!takeIf("if"))
    return success();
  llvm::SaveAndRestore deeper(depth, depth + 1);
  Expr test, otherwise;
  if (parseOperators(test, Precedence::Or) || expect("else") ||
      parseExpression(otherwise))
    return failure();
  expr = node(Kind::Conditional, expr.text, {test, expr, otherwise});
  return success();
}

ParseResult Parser::parseList(Expr &expr) {
  SmallVector<Expr, 2> items;
  do {
    if (parseExpression(items.emplace_back()))
      return failure();
  } while (takeIf(","));
  expr = items.size() == 1 ? items[0] : node(Kind::Tuple, items[0].text, items);
  return success();
}

ParseResult Parser::parseOperators(Expr &expr, Precedence least) {
  if (parsePrefixed(expr, least))
    return failure();
  while (token.infix != Operator::None && precedenceOf(token.infix) >= least)
    if (parseChain(expr))
      return failure();
  return success();
}

ParseResult Parser::parseChain(Expr &first) {
  Precedence level = precedenceOf(token.infix);
  // `**` groups to the right, and its exponent may have a sign.
  bool isPower = level == Precedence::Power;
  llvm::SaveAndRestore deeper(depth, depth + isPower);
  SmallVector<Expr, 4> operands = {first};
  while (token.infix != Operator::None && precedenceOf(token.infix) == level) {
    Operator op = take().infix;
    if (parseOperators(operands.emplace_back(),
                       isPower ? Precedence::Unary : tighter(level)))
      return failure();
    operands.back().infix = op;
  }
  first = node(Kind::Chain, first.text, operands);
  return success();
}

ParseResult Parser::parsePrefixed(Expr &expr, Precedence least) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (depth > maxNesting)
    return source.error(token.text)
           << "the expression nests more than " << maxNesting << " levels deep";
  Operator op = token.is("-")     ? Operator::Negate
                : token.is("~")   ? Operator::Invert
                : token.is("not") ? Operator::Not
                                  : Operator::None;
  if (op == Operator::None)
    return takeIf("+") ? parseOperators(expr, Precedence::Unary)
                       : parsePrimary(expr);
  if (precedenceOf(op) < least)
    return expected("an operand");
  StringRef text = take().text;
  if (parseOperators(expr, precedenceOf(op)))
    return failure();
  expr = node(Kind::Unary, text, expr);
  expr.prefix = op;
  return success();
}

ParseResult Parser::parsePrimary(Expr &expr) {
  if (token.is(Token::Kind::Number)) {
    expr = node(Kind::Number, take().text, {});
    return success();
  }
  if (token.is("(") || token.is("["))
    return parseBracket(expr);
  // These also name reductions, as in `and(i, x[i])` and `reduce(and, ...)`.
  if ((token.is("and") || token.is("or")) &&
      StringRef("(,)").contains(peekSecond().text) &&
      !peekSecond().text.empty())
    return parseNamed(expr);
  if (!token.is(Token::Kind::Name) || token.is("else") ||
      (token.is("if") && !peekSecond().is("(")))
    return expected("an expression");
  return parseNamed(expr);
}

ParseResult Parser::parseBracket(Expr &expr) {
  StringRef opener = take().text;
  bool isSquare = opener == "[";
  ArrayRef<Expr> items;
  if (parseItems(isSquare ? "]" : ")", items))
    return failure();
  if (!isSquare && items.size() == 1) {
    expr = items[0];
    return success();
  }
  expr = node(Kind::Tuple, opener, {});
  expr.operands = items;
  if (!isSquare || !takeIf(":"))
    return success();
  if (!token.is(Token::Kind::Name))
    return expected("an array");
  Expr element;
  if (parseNamed(element))
    return failure();
  expr = node(Kind::Subarray, opener, {expr, element});
  return success();
}

ParseResult Parser::parseTags(Expr &expr) {
  while (takeIf("$")) {
    bool isList = takeIf("{");
    StringRef last;
    do {
      if (parseName(last, "a tag"))
        return failure();
    } while (isList && takeIf(","));
    if (isList && expect("}"))
      return failure();
    expr.tagLength = last.end() - expr.text.end();
  }
  return success();
}

ParseResult Parser::parseNamed(Expr &expr) {
  expr = node(Kind::Name, take().text, {});
  if (parseTags(expr))
    return failure();
  if (takeIf("[")) {
    expr.kind = Kind::Subscript;
    expr.isLinear = takeIf("[");
    if (parseItems("]", expr.operands, !expr.isLinear))
      return failure();
    return expr.isLinear ? expect("]") : success();
  }
  if (!takeIf("("))
    return success();
  expr.kind = expr.text == "if" ? Kind::Conditional : Kind::Call;
  if (parseItems(")", expr.operands))
    return failure();
  if (expr.is(Kind::Conditional) && expr.operands.size() != 3)
    return source.error(expr.text)
           << "'if' takes 3 arguments, not " << expr.operands.size();
  return success();
}

ParseResult Parser::parseSliceOrIndex(Expr &expr) {
  Expr stop = expr = node(Kind::Omitted, token.text, {});
  if (takeIf("?"))
    return success();
  if (!token.is(":") && parseExpression(expr))
    return failure();
  if (!takeIf(":"))
    return success();
  if (!token.is(",") && !token.is("]") && parseExpression(stop))
    return failure();
  expr = node(Kind::Slice, expr.text, {expr, stop});
  return success();
}

ParseResult Parser::parseItems(StringRef closer, ArrayRef<Expr> &items,
                               bool allowSlices) {
  SmallVector<Expr, 4> parsed;
  while (!token.is(closer)) {
    Expr &item = parsed.emplace_back();
    if (allowSlices ? parseSliceOrIndex(item) : parseExpression(item))
      return failure();
    if (!takeIf(","))
      break;
  }
  items = source.keep(parsed);
  return expect(closer);
}

} // namespace mlir::loopy::knl
