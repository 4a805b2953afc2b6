// Turns the syntax of one kernel into ops, inferring what it leaves open.

#ifndef LOOPY_LIB_TARGET_KERNELFILE_IMPORTER_H
#define LOOPY_LIB_TARGET_KERNELFILE_IMPORTER_H

#include "LoopyDialect/Analysis/KernelSets.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Target/KernelFile.h"
#include "SetParser.h"

namespace mlir::loopy::knl {

/// Positions in one of the importer's tables.
using Indices = SmallVector<unsigned, 4>;

inline void sortUnique(Indices &indices) {
  llvm::sort(indices);
  indices.erase(llvm::unique(indices), indices.end());
}

/// The strongly connected components of a graph, each sorted, and each after
/// those that it has edges to.
std::vector<Indices> findComponents(ArrayRef<Indices> edges);

struct Level;

class KernelImporter {
public:
  /// `kernel` is empty. The functions that it calls have been imported.
  KernelImporter(const Source &source, const KernelSyntax &syntax,
                 KernelOp kernel, const llvm::StringMap<KernelOp> &functions)
      : source(source), syntax(syntax), kernel(kernel), functions(functions),
        builder(OpBuilder::atBlockEnd(kernel.getBody())), sets(kernel) {}

  /// Finds what each name stands for. This comes before all else.
  LogicalResult scanText();
  LogicalResult listOpenArguments(std::vector<OpenArgument> &found) const;
  /// Returns whether `name` is an argument that had no type.
  bool giveType(StringRef name, Type dtype);
  LogicalResult import();

private:
  struct Symbol {
    enum class Kind : uint8_t { Iname, Variable, Rule } kind;
    unsigned index;
    /// Where the name is introduced.
    StringRef place;
  };
  struct Iname {
    StringRef name;
    unsigned domain;
    InameOp op;
  };
  struct Domain {
    StringRef text;
    ParsedSet parsed;
    /// Its inames, and the inames and variables that are its parameters.
    Indices inames, outer, parameters;
    DomainOp op;
    /// The parts of the text, in terms of the kernel's inames and variables.
    SmallVector<isl::Set> conjuncts;
  };
  struct Variable {
    StringRef name;
    const Declaration *declaration = nullptr;
    /// Null until it is inferred.
    Type dtype;
    bool isTemporary = false, isRead = false, hasLinearUse = false;
    /// Whether a function gets it, or a part of it.
    bool isPassed = false;
    /// Where a domain, and where an assumption or a layout, first names it.
    StringRef boundUse, sizeUse;
    /// The number of subscripts at its first use with any.
    std::optional<unsigned> rank;
    Indices writers;
    VariableOp op;

    bool isParameter() const { return !boundUse.empty() || !sizeUse.empty(); }
  };
  /// What some expressions mention, also through rules. Each list is sorted.
  struct Uses {
    Indices inames, reduced, reads;
    /// The inames of `min(i, x)` that were taken for reductions.
    Indices doubtful;
    /// For each reduction, its inames and those of the reductions around it.
    SmallVector<Indices, 0> nests;
    bool hasRules = false;
    /// Whether there is a scan or a `group_reduce`, and an `imag` or a
    /// combiner, which may have no use for an argument.
    bool isCollective = false, mayDiscard = false;
  };
  struct Instruction {
    const Statement *syntax;
    KernelOp callee;
    Uses uses;
    Indices targets, targetInames;
    /// Its first `listed` inames are in the order written.
    Indices within;
    unsigned listed = 0;
    /// The temporaries that bound its loops.
    Indices bounds;
    /// Each iname that `dup` replaces, with its copy.
    SmallVector<std::pair<unsigned, unsigned>, 0> renamed;
    InstructionOp op;
    /// The right side, before it is converted and stored.
    SmallVector<Operand, 1> values;
  };
  /// The names that mean something else in the expression being scanned.
  struct Scope {
    ArrayRef<StringRef> parameters;
    /// The inames of the statement, and those that enclosing nodes bind.
    Indices loops, bound;
  };

  InFlightDiagnostic error(StringRef at) const { return source.error(at); }

  LogicalResult verifyText();

  // Symbols.cpp
  LogicalResult define(StringRef name, Symbol::Kind kind, unsigned index);
  std::optional<unsigned> find(StringRef name, Symbol::Kind kind) const;
  FailureOr<unsigned> requireIname(StringRef name) const;
  FailureOr<unsigned> mentionVariable(StringRef name);
  LogicalResult defineSymbols();
  LogicalResult scanLayouts();
  LogicalResult scanStatement(Instruction &instruction);
  LogicalResult scanExpressions(Instruction &instruction, Scope &scope);
  LogicalResult scanTarget(const Target &target, Instruction &instruction,
                           Scope &scope);
  LogicalResult scan(const Expr &expr, Scope &scope, Uses &uses);
  LogicalResult scanAll(ArrayRef<Expr> exprs, Scope &scope, Uses &uses);
  LogicalResult scanBound(const Expr &names, ArrayRef<Expr> exprs, Scope &scope,
                          Uses &uses, bool isReduction = false);
  LogicalResult scanName(const Expr &expr, Scope &scope, Uses &uses);
  LogicalResult scanCall(const Expr &call, Scope &scope, Uses &uses);
  LogicalResult scanCombiner(StringRef name, Uses &uses);
  LogicalResult scanRule(StringRef use, unsigned rule, Scope &scope,
                         Uses &uses);
  void noteSubscripts(Variable &variable, const Expr &access);

  // Variables.cpp
  LogicalResult createVariables();
  FailureOr<Role> roleOf(const Variable &variable) const;
  LogicalResult setLayout(Variable &variable);
  LogicalResult readAxes(const Declaration &declaration, Layout &layout);
  AffineExpr readExtent(const Expr &expr, Layout &layout);
  LogicalResult checkParameterTypes();

  // Inames.cpp
  LogicalResult parseDomains();
  LogicalResult resolveDomainParameters();
  isl::Set bindNames(const isl::Set &named);
  LogicalResult createDomains();
  LogicalResult createAssumptions();
  LogicalResult applySettings();
  LogicalResult duplicateIname(Instruction &instruction, StringRef old,
                               StringRef fresh, KernelNames &names);
  void inheritInames();
  void inheritFromWriters();
  bool inheritFromDomains();
  void findBounds(Instruction &instruction);

  // ReductionDomains.cpp
  LogicalResult nestReductionDomains();
  LogicalResult nestReductionDomain(unsigned domain);
  void findLevels(unsigned domain, SmallVectorImpl<Level> &levels);
  LogicalResult copyReducedInames(ArrayRef<Value> entangled);

  // Instructions.cpp
  LogicalResult createInstructions();
  LogicalResult buildInstructions();
  LogicalResult inferTogether(ArrayRef<unsigned> members,
                              ArrayRef<unsigned> unknown);
  bool mayBeExact(unsigned variable) const;
  SourceType writtenType(unsigned variable, const Instruction &writer);
  LogicalResult withScopeOf(Instruction &instruction,
                            function_ref<LogicalResult(OpBuilder &)> build);
  LogicalResult buildValues(Instruction &instruction);
  LogicalResult buildPredicate(Instruction &instruction);
  LogicalResult buildStores(Instruction &instruction, OpBuilder &body);

  // Calls.cpp
  LogicalResult checkSignature(Instruction &instruction);
  LogicalResult buildCall(Instruction &instruction, OpBuilder &body);
  SubarrayOp buildSubarray(const Expr &part, VariableOp formal, KernelOp callee,
                           OpBuilder &body);
  Value buildSlice(const Expr &slice, VariableOp array, unsigned axis,
                   StringRef at, OpBuilder &body);

  // Dependencies.cpp
  LogicalResult select(const Selector &selector, unsigned self, Indices &found);
  bool isAmbiguous(unsigned reader, unsigned variable);
  /// Pairs of a later and an earlier instruction, and the variable that both
  /// use, which keep the order of the text because one is in a `while`.
  SmallVector<std::array<unsigned, 3>> orderAroundLoops() const;
  LogicalResult addDependencies();
  LogicalResult addNosync();

  const Source &source;
  const KernelSyntax &syntax;
  KernelOp kernel;
  const llvm::StringMap<KernelOp> &functions;
  OpBuilder builder;
  KernelSets sets;
  std::optional<ExpressionBuilder> expressions;
  std::optional<KernelNames> names;

  llvm::StringMap<Symbol> symbols;
  std::vector<Iname> inames;
  std::vector<Domain> domains;
  std::vector<Variable> variables;
  std::vector<Instruction> instructions;
  std::vector<std::optional<Uses>> ruleUses;
  DenseSet<unsigned> openRules;
  unsigned depth = 0;
  llvm::StringMap<unsigned> ids;
  llvm::StringMap<Indices> selections;
};

/// The contents of a `const` line. Null after an error.
DenseElementsAttr readTable(const Source &source,
                            const Declaration &declaration);

/// Gives each of `arrays`, which belong to the verified `kernel`, the least
/// shape that holds its accesses.
LogicalResult inferShapes(KernelOp kernel, ArrayRef<VariableOp> arrays);

} // namespace mlir::loopy::knl

#endif
