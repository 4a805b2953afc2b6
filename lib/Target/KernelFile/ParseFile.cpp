// Parses the blocks of a kernel file and their declarations.

#include "FileSyntax.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Dialect/Reductions.h"

namespace mlir::loopy::knl {

ParseResult reportUnknown(const Source &source, StringRef what, StringRef word,
                          ArrayRef<StringRef> known) {
  InFlightDiagnostic error = source.error(word);
  error << "unknown " << what << " '" << word << "'";
  suggestNearest(error, word, known);
  constexpr size_t mostListed = 20;
  if (error.getUnderlyingDiagnostic()->getNotes().empty() && !known.empty() &&
      known.size() <= mostListed)
    error.attachNote() << "the choices are " << llvm::join(known, ", ");
  return error;
}

ParseResult parseType(Parser &parser, Type &dtype) {
  StringRef name;
  if (parser.parseName(name, "a type"))
    return failure();
  if ((dtype = parseDtype(parser.source.getContext(), name)))
    return success();
  return reportUnknown(parser.source, "type", name,
                       {"float32", "float64", "float16", "bfloat16", "int32",
                        "int64", "int16", "int8", "uint32", "uint64", "uint16",
                        "uint8", "complex64", "complex128", "bool"});
}

ParseResult parseNames(Parser &parser, Names &names, StringRef what) {
  do {
    if (parser.parseName(names.emplace_back(), what))
      return failure();
  } while (parser.takeIf(","));
  return success();
}

ParseResult parseInteger(Parser &parser, int64_t &value) {
  bool isNegative = parser.takeIf("-");
  if (parser.peek().text.getAsInteger(10, value))
    return parser.expected("an integer");
  parser.take();
  value = isNegative ? -value : value;
  return success();
}

static void skipEmptyLines(Parser &parser) {
  while (parser.peek().is(Token::Kind::LineEnd))
    parser.take();
}

ParseResult parseLineEnd(Parser &parser) {
  if (!parser.peek().endsLine())
    return parser.expected("the end of the line");
  skipEmptyLines(parser);
  return success();
}

ParseResult parseBraces(Parser &parser, ArrayRef<StringRef> keys,
                        function_ref<ParseResult(StringRef)> parseOne) {
  if (!parser.takeIf("{"))
    return success();
  while (!parser.peek().is("}")) {
    if (!parser.peek().is(Token::Kind::Name))
      return parser.expected("an attribute");
    StringRef key = parser.take().text;
    if (!llvm::is_contained(keys, key))
      return reportUnknown(parser.source, "attribute", key, keys);
    if (parseOne(key))
      return failure();
    if (!parser.takeIf(","))
      break;
  }
  return parser.expect("}");
}

/// Takes text that must not be empty.
static ParseResult parseText(Parser &parser, StringRef stops, StringRef &text,
                             StringRef what) {
  text = parser.takeText(stops);
  if (text.empty() || parser.peek().is(Token::Kind::Stray))
    return parser.expected(what);
  return success();
}

ParseResult parseValue(Parser &parser, StringRef &text) {
  return failure(parser.expect("=") || parseText(parser, ",", text, "a value"));
}

Names splitWords(StringRef text) {
  Names words;
  for (StringRef word : llvm::split(text, ':'))
    if (!word.trim().empty())
      words.push_back(word.trim());
  return words;
}

ParseResult parseWords(Parser &parser, Names &words) {
  if (parser.expect("="))
    return failure();
  words = splitWords(parser.takeText(","));
  return success();
}

static ParseResult parseChoice(Parser &parser, StringRef what,
                               ArrayRef<StringRef> choices, StringRef &word) {
  if (parseValue(parser, word))
    return failure();
  return llvm::is_contained(choices, word)
             ? success()
             : reportUnknown(parser.source, what, word, choices);
}

static ParseResult parseVariableAttribute(Parser &parser, StringRef key,
                                          Declaration &variable) {
  variable.isInput |= key == "input";
  variable.isOutput |= key == "output";
  variable.isAtomic |= key == "atomic";
  variable.isAccumulator |= key == "accumulator";
  StringRef word;
  if (key == "order") {
    if (parseChoice(parser, "order", {"C", "F"}, word))
      return failure();
    variable.isColumnMajor = word == "F";
  } else if (key == "space") {
    if (parseChoice(parser, "address space", {"private", "local", "global"},
                    word))
      return failure();
    variable.space = symbolizeAddressSpace(word);
  } else if (key == "base_storage") {
    return failure(parser.expect("=") ||
                   parser.parseName(variable.baseStorage));
  } else if (key == "axes" || key == "axis_names") {
    return parseWords(parser,
                      key == "axes" ? variable.axes : variable.axisNames);
  } else if (key == "offset") {
    return failure(parser.expect("=") ||
                   parser.parseExpression(variable.offset.emplace()));
  } else if (key == "strides") {
    if (parser.expect("="))
      return failure();
    do {
      if (parser.parseExpression(variable.strides.emplace_back()))
        return failure();
    } while (parser.takeIf(":"));
  }
  return success();
}

static ParseResult parseVariables(Parser &parser, Declaration::Kind kind,
                                  KernelSyntax &kernel) {
  Names names;
  Declaration variable;
  variable.kind = kind;
  if (parseNames(parser, names, "a name") || parser.expect(":"))
    return failure();
  bool isOpen = kind != Declaration::Kind::Table && parser.takeIf("auto");
  if ((!isOpen && parseType(parser, variable.dtype)) ||
      (parser.takeIf("[") &&
       parser.parseItems("]", variable.shape.emplace(), true)))
    return failure();
  SmallVector<StringRef, 12> keys = {"order", "axes", "axis_names", "strides",
                                     "offset"};
  if (kind != Declaration::Kind::Table)
    keys.push_back("atomic");
  if (kind == Declaration::Kind::Argument)
    keys.append({"input", "output"});
  if (kind == Declaration::Kind::Temporary)
    keys.append({"space", "base_storage", "accumulator"});
  if (parseBraces(parser, keys, [&](StringRef key) {
        return parseVariableAttribute(parser, key, variable);
      }))
    return failure();
  if (kind == Declaration::Kind::Table &&
      (parser.expect("=") || parser.parseExpression(variable.contents)))
    return failure();
  for (StringRef name : names)
    kernel.declarations.emplace_back(variable).name = name;
  return success();
}

static ParseResult parseCombiner(Parser &parser, KernelSyntax &kernel) {
  CombinerDefinition combiner;
  combiner.name.kind = Expr::Kind::Name;
  StringRef &name = combiner.name.text;
  auto parseOne = [&](StringRef key) -> ParseResult {
    Expr neutral;
    if (key == "commutative")
      combiner.commutes = true;
    else if (parser.expect("=") || parser.parseExpression(neutral))
      return failure();
    else
      combiner.neutral = parser.source.keep(neutral.asList());
    return success();
  };
  if (parser.parseName(name, "the name of a rule or a function") ||
      parseBraces(parser, {"neutral", "commutative"}, parseOne))
    return failure();
  if (combiner.neutral.empty())
    return parser.source.error(name)
           << "a combiner needs a neutral element, as in '{neutral=0}'";
  if (std::optional<ReductionKind> kind = symbolizeReductionKind(name);
      (kind && !isUserDefined(*kind)) ||
      llvm::any_of(kernel.combiners, [&](const CombinerDefinition &other) {
        return other.name.text == name;
      }))
    return parser.source.error(name)
           << "'" << name << "' is already a reduction";
  kernel.combiners.push_back(combiner);
  return success();
}

static ParseResult parseExternal(Parser &parser, ExternalFunction &function) {
  if (parser.parseName(function.name) || parser.expect("("))
    return failure();
  while (!parser.peek().is(")")) {
    if (parseType(parser, function.parameters.emplace_back()))
      return failure();
    if (!parser.takeIf(","))
      break;
  }
  return failure(parser.expect(")") || parser.expect(":") ||
                 parseType(parser, function.result));
}

static ParseResult parseTag(Parser &parser, TagAttr &tag) {
  StringRef text;
  if (parseText(parser, "", text, "a tag"))
    return failure();
  tag = TagAttr::fromString(parser.source.getContext(), text);
  if (tag || text == "for")
    return success();
  return reportUnknown(parser.source, "tag", text,
                       {"g.0", "g.1", "g.2", "l.0", "l.1", "l.2", "l.auto",
                        "unr", "unr_hint", "ilp", "ilp.seq", "vec", "ord"});
}

static ParseResult parseSetting(Parser &parser, bool isTag,
                                KernelSyntax &kernel) {
  Names inames;
  InameSetting setting;
  setting.isTag = isTag;
  if (parseNames(parser, inames, "an iname") || parser.expect(":"))
    return failure();
  StringRef start = parser.peek().text;
  if (isTag ? failed(parseTag(parser, setting.tag))
            : parseInteger(parser, setting.slabs[0]) || parser.expect(",") ||
                  parseInteger(parser, setting.slabs[1]))
    return failure();
  if (setting.slabs[0] < 0 || setting.slabs[1] < 0)
    return parser.source.error(start) << "a slab cannot have a negative size";
  for (StringRef iname : inames)
    kernel.settings.emplace_back(setting).iname = iname;
  return success();
}

static ParseResult parseOption(Parser &parser, KernelSyntax &kernel) {
  StringRef name;
  if (parser.parseName(name, "an option"))
    return failure();
  if (name == "seq_dependencies" || name == "whole_domains") {
    (name == "whole_domains" ? kernel.hasWholeDomains : kernel.isSequential) =
        true;
    return success();
  }
  if (name == "external") {
    kernel.isExternal = true;
    return success();
  }
  if (name != "unchecked")
    return reportUnknown(
        parser.source, "option", name,
        {"external", "seq_dependencies", "unchecked", "whole_domains"});
  Names checks;
  if (parseWords(parser, checks))
    return failure();
  static constexpr StringRef known[] = {"bounds",   "lengths", "order",
                                        "overruns", "races",   "updates"};
  for (StringRef check : checks) {
    if (!llvm::is_contained(known, check))
      return reportUnknown(parser.source, "check", check, known);
    if (!llvm::is_contained(kernel.unchecked, check))
      kernel.unchecked.push_back(check);
  }
  return success();
}

static ParseResult parseDeclaration(Parser &parser, KernelSyntax &kernel) {
  using Kind = Declaration::Kind;
  StringRef word;
  if (parser.parseName(word, "a declaration or 'begin'"))
    return failure();
  if (word == "domain")
    return parseText(parser, "", kernel.domains.emplace_back(), "a set");
  if (word == "assume")
    return parseText(parser, "", kernel.assumptions.emplace_back(),
                     "a constraint");
  if (word == "arg" || word == "temp")
    return parseVariables(
        parser, word == "arg" ? Kind::Argument : Kind::Temporary, kernel);
  if (word == "const")
    return parseVariables(parser, Kind::Table, kernel);
  if (word == "extern")
    return parseExternal(parser, kernel.externals.emplace_back());
  if (word == "combiner")
    return parseCombiner(parser, kernel);
  if (word == "tag" || word == "slabs")
    return parseSetting(parser, word == "tag", kernel);
  if (word == "priority")
    return parseNames(parser, kernel.priorities.emplace_back(), "an iname");
  if (word == "option")
    return parseOption(parser, kernel);
  return reportUnknown(parser.source, "declaration", word,
                       {"begin", "domain", "assume", "arg", "temp", "const",
                        "extern", "combiner", "tag", "slabs", "priority",
                        "option"});
}

static ParseResult parseKernel(Parser &parser, KernelSyntax &kernel) {
  if (!parser.peek().is("kernel") && !parser.peek().is("function"))
    return parser.expected("'kernel' or 'function'");
  kernel.keyword = parser.take().text;
  if (parser.parseName(kernel.name) || parseLineEnd(parser))
    return failure();
  while (!parser.takeIf("begin"))
    if (parseDeclaration(parser, kernel) || parseLineEnd(parser))
      return failure();
  return failure(parseLineEnd(parser) || parseBody(parser, kernel));
}

ParseResult parseFile(Source &source, std::vector<KernelSyntax> &kernels) {
  Parser parser(source);
  skipEmptyLines(parser);
  do {
    if (parseKernel(parser, kernels.emplace_back()))
      return failure();
  } while (!parser.peek().is(Token::Kind::End));
  return expandAtomicCalls(source, kernels);
}

} // namespace mlir::loopy::knl
