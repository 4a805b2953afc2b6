// A kernel file as it is written. Every name points into the file's text.

#ifndef LOOPY_LIB_TARGET_KERNELFILE_FILESYNTAX_H
#define LOOPY_LIB_TARGET_KERNELFILE_FILESYNTAX_H

#include "LoopyDialect/Language/ExpressionBuilder.h"
#include "LoopyDialect/Language/Parser.h"

namespace mlir::loopy::knl {

using Names = SmallVector<StringRef, 0>;

/// One name of an `arg`, `temp` or `const` line.
struct Declaration {
  enum class Kind : uint8_t { Argument, Temporary, Table };

  Kind kind = Kind::Argument;
  StringRef name;
  /// Null for `auto`.
  Type dtype;
  std::optional<ArrayRef<Expr>> shape;
  bool isInput = false, isOutput = false, isAtomic = false;
  bool isColumnMajor = false, isAccumulator = false;
  std::optional<AddressSpace> space;
  StringRef baseStorage;
  Names axes, axisNames;
  SmallVector<Expr, 0> strides;
  std::optional<Expr> offset;
  Expr contents;
};

struct Guard {
  Expr test;
  bool isNegated = false;
};

/// Some instructions, by a pattern of ids or by a match expression.
struct Selector {
  StringRef text;
  bool isQuery = false;
  /// For `nosync`: the memory that it is about, or nothing for all.
  std::optional<Scope> scope;
};

/// What a statement's braces and the blocks around it say.
struct Attributes {
  StringRef id, idPrefix;
  Names inames, tags, groups, conflicts;
  SmallVector<Guard, 0> guards;
  SmallVector<Selector, 0> dependencies, nosync;
  /// Each old iname with its new name, which may be empty.
  SmallVector<std::pair<StringRef, StringRef>, 0> duplicates;
  bool inheritsInames = true, infersDependencies = true, isPartial = false;
  int64_t priority = 0;
  std::optional<Atomicity> atomicity;
  std::optional<Scope> memoryKind;
};

struct Target {
  Expr element;
  /// Whether `<>` or `<dtype>` stands before it.
  bool declares = false;
  Type dtype;

  /// The name or subscript, also of a sub-array.
  const Expr &access() const {
    return element.is(Expr::Kind::Subarray) ? element.operands[1] : element;
  }
};

struct Statement {
  /// Its first token.
  StringRef start;
  SmallVector<Target, 1> targets;
  /// Missing for a barrier and for `nop`.
  std::optional<Expr> value;
  std::optional<Scope> barrier;
  Attributes attributes;
  /// The number of the outermost `while` around it, from 1, or 0.
  unsigned whileLoop = 0;
  /// Whether it starts or tests a `while`.
  bool controlsLoop = false;
};

/// A `tag` or `slabs` line, for one iname.
struct InameSetting {
  StringRef iname;
  bool isTag = false;
  TagAttr tag;
  std::array<int64_t, 2> slabs = {};
};

struct KernelSyntax {
  StringRef keyword, name;
  Names domains, assumptions, unchecked;
  std::vector<Declaration> declarations;
  std::vector<ExternalFunction> externals;
  std::vector<CombinerDefinition> combiners;
  std::vector<InameSetting> settings;
  std::vector<Names> priorities;
  bool isSequential = false, hasWholeDomains = false, isExternal = false;
  std::vector<RuleDefinition> rules;
  std::vector<Statement> statements;

  bool isFunction() const { return keyword == "function"; }
};

/// Each of these reports its failure.
ParseResult parseFile(Source &source, std::vector<KernelSyntax> &kernels);
/// Reads from after `begin` up to and including the matching `end`.
ParseResult parseBody(Parser &parser, KernelSyntax &kernel);

/// Turns each `old = atomic_add(x, v)` into `old, x = x, x + v {atomic}`.
ParseResult expandAtomicCalls(Source &source,
                              MutableArrayRef<KernelSyntax> kernels);
/// `a op b`, located at `at`.
Expr makeChain(Source &source, StringRef at, const Expr &a, Operator op,
               Expr b);

ParseResult parseType(Parser &parser, Type &dtype);
ParseResult parseNames(Parser &parser, Names &names, StringRef what);
ParseResult parseInteger(Parser &parser, int64_t &value);
/// Takes the end of this line and any empty lines after it.
ParseResult parseLineEnd(Parser &parser);
/// Reads `{key, key=value}` if a brace follows. `parseOne` is given each key,
/// which is one of `keys`, and reads the rest.
ParseResult parseBraces(Parser &parser, ArrayRef<StringRef> keys,
                        function_ref<ParseResult(StringRef)> parseOne);
/// Reads `=text`, up to the next comma or the closing brace.
ParseResult parseValue(Parser &parser, StringRef &text);
/// The same, for `=a:b:c`.
ParseResult parseWords(Parser &parser, Names &words);
/// The parts of `text` between colons, without blanks and empty parts.
Names splitWords(StringRef text);
/// Reports that `word` is no known `what`, and suggests one of `known`.
ParseResult reportUnknown(const Source &source, StringRef what, StringRef word,
                          ArrayRef<StringRef> known);

} // namespace mlir::loopy::knl

#endif
