// Parses statements, and folds the blocks around each into its attributes.

#include "FileSyntax.h"

namespace mlir::loopy::knl {
namespace {

class BodyParser {
public:
  BodyParser(Parser &parser, KernelSyntax &kernel)
      : parser(parser), kernel(kernel), blocks({{kernel.keyword}}) {}

  ParseResult parse();

private:
  struct OpenBlock {
    /// The keyword that began it, or that began its current branch.
    StringRef keyword;
    Attributes attributes;
    /// The flags of the `while` loops around its statements.
    SmallVector<Guard, 0> flags;
    unsigned whileLoop = 0;
  };

  InFlightDiagnostic error(StringRef at) { return parser.source.error(at); }
  ParseResult parseLine();
  ParseResult openBlock();
  ParseResult openWhile(StringRef iname);
  ParseResult parseUpdate(Statement &statement);
  ParseResult parseBranch();
  ParseResult parseStatement();
  ParseResult parseSpecial(Statement &statement);
  ParseResult parseTarget(Statement &statement);
  ParseResult parseRule(const Statement &head);
  ParseResult parseAttributes(Attributes &attributes, bool isBlock);
  ParseResult parseAttribute(StringRef key, Attributes &attributes);
  ParseResult parseSelectors(StringRef key, Attributes &attributes);
  ParseResult parseScope(StringRef word, std::optional<Scope> &scope);
  ParseResult parseInames(Attributes &attributes);
  ParseResult parseDuplicates(Attributes &attributes);

  Parser &parser;
  KernelSyntax &kernel;
  std::vector<OpenBlock> blocks;
  unsigned whileLoops = 0;
};

} // namespace

ParseResult BodyParser::parse() {
  while (!blocks.empty()) {
    if (parser.peek().is(Token::Kind::End))
      return error(blocks.back().keyword)
             << "this '" << blocks.back().keyword << "' has no 'end'";
    if (parseLine() || parseLineEnd(parser))
      return failure();
  }
  return success();
}

/// Whether the `while` that comes next opens a loop, and is no variable.
static bool startsCondition(const Parser &parser) {
  Token next = parser.peekSecond();
  if (!next.is("("))
    return next.is(Token::Kind::Name) || next.is(Token::Kind::Number) ||
           next.is("~");
  // The head of a rule.
  StringRef rest(next.text.data(),
                 parser.source.getText().end() - next.text.data());
  return !rest.take_until([](char c) { return c == '\n' || c == '#'; })
              .contains(":=");
}

Expr makeChain(Source &source, StringRef at, const Expr &a, Operator op,
               Expr b) {
  Expr chain;
  chain.kind = Expr::Kind::Chain;
  chain.text = at;
  b.infix = op;
  chain.operands = source.keep({a, b});
  return chain;
}

/// Only `if`, `elif` and `else` are reserved: `end = 1` is an assignment.
ParseResult BodyParser::parseLine() {
  const Token &first = parser.peek();
  if (first.is("end") && parser.peekSecond().endsLine()) {
    parser.take();
    blocks.pop_back();
    return success();
  }
  if (first.is("elif") || first.is("else"))
    return parseBranch();
  if (first.is("if") || (first.is("with") && parser.peekSecond().is("{")) ||
      (first.is("for") && parser.peekSecond().is(Token::Kind::Name)) ||
      (first.is("while") && startsCondition(parser)))
    return openBlock();
  if ((first.is("kernel") || first.is("function")) &&
      parser.peekSecond().is(Token::Kind::Name))
    return error(blocks.back().keyword)
           << "this '" << blocks.back().keyword << "' has no 'end'";
  return parseStatement();
}

ParseResult BodyParser::openBlock() {
  StringRef keyword = parser.take().text;
  if (blocks.size() > maxNesting)
    return error(keyword) << "blocks nest more than " << maxNesting
                          << " levels deep";
  blocks.push_back(OpenBlock(blocks.back()));
  blocks.back().keyword = keyword;
  if (keyword == "while")
    return openWhile("");
  Attributes &attributes = blocks.back().attributes;
  if (keyword == "with")
    return parseAttributes(attributes, true);
  if (keyword == "if")
    return parser.parseExpression(attributes.guards.emplace_back().test);
  attributes.inheritsInames = false;
  if (!parser.peekSecond().is("while"))
    return parseNames(parser, attributes.inames, "an iname");
  StringRef iname = parser.take().text;
  parser.take();
  return openWhile(iname);
}

/// A `while` is a loop whose statements run as long as a flag is set:
///
///   going = True
///   for iname
///     going = going and condition
///     ...  {if=going}
ParseResult BodyParser::openWhile(StringRef iname) {
  Source &source = parser.source;
  OpenBlock &block = blocks.back();
  Expr condition;
  if (parser.parseExpression(condition))
    return failure();
  std::string stem;
  do
    stem = "while_" + std::to_string(whileLoops++);
  while (source.getText().contains(stem));
  auto invent = [&](const Twine &text) {
    return source.invent(text, block.keyword);
  };
  auto name = [&](const Twine &text) {
    Expr expr;
    expr.kind = Expr::Kind::Name;
    expr.text = invent(text);
    return expr;
  };
  if (iname.empty()) {
    iname = invent(stem);
    kernel.domains.push_back(invent("{[" + stem + "]: " + stem + " >= 0}"));
  }
  if (!block.whileLoop)
    block.whileLoop = whileLoops;

  // The conditions around the loop are tested once, before it.
  Attributes &attributes = block.attributes;
  Expr flag = name(stem + "_going"), start = name("True");
  for (Guard &guard : attributes.guards) {
    Expr negated = guard.test;
    negated.kind = Expr::Kind::Unary;
    negated.prefix = Operator::Not;
    negated.isLinear = false;
    negated.operands = source.keep(guard.test);
    start = makeChain(source, block.keyword, start, Operator::And,
                      guard.isNegated ? negated : guard.test);
  }
  attributes.guards.clear();
  attributes.inheritsInames = false;
  auto addControl = [&](StringRef role, const Target &target,
                        const Expr &value) {
    Statement &statement = kernel.statements.emplace_back(Statement{
        block.keyword, {target}, value, {}, attributes, block.whileLoop, true});
    statement.attributes.id = invent(stem + role);
    statement.attributes.atomicity.reset();
    statement.attributes.memoryKind.reset();
  };
  addControl("_start", {flag, true, IntegerType::get(source.getContext(), 1)},
             start);
  attributes.inames.push_back(iname);
  addControl("_test", {flag},
             makeChain(source, block.keyword, flag, Operator::And, condition));
  block.flags.push_back({flag});
  attributes.guards = block.flags;
  return success();
}

/// Reads the rest of `x += value`, or of another such operator.
ParseResult BodyParser::parseUpdate(Statement &statement) {
  Token op = parser.take();
  parser.take();
  if (statement.targets.size() != 1 || statement.targets[0].declares)
    return error(op.text)
           << "'" << op.text
           << "=' updates one variable, which has a value already";
  Expr value;
  if (parser.parseExpression(value))
    return failure();
  statement.value = makeChain(parser.source, op.text,
                              statement.targets[0].element, op.infix, value);
  return success();
}

ParseResult BodyParser::parseBranch() {
  StringRef keyword = parser.take().text;
  OpenBlock &block = blocks.back();
  if (block.keyword != "if" && block.keyword != "elif")
    return error(keyword) << "'" << keyword << "' must follow 'if' or 'elif'";
  block.keyword = keyword;
  auto &guards = block.attributes.guards;
  guards.back().isNegated = true;
  if (keyword == "else")
    return success();
  if (guards.size() >= maxNesting)
    return error(keyword) << "more than " << maxNesting
                          << " conditions guard this branch";
  return parser.parseExpression(guards.emplace_back().test);
}

ParseResult BodyParser::parseSpecial(Statement &statement) {
  StringRef word;
  if (parser.parseName(word, "'lbarrier', 'gbarrier' or 'nop'"))
    return failure();
  if (word == "lbarrier" || word == "gbarrier")
    statement.barrier = word == "lbarrier" ? Scope::Local : Scope::Global;
  else if (word != "nop")
    return reportUnknown(parser.source, "instruction", word,
                         {"lbarrier", "gbarrier", "nop"});
  return success();
}

ParseResult BodyParser::parseTarget(Statement &statement) {
  Target target;
  target.declares = parser.takeIf("<");
  if (target.declares && !parser.takeIf(">") &&
      (parseType(parser, target.dtype) || parser.expect(">")))
    return failure();
  Expr written;
  if (parser.parsePrimary(written))
    return failure();
  for (const Expr &element : written.asList())
    statement.targets.emplace_back(target).element = element;
  return success();
}

ParseResult BodyParser::parseRule(const Statement &head) {
  if (head.targets.size() != 1 || head.targets[0].declares ||
      !llvm::is_contained({Expr::Kind::Name, Expr::Kind::Call},
                          head.targets[0].element.kind))
    return error(head.start) << "a rule begins 'name(parameters) :='";
  const Expr &signature = head.targets[0].element;
  RuleDefinition &rule = kernel.rules.emplace_back();
  rule.name = signature.text;
  for (const Expr &parameter : signature.operands) {
    if (!parameter.is(Expr::Kind::Name))
      return error(parameter.text) << "a rule's parameter must be a name";
    if (llvm::is_contained(rule.parameters, parameter.text))
      return error(parameter.text)
             << "the parameter '" << parameter.text << "' is listed twice";
    rule.parameters.push_back(parameter.text);
  }
  return parser.parseList(rule.body);
}

ParseResult BodyParser::parseStatement() {
  Statement statement;
  statement.start = parser.peek().text;
  if (parser.takeIf("...")) {
    if (parseSpecial(statement))
      return failure();
  } else {
    do {
      if (parseTarget(statement))
        return failure();
    } while (parser.takeIf(","));
    if (parser.takeIf(":="))
      return parseRule(statement);
    bool isBareCall = statement.targets.size() == 1 &&
                      statement.targets[0].element.is(Expr::Kind::Call) &&
                      !parser.peek().is("=");
    Token next = parser.peek();
    bool isUpdate = next.infix != Operator::None &&
                    precedenceOf(next.infix) > Precedence::Comparison &&
                    parser.peekSecond().is("=") &&
                    parser.peekSecond().text.data() == next.text.end();
    if (isBareCall && !isUpdate)
      statement.value = statement.targets.pop_back_val().element;
    else if (isUpdate ? failed(parseUpdate(statement))
                      : parser.expect("=") ||
                            parser.parseList(statement.value.emplace()))
      return failure();
  }
  for (const Target &target : statement.targets)
    if (!target.access().is(Expr::Kind::Name) &&
        !target.access().is(Expr::Kind::Subscript))
      return error(target.access().text)
             << "only a variable or an element can be assigned to";

  Attributes &attributes = statement.attributes = blocks.back().attributes;
  if (parseAttributes(attributes, false))
    return failure();
  statement.whileLoop = blocks.back().whileLoop;
  if (attributes.atomicity &&
      (statement.targets.empty() || (statement.targets.size() > 1 &&
                                     attributes.atomicity == Atomicity::Init)))
    return error(statement.start)
           << "'atomic' needs an assignment to one element";
  if (attributes.memoryKind && !statement.barrier)
    return error(statement.start) << "only a barrier has a 'mem_kind'";
  kernel.statements.push_back(std::move(statement));
  return success();
}

ParseResult BodyParser::parseAttributes(Attributes &attributes, bool isBlock) {
  static constexpr StringRef keys[] = {
      "id",     "id_prefix", "dep",      "dep_query", "nosync", "nosync_query",
      "inames", "dup",       "if",       "priority",  "tags",   "atomic",
      "groups", "conflicts", "mem_kind", "partial"};
  return parseBraces(parser, keys, [&](StringRef key) -> ParseResult {
    if (isBlock && (key == "id" || key == "dup"))
      return error(key) << "'" << key << "' cannot stand in a 'with' block";
    return parseAttribute(key, attributes);
  });
}

ParseResult BodyParser::parseAttribute(StringRef key, Attributes &attributes) {
  StringRef word;
  if (key == "id" || key == "id_prefix")
    return parseValue(parser,
                      key == "id" ? attributes.id : attributes.idPrefix);
  if (key.starts_with("dep") || key.starts_with("nosync"))
    return parseSelectors(key, attributes);
  if (key == "inames")
    return parseInames(attributes);
  if (key == "dup")
    return parseDuplicates(attributes);
  if (key == "priority")
    return failure(parser.expect("=") ||
                   parseInteger(parser, attributes.priority));
  if (key == "mem_kind")
    return failure(parseValue(parser, word) ||
                   parseScope(word, attributes.memoryKind));
  if (key == "partial") {
    attributes.isPartial = true;
    return success();
  }
  if (key == "atomic") {
    bool isInit = parser.takeIf("=");
    attributes.atomicity = isInit ? Atomicity::Init : Atomicity::Update;
    return isInit ? parser.expect("init") : success();
  }
  if (key != "if")
    return parseWords(parser, key == "tags"     ? attributes.tags
                              : key == "groups" ? attributes.groups
                                                : attributes.conflicts);
  if (parser.expect("="))
    return failure();
  do {
    if (parser.parseExpression(attributes.guards.emplace_back().test))
      return failure();
  } while (parser.takeIf(":"));
  return success();
}

ParseResult BodyParser::parseScope(StringRef word,
                                   std::optional<Scope> &scope) {
  scope = symbolizeScope(word.lower());
  return scope ? success()
               : reportUnknown(parser.source, "kind of memory", word,
                               {"local", "global"});
}

ParseResult BodyParser::parseSelectors(StringRef key, Attributes &attributes) {
  StringRef text;
  if (key == "dep" && parser.expect("="))
    return failure();
  if (key == "dep") {
    text = parser.takeText(",");
    attributes.infersDependencies &= !text.consume_front("*");
  } else if (parseValue(parser, text)) {
    return failure();
  }
  bool isQuery = key.ends_with("_query");
  for (StringRef word : isQuery ? Names{text} : splitWords(text)) {
    if (key.starts_with("dep")) {
      attributes.dependencies.push_back({word, isQuery});
      continue;
    }
    auto [pattern, scope] = word.split('@');
    attributes.nosync.push_back({pattern.rtrim(), isQuery});
    if (!scope.empty() && scope.trim() != "any" &&
        parseScope(scope.trim(), attributes.nosync.back().scope))
      return failure();
  }
  return success();
}

ParseResult BodyParser::parseInames(Attributes &attributes) {
  if (parser.expect("="))
    return failure();
  attributes.inheritsInames = parser.takeIf("+");
  if (!attributes.inheritsInames)
    attributes.inames.clear();
  attributes.inames.append(splitWords(parser.takeText(",")));
  return success();
}

ParseResult BodyParser::parseDuplicates(Attributes &attributes) {
  Names words;
  if (parseWords(parser, words))
    return failure();
  for (StringRef word : words) {
    auto [old, fresh] = word.split("->");
    if (word.contains("->") && !isValidName(fresh.trim()))
      return error(word) << "expected the new iname's name after '->'";
    attributes.duplicates.emplace_back(old.rtrim(), fresh.trim());
  }
  return success();
}

ParseResult parseBody(Parser &parser, KernelSyntax &kernel) {
  return BodyParser(parser, kernel).parse();
}

} // namespace mlir::loopy::knl
