// Splits text into tokens, and names the characters that belong to none.

#include "LoopyDialect/Language/Lookalikes.h"
#include "LoopyDialect/Language/Parser.h"
#include "LoopyDialect/Runtime/ByteOrderMark.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::loopy::knl {

static bool isNameCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

bool isValidName(StringRef text) {
  static constexpr StringLiteral reserved[] = {"and",  "or",   "not",  "if",
                                               "else", "elif", "True", "False"};
  return !text.empty() && !llvm::isDigit(text[0]) &&
         llvm::all_of(text, isNameCharacter) &&
         !llvm::is_contained(reserved, text);
}

static StringRef skipBlanks(StringRef text, bool joinsLines) {
  while (!text.empty()) {
    char c = text[0];
    bool endsLine = c == '\n' || c == '\r';
    if (c == ' ' || c == '\t' || c == '\f' || (endsLine && joinsLines))
      text = text.drop_front();
    else if (c == '#')
      text = text.substr(text.find_first_of("\r\n"));
    else if (c == '\\' && text.drop_front().ltrim(" \t\r").starts_with("\n"))
      text = text.substr(text.find('\n') + 1);
    // A no-break space, and a byte-order mark.
    else if (!text.consume_front("\xC2\xA0") &&
             !text.consume_front(runtime::byteOrderMark))
      break;
  }
  return text;
}

/// It takes in trailing letters too, so that `2x` is one malformed number.
static size_t numberLength(StringRef text) {
  bool isHex = text.starts_with_insensitive("0x");
  size_t length = 1;
  for (; length < text.size(); ++length) {
    char c = text[length];
    bool isExponentSign = (c == '+' || c == '-') && !isHex &&
                          llvm::toLower(text[length - 1]) == 'e';
    if (!isNameCharacter(c) && c != '.' && !isExponentSign)
      break;
  }
  return length;
}

static Token lexSymbol(StringRef text) {
  char second = text.size() > 1 ? text[1] : '\0';
  auto symbol = [&](size_t length, Operator op = Operator::None) {
    return Token{Token::Kind::Symbol, op, text.take_front(length)};
  };
  switch (text[0]) {
  case '+':
    return symbol(1, Operator::Add);
  case '-':
    return symbol(1, Operator::Subtract);
  case '*':
    return second == '*' ? symbol(2, Operator::Power)
                         : symbol(1, Operator::Multiply);
  case '/':
    return second == '/' ? symbol(2, Operator::FloorDivide)
                         : symbol(1, Operator::Divide);
  case '%':
    return symbol(1, Operator::Modulo);
  case '&':
    return symbol(1, Operator::BitAnd);
  case '|':
    return symbol(1, Operator::BitOr);
  case '^':
    return symbol(1, Operator::BitXor);
  case '<':
    return second == '<'   ? symbol(2, Operator::ShiftLeft)
           : second == '=' ? symbol(2, Operator::LessEqual)
                           : symbol(1, Operator::Less);
  case '>':
    return second == '>'   ? symbol(2, Operator::ShiftRight)
           : second == '=' ? symbol(2, Operator::GreaterEqual)
                           : symbol(1, Operator::Greater);
  case '=':
    return second == '=' ? symbol(2, Operator::Equal) : symbol(1);
  case '!':
    return second == '=' ? symbol(2, Operator::NotEqual) : symbol(1);
  case ':':
    return symbol(second == '=' ? 2 : 1);
  case '.':
    return symbol(text.starts_with("...") ? 3 : 1);
  default:
    return llvm::isPrint(text[0])
               ? symbol(1)
               : Token{Token::Kind::Stray, Operator::None, text.take_front()};
  }
}

Token lexToken(StringRef text, bool joinsLines) {
  text = skipBlanks(text, joinsLines);
  if (text.empty())
    return {Token::Kind::End, Operator::None, text};
  char c = text[0];
  if (c == '\n' || c == '\r')
    return {Token::Kind::LineEnd, Operator::None, text.take_front()};
  if (llvm::isDigit(c) ||
      (c == '.' && text.size() > 1 && llvm::isDigit(text[1])))
    return {Token::Kind::Number, Operator::None,
            text.take_front(numberLength(text))};
  if (!isNameCharacter(c))
    return lexSymbol(text);
  StringRef name(text.data(),
                 llvm::find_if_not(text, isNameCharacter) - text.begin());
  Operator op = name == "and"  ? Operator::And
                : name == "or" ? Operator::Or
                               : Operator::None;
  return {op == Operator::None ? Token::Kind::Name : Token::Kind::Symbol, op,
          name};
}

namespace {
/// Characters that word processors put in place of `plain`.
struct LookalikeRange {
  llvm::UTF32 first, last;
  StringLiteral name, plain;
};
} // namespace

static constexpr LookalikeRange lookalikes[] = {
    {0x2212, 0x2212, "typographic minus sign", "-"},
    {0x2010, 0x2015, "typographic dash", "-"},
    {0x2018, 0x201F, "typographic quote", ""},
    {0x00D7, 0x00D7, "multiplication sign", "*"},
    {0x00B7, 0x00B7, "middle dot", "*"},
    {0x2217, 0x2217, "typographic asterisk", "*"},
    {0x00F7, 0x00F7, "division sign", "/"},
    {0x2264, 0x2264, "less-or-equal sign", "<="},
    {0x2265, 0x2265, "greater-or-equal sign", ">="},
    {0x2260, 0x2260, "not-equal sign", "!="},
    {0x2192, 0x2192, "arrow", "->"},
    {0x2026, 0x2026, "ellipsis", "..."},
    {0x2000, 0x200A, "typographic space", " "},
    {0x00A0, 0x00A0, "no-break space", " "},
    {0x202F, 0x202F, "typographic space", " "},
    {0x200B, 0x200D, "zero-width character", ""}};

/// The character beyond ASCII that `text` starts with, or else 0.
static llvm::UTF32 decode(StringRef text) {
  const llvm::UTF8 *next = text.bytes_begin();
  llvm::UTF32 code = 0;
  bool isValid =
      !text.empty() &&
      llvm::convertUTF8Sequence(&next, text.bytes_end(), &code,
                                llvm::strictConversion) == llvm::conversionOK;
  return isValid && code >= 0x80 ? code : 0;
}

static std::string describe(StringRef name, StringRef text) {
  return llvm::formatv("{0} '{1}' (U+{2:X-4})", name,
                       text.take_front(llvm::getNumBytesForUTF8(text[0])),
                       decode(text));
}

std::optional<Lookalike> Lookalike::at(StringRef text) {
  llvm::UTF32 code = decode(text);
  for (const LookalikeRange &range : lookalikes)
    if (range.first <= code && code <= range.last)
      return Lookalike{describe(range.name, text), range.plain,
                       range.name.ends_with("quote")};
  return std::nullopt;
}

void reportStray(const Source &source, StringRef stray) {
  InFlightDiagnostic error = source.error(stray);
  StringRef text = source.getText();
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    (error << "the file is in UTF-16").attachNote() << "save it as UTF-8";
    return;
  }
  StringRef rest = text.drop_front(stray.data() - text.data());
  if (!decode(rest)) {
    error << llvm::formatv("unexpected byte 0x{0:X-2}", *stray.bytes_begin())
                 .str();
    return;
  }
  std::optional<Lookalike> known = Lookalike::at(rest);
  error << "unexpected "
        << (known ? known->description : describe("character", rest));
  if (!known)
    error.attachNote() << "only comments may hold more than ASCII";
  else if (known->plain.empty())
    error.attachNote() << "remove it";
  else
    error.attachNote() << "write '" << known->plain << "' instead";
}

} // namespace mlir::loopy::knl
