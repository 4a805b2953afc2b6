// Reads isl's notation for sets.

#include "SetParser.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::loopy::knl {

using isl::own;

/// The most names in one set. isl's cost grows with their cube.
static constexpr size_t maxNames = 256;

namespace {

/// Computes as it reads. After the first error every result is null, and the
/// text seems to have ended.
class SetParser {
public:
  SetParser(const Source &source, StringRef text, isl::Context &context)
      : source(source), text(text), context(context.get()) {
    context.renewBudget();
    lexAt(text.begin());
  }

  FailureOr<ParsedSet> parse(bool allowsBare);

private:
  Token tokenAt(const char *position) const;
  void lexAt(const char *position) { token = tokenAt(position); }
  StringRef take();
  bool takeIf(StringRef spelling);
  void expect(StringRef spelling);
  void fail(StringRef at, const Twine &message, StringRef remedy = "");
  void expected(const Twine &what);
  StringRef parseName();
  bool isTooDeep();

  isl::Set universe() const {
    return own(isl_set_universe(isl_space_unit(context)));
  }
  /// Records `set` as one conjunct, in place of those from `first` on.
  isl::Set asConjunct(const isl::Set &set, size_t first = SIZE_MAX);
  isl::Id idOf(StringRef name, bool isExistential) const;
  isl::PwAff valueOf(const isl::Id &id) const;
  isl::PwAff lookUp(StringRef name);
  /// Takes `keyword`, unless the set has listed a name that is spelled so.
  bool takeKeyword(StringRef keyword);

  isl::Set parseDisjunct(bool isFirst);
  isl::Set parseTuple(bool isFirst);
  isl::Set parseFormula();
  isl::Set parseConjunction();
  isl::Set parseLiteral();
  isl::Set parseExists();
  bool bracketHoldsFormula() const;
  isl::Set parseComparisons();
  SmallVector<isl::PwAff, 2> parseSums();
  isl::PwAff parseSum();
  isl::PwAff parseFactor();
  isl::PwAff parsePrimary();
  isl::PwAff parseCall(StringRef name);
  isl::PwAff multiply(const isl::PwAff &a, const isl::PwAff &b, StringRef at);
  isl::PwAff divide(const isl::PwAff &a, const isl::PwAff &b, StringRef at);

  const Source &source;
  StringRef text;
  isl_ctx *context;
  Token token;
  bool hasFailed = false;
  unsigned depth = 0;
  ParsedSet result;
  /// The inames as the current disjunct calls them, and the quantified names.
  SmallVector<std::pair<StringRef, isl::Id>> scope;
};

} // namespace

/// Unlike in an expression, `2i` is two tokens.
Token SetParser::tokenAt(const char *position) const {
  Token next = lexToken(StringRef(position, text.end() - position), true);
  StringRef rest(next.text.data(), text.end() - next.text.data());
  if (next.is(Token::Kind::Number) && llvm::isDigit(next.text[0]))
    next.text = next.text.take_while(llvm::isDigit);
  for (StringRef pair : {"->", "&&", "||", "/\\", "\\/"})
    if (rest.starts_with(pair))
      next.text = rest.take_front(2);
  return next;
}

StringRef SetParser::take() {
  StringRef taken = token.text;
  lexAt(taken.end());
  return taken;
}

bool SetParser::takeIf(StringRef spelling) {
  return token.is(spelling) && (take(), true);
}

bool SetParser::takeKeyword(StringRef keyword) {
  return token.is(keyword) && !llvm::is_contained(result.inames, keyword) &&
         !llvm::is_contained(result.parameters, keyword) && takeIf(keyword);
}

void SetParser::expect(StringRef spelling) {
  if (!takeIf(spelling))
    expected("'" + spelling + "'");
}

void SetParser::fail(StringRef at, const Twine &message, StringRef remedy) {
  if (!std::exchange(hasFailed, true)) {
    InFlightDiagnostic error = source.error(at);
    error << message;
    if (!remedy.empty())
      error.attachNote() << remedy;
  }
  lexAt(text.end());
}

void SetParser::expected(const Twine &what) {
  fail(token.text,
       "expected " + what + ", but found " +
           (token.is(Token::Kind::End) ? "the end of the line"
                                       : "'" + token.text.str() + "'"));
}

StringRef SetParser::parseName() {
  if (!token.is(Token::Kind::Name) || !isValidName(token.text))
    expected("a name");
  if (scope.size() + result.parameters.size() >= maxNames)
    fail(token.text, "the set has more than " + Twine(maxNames) + " names",
         "give unrelated inames domains of their own");
  return take();
}

bool SetParser::isTooDeep() {
  if (depth > maxNesting)
    fail(token.text,
         "the set nests more than " + Twine(maxNesting) + " levels deep");
  return hasFailed;
}

isl::Set SetParser::asConjunct(const isl::Set &set, size_t first) {
  result.conjuncts.truncate(std::min(first, result.conjuncts.size()));
  return result.conjuncts.emplace_back(set);
}

isl::Id SetParser::idOf(StringRef name, bool isExistential) const {
  return own(
      isl_id_alloc(context, name.str().c_str(),
                   isExistential ? const_cast<char *>(name.data()) : nullptr));
}

isl::PwAff SetParser::valueOf(const isl::Id &id) const {
  return own(isl_pw_aff_param_on_domain_id(universe().release(), id.copy()));
}

isl::PwAff SetParser::lookUp(StringRef name) {
  for (const auto &[known, id] : llvm::reverse(scope))
    if (known == name)
      return valueOf(id);
  if (!llvm::is_contained(result.parameters, name))
    result.parameters.push_back(name);
  return valueOf(idOf(name, false));
}

FailureOr<ParsedSet> SetParser::parse(bool allowsBare) {
  if (allowsBare && !text.contains('{')) {
    result.set = parseFormula();
  } else {
    if (takeIf("[")) {
      if (!token.is("]"))
        do
          lookUp(parseName());
        while (takeIf(","));
      expect("]");
      expect("->");
    }
    expect("{");
    result.set = parseDisjunct(true);
    while (takeIf(";") && !token.is("}"))
      result.set = asConjunct(result.set | parseDisjunct(false), 0);
    expect("}");
  }
  if (!token.is(Token::Kind::End))
    expected("the end of the line");
  for (StringRef name : result.parameters)
    if (llvm::is_contained(result.inames, name))
      fail(name, "'" + name + "' is both an iname and a parameter of the set");
  if (!result.set)
    fail(text, "the set is too complex for isl's budget");
  if (hasFailed)
    return failure();
  return std::move(result);
}

isl::Set SetParser::parseDisjunct(bool isFirst) {
  scope.clear();
  StringRef start = token.text;
  if (token.is(Token::Kind::Name) && tokenAt(start.end()).is("["))
    take();
  isl::Set set = takeIf("[") ? parseTuple(isFirst) : universe();
  if (scope.size() != result.inames.size())
    fail(start, "the parts of a union must have the same number of inames");
  if (takeIf(":") && !token.is("}") && !token.is(";"))
    set = set & parseFormula();
  return set;
}

isl::Set SetParser::parseTuple(bool isFirst) {
  isl::Set set = universe();
  while (!token.is("]") && !hasFailed) {
    StringRef name = parseName();
    if (llvm::is_contained(llvm::make_first_range(scope), name))
      fail(name, "the iname '" + name + "' is listed twice");
    if (isFirst)
      result.inames.push_back(name);
    size_t position = scope.size();
    isl::Id id =
        idOf(position < result.inames.size() ? result.inames[position] : name,
             false);
    if (takeIf("=")) {
      isl::PwAff least = parseSum();
      isl::PwAff most = takeIf(":") ? parseSum() : least;
      set = set & asConjunct(isl::le(least, valueOf(id)) &
                             isl::le(valueOf(id), most));
    }
    scope.emplace_back(name, id);
    if (!takeIf(","))
      break;
  }
  expect("]");
  return set;
}

isl::Set SetParser::parseFormula() {
  size_t first = result.conjuncts.size();
  auto parseDisjunction = [&] {
    isl::Set set = parseConjunction();
    while (takeIf("or") || takeIf("||") || takeIf("|") || takeIf("\\/"))
      set = asConjunct(set | parseConjunction(), first);
    return set;
  };
  isl::Set set = parseDisjunction();
  return takeIf("implies")
             ? asConjunct((universe() - set) | parseDisjunction(), first)
             : set;
}

isl::Set SetParser::parseConjunction() {
  isl::Set set = parseLiteral();
  while (takeIf("and") || takeIf("&&") || takeIf("&") || takeIf("/\\"))
    set = set & parseLiteral();
  return set;
}

isl::Set SetParser::parseLiteral() {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (isTooDeep())
    return {};
  size_t first = result.conjuncts.size();
  if (takeIf("not") || takeIf("!"))
    return asConjunct(universe() - parseLiteral(), first);
  if (takeKeyword("true"))
    return universe();
  if (takeKeyword("false"))
    return asConjunct(universe() - universe());
  if (takeKeyword("exists"))
    return asConjunct(parseExists(), first);
  if (!token.is("(") || !bracketHoldsFormula())
    return parseComparisons();
  take();
  isl::Set set = parseFormula();
  expect(")");
  return set;
}

isl::Set SetParser::parseExists() {
  bool hasBracket = takeIf("(");
  isl::Set set = universe();
  SmallVector<isl::Id> ids;
  do {
    StringRef name = parseName();
    ids.push_back(idOf(name, true));
    if (takeIf("="))
      set = set & isl::eq(valueOf(ids.back()), parseSum());
    scope.emplace_back(name, ids.back());
  } while (takeIf(","));
  expect(":");
  set = set & parseFormula();
  if (hasBracket)
    expect(")");
  scope.pop_back_n(ids.size());
  return isl::projectOut(set, ids);
}

static bool isComparison(const Token &token) {
  return token.is("=") || (token.infix != Operator::None &&
                           precedenceOf(token.infix) == Precedence::Comparison);
}

bool SetParser::bracketHoldsFormula() const {
  Token next = token;
  for (unsigned open = 1; open && !next.is(Token::Kind::End);) {
    next = tokenAt(next.text.end());
    if (isComparison(next) || next.is("true") || next.is("false"))
      return true;
    open += next.is("(") - next.is(")");
  }
  return false;
}

static isl::Set compare(Operator op, const isl::PwAff &a, const isl::PwAff &b) {
  switch (op) {
  case Operator::Less:
    return isl::lt(a, b);
  case Operator::LessEqual:
    return isl::le(a, b);
  case Operator::Greater:
    return isl::lt(b, a);
  case Operator::GreaterEqual:
    return isl::le(b, a);
  case Operator::NotEqual:
    return isl::ne(a, b);
  default:
    return isl::eq(a, b);
  }
}

isl::Set SetParser::parseComparisons() {
  SmallVector<isl::PwAff, 2> left = parseSums();
  if (!isComparison(token))
    expected("a comparison");
  isl::Set set = universe();
  while (isComparison(token)) {
    Operator op = token.infix;
    take();
    SmallVector<isl::PwAff, 2> right = parseSums();
    for (const isl::PwAff &a : left)
      for (const isl::PwAff &b : right)
        set = set & asConjunct(compare(op, a, b));
    left = std::move(right);
  }
  return set;
}

SmallVector<isl::PwAff, 2> SetParser::parseSums() {
  SmallVector<isl::PwAff, 2> sums = {parseSum()};
  while (takeIf(",")) {
    if (sums.size() == maxNames)
      fail(token.text, "the list has more than " + Twine(maxNames) + " items");
    sums.push_back(parseSum());
  }
  return sums;
}

isl::PwAff SetParser::parseSum() {
  isl::PwAff sum = parseFactor();
  while (token.is("+") || token.is("-"))
    sum = take() == "+" ? sum + parseFactor() : sum - parseFactor();
  return sum;
}

static isl::PwAff floorOf(const isl::PwAff &a) {
  return own(isl_pw_aff_floor(a.copy()));
}

/// As in isl, `2 * i mod 3` is `2 * (i mod 3)`, and `-i mod 3` is negative.
isl::PwAff SetParser::parseFactor() {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (isTooDeep())
    return {};
  if (token.is("-") || token.is("+"))
    return take() == "-" ? parseFactor() * -1 : parseFactor();
  bool isNumber = token.is(Token::Kind::Number);
  isl::PwAff value = parsePrimary();
  StringRef at = token.text;
  if (isNumber && (takeIf("*") || token.is("(") ||
                   (token.is(Token::Kind::Name) && !token.is("mod") &&
                    !token.is("implies"))))
    return multiply(value, parseFactor(), at);
  while (llvm::is_contained({"*", "/", "//", "%", "mod"}, token.text)) {
    StringRef op = take();
    isl::PwAff right = takeIf("-") ? parsePrimary() * -1 : parsePrimary();
    if (op == "*") {
      value = multiply(value, right, op);
      continue;
    }
    isl::PwAff quotient = divide(value, right, op);
    value = op == "/"    ? quotient
            : op == "//" ? floorOf(quotient)
                         : value - multiply(floorOf(quotient), right, op);
  }
  return value;
}

isl::PwAff SetParser::parsePrimary() {
  if (token.is(Token::Kind::Number) && llvm::isDigit(token.text[0])) {
    int64_t value = 0;
    if (token.text.getAsInteger(10, value))
      fail(token.text, "'" + token.text + "' needs more than 64 bits");
    take();
    return own(isl_pw_aff_val_on_domain(universe().release(),
                                        isl_val_int_from_si(context, value)));
  }
  if (token.is("(") || token.is("[")) {
    bool isFloor = take() == "[";
    isl::PwAff value = parseSum();
    expect(isFloor ? "]" : ")");
    return isFloor ? floorOf(value) : value;
  }
  if (!token.is(Token::Kind::Name))
    expected("a name or an integer");
  StringRef name = parseName();
  if (token.is("["))
    fail(
        name, "a set cannot read an element of '" + name + "'",
        "assign the element to a scalar temporary, and bound the loop by that");
  if (hasFailed)
    return {};
  return takeIf("(") ? parseCall(name) : lookUp(name);
}

isl::PwAff SetParser::parseCall(StringRef name) {
  SmallVector<isl::PwAff, 2> arguments = parseSums();
  expect(")");
  isl::PwAff value = arguments[0];
  if (name == "min" || name == "max") {
    for (const isl::PwAff &next : llvm::drop_begin(arguments))
      value = own((name == "min" ? isl_pw_aff_min : isl_pw_aff_max)(
          value.release(), next.copy()));
    return value;
  }
  if ((name == "floord" || name == "ceild") && arguments.size() == 2)
    value = divide(value, arguments[1], name);
  else if ((name != "floor" && name != "ceil") || arguments.size() != 1)
    fail(name, "a set cannot call '" + name + "' in this way",
         "it may use min(a, b), max(a, b), floor(a / 2) and ceil(a / 2)");
  return name.starts_with("floor") ? floorOf(value)
                                   : own(isl_pw_aff_ceil(value.release()));
}

isl::PwAff SetParser::multiply(const isl::PwAff &a, const isl::PwAff &b,
                               StringRef at) {
  if (isl_pw_aff_is_cst(a.get()) == isl_bool_false &&
      isl_pw_aff_is_cst(b.get()) == isl_bool_false)
    fail(at, "a product in a set needs a constant factor",
         "compute the bound in a scalar temporary, or pass it as an argument");
  return own(isl_pw_aff_mul(a.copy(), b.copy()));
}

isl::PwAff SetParser::divide(const isl::PwAff &a, const isl::PwAff &b,
                             StringRef at) {
  std::optional<int64_t> divisor = isl::toInteger(b);
  if (divisor > 0)
    return own(isl_pw_aff_scale_down_val(
        a.copy(), isl_val_int_from_si(context, *divisor)));
  if (b)
    fail(at, "a divisor in a set must be a positive constant");
  return {};
}

FailureOr<ParsedSet> parseSet(const Source &source, StringRef text,
                              isl::Context &context, bool allowsBare) {
  return SetParser(source, text, context).parse(allowsBare);
}

} // namespace mlir::loopy::knl
