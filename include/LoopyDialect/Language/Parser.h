// The tokens of the kernel language, and the parser of its expressions.

#ifndef LOOPYDIALECT_LANGUAGE_PARSER_H
#define LOOPYDIALECT_LANGUAGE_PARSER_H

#include "LoopyDialect/Language/Syntax.h"

namespace mlir::loopy::knl {

struct Token {
  enum class Kind : uint8_t { Name, Number, Symbol, LineEnd, End, Stray };

  Kind kind = Kind::End;
  /// What it means between two operands, if anything.
  Operator infix = Operator::None;
  StringRef text;

  bool is(Kind other) const { return kind == other; }
  bool is(StringRef spelling) const { return text == spelling; }
  bool endsLine() const { return is(Kind::LineEnd) || is(Kind::End); }
};

/// The first token of `text`, after blanks and comments. Line ends count as
/// blanks if `joinsLines`.
Token lexToken(StringRef text, bool joinsLines);
/// Reports the character at the start of `stray`, which no token may hold.
void reportStray(const Source &source, StringRef stray);
/// Whether `text` can name a variable.
bool isValidName(StringRef text);

/// Reads a source from its start. Each failure has been reported.
class Parser {
public:
  explicit Parser(Source &source);

  const Token &peek() const { return token; }
  Token peekSecond() const;
  Token take();
  bool takeIf(StringRef spelling);
  ParseResult expect(StringRef spelling);
  ParseResult parseName(StringRef &name, StringRef what = "a name");
  /// Takes the text up to the first of `stops` outside brackets, as it stands.
  StringRef takeText(StringRef stops);
  /// Reports that `what` should stand in place of the next token.
  ParseResult expected(const Twine &what);

  ParseResult parseExpression(Expr &expr);
  /// One expression, or a tuple if commas follow.
  ParseResult parseList(Expr &expr);
  /// A name with its subscripts or arguments, a number or a bracket.
  ParseResult parsePrimary(Expr &expr);
  /// The items up to `closer`, whose opening bracket has been taken.
  ParseResult parseItems(StringRef closer, ArrayRef<Expr> &items,
                         bool allowSlices = false);

  Source &source;

private:
  void lexAfter(const char *position);
  ParseResult parseOperators(Expr &expr, Precedence least);
  ParseResult parsePrefixed(Expr &expr, Precedence least);
  ParseResult parseChain(Expr &first);
  ParseResult parseNamed(Expr &expr);
  ParseResult parseTags(Expr &expr);
  ParseResult parseBracket(Expr &expr);
  ParseResult parseSliceOrIndex(Expr &expr);
  Expr node(Expr::Kind kind, StringRef text, ArrayRef<Expr> operands);

  Token token;
  SmallVector<StringRef> openBrackets;
  unsigned depth = 0;
};

} // namespace mlir::loopy::knl

#endif
