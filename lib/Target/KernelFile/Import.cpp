// The steps of importing a kernel file, in their order.

#include "Importer.h"
#include "LoopyDialect/Analysis/IslLimit.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "LoopyDialect/Dialect/Editing.h"
#include "LoopyDialect/Dialect/Externals.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Runtime/ByteOrderMark.h"
#include "LoopyDialect/Target/KernelFile.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/SCCIterator.h"

namespace {
struct GraphNode {
  llvm::SmallVector<const GraphNode *, 4> next;
};
} // namespace

template <>
struct llvm::GraphTraits<const GraphNode *> {
  using NodeRef = const GraphNode *;
  using ChildIteratorType = const NodeRef *;
  static NodeRef getEntryNode(NodeRef node) { return node; }
  // NOLINTBEGIN(readability-identifier-naming)
  static ChildIteratorType child_begin(NodeRef n) { return n->next.begin(); }
  static ChildIteratorType child_end(NodeRef n) { return n->next.end(); }
  // NOLINTEND(readability-identifier-naming)
};

namespace mlir::loopy {
namespace knl {

std::vector<Indices> findComponents(ArrayRef<Indices> edges) {
  std::vector<GraphNode> nodes(edges.size());
  GraphNode root;
  for (auto [node, targets] : llvm::zip(nodes, edges)) {
    root.next.push_back(&node);
    for (unsigned target : targets)
      node.next.push_back(&nodes[target]);
  }
  std::vector<Indices> components;
  for (auto it = llvm::scc_begin<const GraphNode *>(&root);
       it->front() != &root; ++it) {
    Indices &members = components.emplace_back();
    for (const GraphNode *node : *it)
      members.push_back(node - nodes.data());
    llvm::sort(members);
  }
  return components;
}

/// Runs those verifiers that the text can make fail. The others would take
/// longer than all of importing.
LogicalResult KernelImporter::verifyText() {
  for (Instruction &instruction : instructions) {
    if (instruction.uses.isCollective)
      return verify(kernel);
    if (!instruction.uses.reduced.empty() &&
        failed(instruction.op.verifyRegions()))
      return failure();
  }
  return kernel.verifyRegions();
}

LogicalResult KernelImporter::scanText() {
  if (failed(parseDomains()) || failed(defineSymbols()) ||
      failed(resolveDomainParameters()) || failed(scanLayouts()))
    return failure();
  instructions.reserve(syntax.statements.size());
  for (const Statement &statement : syntax.statements)
    if (failed(
            scanStatement(instructions.emplace_back(Instruction{&statement}))))
      return failure();
  return success();
}

LogicalResult KernelImporter::import() {
  if (!syntax.unchecked.empty())
    kernel.setUncheckedAttr(builder.getStrArrayAttr(syntax.unchecked));
  if (syntax.isExternal)
    kernel->setAttr(externalMark, builder.getUnitAttr());
  if (failed(createVariables()) || failed(createDomains()) ||
      failed(createAssumptions()) || failed(createInstructions()) ||
      failed(buildInstructions()) || failed(checkParameterTypes()))
    return failure();
  eraseUnusedRules(kernel);
  if (llvm::any_of(instructions, [](Instruction &i) {
        return i.callee || i.uses.mayDiscard;
      }))
    eraseUnusedExpressions(kernel);
  for (auto &op : llvm::make_early_inc_range(*kernel.getBody()))
    if (op.hasTrait<OpTrait::ConstantLike>() && op.use_empty())
      op.erase();
  if (failed(addDependencies()) || failed(addNosync()) || failed(verifyText()))
    return failure();

  SmallVector<VariableOp> unshaped;
  for (Variable &variable : variables)
    if (variable.op.getRank() && !variable.op.getContents() &&
        !(variable.declaration && variable.declaration->shape))
      unshaped.push_back(variable.op);
  return inferShapes(kernel, unshaped);
}

/// For each kernel, the functions that it calls.
static std::vector<Indices> findCallees(ArrayRef<KernelSyntax> kernels) {
  llvm::StringMap<unsigned> functions;
  for (auto [position, kernel] : llvm::enumerate(kernels))
    if (kernel.isFunction())
      functions[kernel.name] = position;
  std::vector<Indices> callees(kernels.size());
  for (auto [kernel, called] : llvm::zip(kernels, callees))
    for (const Statement &statement : kernel.statements)
      if (statement.value && statement.value->is(Expr::Kind::Call))
        if (auto callee = functions.find(statement.value->text);
            callee != functions.end())
          called.push_back(callee->second);
  for (auto [kernel, called] : llvm::zip(kernels, callees))
    for (const CombinerDefinition &combiner : kernel.combiners)
      if (auto callee = functions.find(combiner.name.text);
          callee != functions.end())
        called.push_back(callee->second);
  return callees;
}

/// What becomes of an entry point once its text has been scanned.
using Finish = function_ref<LogicalResult(KernelImporter &)>;

static LogicalResult importKernels(const Source &source,
                                   ArrayRef<KernelSyntax> kernels,
                                   ModuleOp module, Finish finish) {
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  SmallVector<KernelOp> ops;
  llvm::StringMap<KernelOp> all, functions;
  for (const KernelSyntax &kernel : kernels) {
    ops.push_back(KernelOp::create(builder, source.locate(kernel.keyword),
                                   kernel.name, kernel.isFunction()));
    auto [entry, isNew] = all.try_emplace(kernel.name, ops.back());
    if (!isNew) {
      InFlightDiagnostic error = source.error(kernel.name);
      error << "the file defines '" << kernel.name << "' twice";
      error.attachNote(entry->second.getLoc()) << "first defined here";
      return error;
    }
    if (kernel.isFunction())
      functions[kernel.name] = ops.back();
  }
  std::vector<Indices> callees = findCallees(kernels);
  for (const Indices &group : findComponents(callees)) {
    unsigned next = group[0];
    if (group.size() > 1 || llvm::is_contained(callees[next], next))
      return source.error(kernels[next].name)
             << "the function '" << kernels[next].name
             << "' calls itself, directly or not";
    KernelImporter importer(source, kernels[next], ops[next], functions);
    if (failed(importer.scanText()) || failed(withinIslLimit(ops[next], [&] {
          return kernels[next].isFunction() ? importer.import()
                                            : finish(importer);
        })))
      return failure();
  }
  return success();
}

static OwningOpRef<ModuleOp> readFile(StringRef text, StringRef fileName,
                                      MLIRContext *context, Finish finish) {
  context->loadDialect<LoopyDialect>();
  text = runtime::withoutByteOrderMark(text);
  Source source(text, StringAttr::get(context, fileName));
  std::vector<KernelSyntax> kernels;
  OwningOpRef<ModuleOp> module = ModuleOp::create(source.locate(text));
  if (parseFile(source, kernels) ||
      failed(importKernels(source, kernels, *module, finish)))
    return nullptr;
  return module;
}

} // namespace knl

OwningOpRef<ModuleOp> importKernelFile(StringRef text, StringRef fileName,
                                       MLIRContext *context,
                                       ArrayRef<std::string> argumentTypes) {
  Location start = FileLineColLoc::get(context, fileName, 1, 1);
  SmallVector<std::pair<StringRef, Type>> given;
  for (StringRef pair : argumentTypes) {
    auto [name, dtype] = pair.split(':');
    if (!given.emplace_back(name, parseDtype(context, dtype)).second) {
      emitError(start) << "expected an argument and its type, as in "
                          "'a:float32', but found '"
                       << pair << "'";
      return nullptr;
    }
  }
  SmallVector<bool> isUsed(given.size());
  OwningOpRef<ModuleOp> module = knl::readFile(
      text, fileName, context, [&](knl::KernelImporter &importer) {
        for (auto [pair, used] : llvm::zip(given, isUsed))
          used |= importer.giveType(pair.first, pair.second);
        return importer.import();
      });
  if (!module)
    return nullptr;
  for (auto [pair, used] : llvm::zip(given, isUsed))
    if (!used) {
      emitError(start) << "a type is given for '" << pair.first
                       << "', but no kernel has such an argument without one";
      return nullptr;
    }
  assert(succeeded(verify(*module)) && "the importer built invalid ops");
  return module;
}

FailureOr<std::vector<OpenArgument>>
findOpenArguments(StringRef text, StringRef fileName, MLIRContext *context) {
  std::vector<OpenArgument> found;
  if (!knl::readFile(text, fileName, context,
                     [&](knl::KernelImporter &importer) {
                       return importer.listOpenArguments(found);
                     }))
    return failure();
  return found;
}

} // namespace mlir::loopy
