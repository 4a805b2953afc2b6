// Writes kernels as `.knl` text: the blocks, and the statements in them.

#include "Exporter.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Analysis/Execution.h"
#include "LoopyDialect/Dialect/Rules.h"
#include "LoopyDialect/Language/Parser.h"
#include "LoopyDialect/Target/KernelFile.h"

namespace mlir::loopy {
namespace knl {
namespace {

class BodyPrinter {
public:
  BodyPrinter(KernelOp kernel, ExpressionPrinter &expressions,
              raw_ostream &output);

  void print();

private:
  void printLoops(size_t position);
  void closeLoops(size_t kept);
  raw_ostream &startLine() { return output.indent(2 * blockSizes.size() + 2); }
  std::string printAction(InstructionOp instruction);
  std::string printStores(InstructionOp instruction, ArrayRef<StoreOp> stores);
  std::string printCall(CallOp call);
  std::string printIds(ValueRange others, StringRef suffix = "") const;
  void addOrder(InstructionOp instruction, SmallVectorImpl<std::string> &list);
  SmallVector<std::string> listAttributes(InstructionOp instruction);

  ExpressionPrinter &expressions;
  raw_ostream &output;
  SmallVector<InstructionOp> instructions;
  DenseMap<Value, std::string> ids;
  DenseMap<Value, SmallVector<InstructionOp, 1>> writers;
  /// The variables that are written in a loop.
  DenseSet<Value> loopVariables;
  /// The inames of the open `for` blocks, and how many each block has.
  SmallVector<Value> loops;
  SmallVector<size_t> blockSizes;
};

} // namespace

/// An id, a tag or a group, without what the attribute syntax gives a meaning.
static std::string toWord(StringRef word) {
  auto isPlain = [](char c) {
    return llvm::isAlnum(c) || StringRef("_.-").contains(c);
  };
  return !word.empty() && llvm::all_of(word, isPlain) ? word.str()
                                                      : toName(word);
}

BodyPrinter::BodyPrinter(KernelOp kernel, ExpressionPrinter &expressions,
                         raw_ostream &output)
    : expressions(expressions), output(output),
      instructions(kernel.list<InstructionOp>()) {
  KernelNames names(kernel);
  for (InstructionOp instruction : instructions) {
    std::string id = toWord(instruction.getName());
    ids[instruction] = id == instruction.getName() ? id : names.freshId(id);
    for (Value variable : writtenVariables(instruction)) {
      writers[variable].push_back(instruction);
      if (!instruction.getWithin().empty())
        loopVariables.insert(variable);
    }
  }
}

static size_t sharedPrefix(ValueRange a, ValueRange b) {
  return std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first -
         a.begin();
}

void BodyPrinter::closeLoops(size_t kept) {
  while (loops.size() > kept) {
    loops.pop_back_n(blockSizes.pop_back_val());
    startLine() << "end\n";
  }
}

/// Inames that hold the same run of instructions share one `for`.
void BodyPrinter::printLoops(size_t position) {
  ValueRange within = instructions[position].getWithin();
  closeLoops(sharedPrefix(loops, within));
  while (loops.size() < within.size()) {
    size_t end = within.size();
    for (InstructionOp next : llvm::drop_begin(instructions, position + 1)) {
      size_t shared = sharedPrefix(within, next.getWithin());
      if (shared <= loops.size())
        break;
      end = std::min(end, shared);
    }
    ValueRange opened = within.slice(loops.size(), end - loops.size());
    startLine() << "for " << expressions.printNames(opened) << '\n';
    llvm::append_range(loops, opened);
    blockSizes.push_back(opened.size());
  }
}

std::string BodyPrinter::printStores(InstructionOp instruction,
                                     ArrayRef<StoreOp> stores) {
  SmallVector<std::string, 2> targets;
  SmallVector<Value, 2> values;
  SmallVector<Type, 2> dtypes;
  for (StoreOp store : stores) {
    targets.push_back(
        expressions.printAccess(store.getVariable(), store.getIndices(),
                                store.getLinear(), store.getTagsAttr()));
    values.push_back(store.getValue());
    dtypes.push_back(store.getVariableOp().getDtype());
    if (stores.size() > 1 && store.getAtomic() &&
        (store != stores.back() || store.getAtomic() == Atomicity::Init))
      expressions.refuse(store, "an atomic store beside another store");
  }
  llvm::SmallDenseSet<Value> stored;
  for (Operation *op = stores[0]; op; op = op->getNextNode()) {
    auto check = [&](Operation *reader) {
      if (auto load = dyn_cast<LoadOp>(reader);
          load && stored.contains(load.getVariable()))
        expressions.refuse(op,
                           "a read of what the same instruction has stored");
    };
    check(op);
    walkThroughRules(op, check);
    if (auto store = dyn_cast<StoreOp>(op))
      stored.insert(store.getVariable());
  }
  return llvm::join(targets, ", ") + " = " +
         expressions.printValues(values, dtypes);
}

std::string BodyPrinter::printCall(CallOp call) {
  SmallVector<std::string> arguments, targets;
  for (auto [formal, actual] :
       llvm::zip(call.getCalleeOp().getArguments(), call.getArguments())) {
    auto part = actual.getDefiningOp<SubarrayOp>();
    std::string text =
        part ? "[" + expressions.printNames(part.getSwept()) + "]: " +
                   expressions.printAccess(part.getVariable(),
                                           part.getIndices(), false, {})
             : expressions.printAs(actual, formal.getDtype());
    if (formal.getRole() != Role::Output)
      arguments.push_back(text);
    if (formal.getRole() == Role::Output || formal.getRole() == Role::InOut)
      targets.push_back(text);
  }
  return llvm::join(targets, ", ") + (targets.empty() ? "" : " = ") +
         toName(call.getCallee()) + "(" + llvm::join(arguments, ", ") + ")";
}

std::string BodyPrinter::printAction(InstructionOp instruction) {
  Block *body = instruction.getBody();
  if (BarrierOp barrier = instruction.getBarrier())
    return barrier.isGlobal() ? "... gbarrier" : "... lbarrier";
  if (!body->empty() && isa<CallOp>(body->back()))
    return printCall(cast<CallOp>(body->back()));
  auto stores = llvm::to_vector<2>(body->getOps<StoreOp>());
  return stores.empty() ? "... nop" : printStores(instruction, stores);
}

std::string BodyPrinter::printIds(ValueRange others, StringRef suffix) const {
  return llvm::join(
      llvm::map_to_vector(others,
                          [&](Value v) { return ids.at(v) + suffix.str(); }),
      ":");
}

/// Leaves out what the importer infers, and stops it from inferring more.
void BodyPrinter::addOrder(InstructionOp instruction,
                           SmallVectorImpl<std::string> &list) {
  SetVector<Value> after(llvm::from_range, instruction.getAfter());
  DenseSet<Value> inferred, ambiguous;
  bool mayInherit = false;
  for (Value variable : readVariables(instruction)) {
    mayInherit |= loopVariables.contains(variable);
    if (auto found = writers.find(variable); found != writers.end() &&
                                             found->second.size() == 1 &&
                                             found->second[0] != instruction) {
      InstructionOp writer = found->second[0];
      inferred.insert(writer);
      if (asVariable(variable).getRole() == Role::InOut &&
          instruction->isBeforeInBlock(writer))
        ambiguous.insert(writer);
    }
  }
  if (mayInherit && instruction.getWithin().empty())
    list.push_back("inames=");
  bool isFinal =
      llvm::any_of(inferred, [&](Value v) { return !after.contains(v); });
  after.remove_if([&](Value v) {
    return !isFinal && inferred.contains(v) && !ambiguous.contains(v);
  });
  if (isFinal || !after.empty())
    list.push_back((isFinal ? "dep=*" : "dep=") +
                   printIds(after.getArrayRef()));

  ValueRange local = instruction.getNosyncLocal();
  ValueRange global = instruction.getNosyncGlobal();
  if (!llvm::equal(local, global))
    list.push_back("nosync=" + printIds(local, "@local") +
                   (local.empty() || global.empty() ? "" : ":") +
                   printIds(global, "@global"));
  else if (!local.empty())
    list.push_back("nosync=" + printIds(local));
}

SmallVector<std::string>
BodyPrinter::listAttributes(InstructionOp instruction) {
  SmallVector<std::string> list = {"id=" + ids.at(instruction)};
  addOrder(instruction, list);
  if (Value condition = instruction.getCondition()) {
    list.push_back("if=" + expressions.printAs(condition, condition.getType()));
    SetVector<Value> written = writtenVariables(instruction);
    auto check = [&](Operation *op) {
      if (auto load = dyn_cast<LoadOp>(op);
          load && written.contains(load.getVariable()))
        expressions.refuse(
            instruction, "an instruction that writes what its condition reads");
    };
    for (Operation &op : instruction.getPredicate().front()) {
      check(&op);
      walkThroughRules(&op, check);
    }
  }
  if (int64_t priority = instruction.getPriority())
    list.push_back("priority=" + std::to_string(priority));
  for (auto [key, words] : {std::pair("tags=", instruction.getTagsAttr()),
                            {"groups=", instruction.getGroupsAttr()},
                            {"conflicts=", instruction.getConflictsAttr()}})
    if (words && !words.empty())
      list.push_back(
          key + llvm::join(llvm::map_to_vector(
                               words.getAsValueRange<StringAttr>(), toWord),
                           ":"));
  for (StoreOp store : instruction.getBody()->getOps<StoreOp>())
    if (std::optional<Atomicity> kind = store.getAtomic())
      list.push_back(kind == Atomicity::Init ? "atomic=init" : "atomic");
  if (BarrierOp barrier = instruction.getBarrier();
      barrier && barrier.getMemKind())
    list.push_back("mem_kind=" + stringifyScope(*barrier.getMemKind()).str());
  if (instruction.getPartial())
    list.push_back("partial");
  return list;
}

void BodyPrinter::print() {
  for (auto [position, instruction] : llvm::enumerate(instructions)) {
    printLoops(position);
    expressions.startStatement();
    startLine() << printAction(instruction);
    output << "  {" << llvm::join(listAttributes(instruction), ", ") << "}\n";
  }
  closeLoops(0);
}

static LogicalResult printKernel(KernelOp kernel, raw_ostream &output) {
  // The text would be taken for what the kernel means.
  for (VariableOp variable : kernel.getOps<VariableOp>())
    if (auto meant = variable->getAttrOfType<StringAttr>(meantSpaceMark);
        meant && variable.getSpace())
      return emitError(variable.getLoc())
             << "cannot export this schedule: it keeps the result only if '"
             << variable.getName() << "' is " << meant.getValue();
  ExpressionPrinter expressions(kernel);
  std::string body;
  llvm::raw_string_ostream statements(body);
  BodyPrinter(kernel, expressions, statements).print();
  output << (kernel.getFunction() ? "function " : "kernel ")
         << toName(kernel.getSymName()) << '\n';
  printDeclarations(kernel, expressions, output);
  output << "begin\n";
  for (const std::string &rule : expressions.getRules())
    output << "  " << rule << '\n';
  output << body << "end\n";
  return failure(expressions.hasFailed());
}

} // namespace knl

LogicalResult exportKernelFile(ModuleOp module, raw_ostream &output) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  for (Operation &op : *module.getBody()) {
    auto kernel = dyn_cast<KernelOp>(op);
    if (!kernel)
      emitWarning(op.getLoc()) << "a kernel file holds only kernels, so this '"
                               << op.getName() << "' is left out";
    else if (failed(knl::printKernel(kernel,
                                     stream << (text.empty() ? "" : "\n"))))
      return failure();
  }
  if (text.empty())
    return emitError(module.getLoc()) << "there is no kernel to export";
  output << text;
  return success();
}

} // namespace mlir::loopy
