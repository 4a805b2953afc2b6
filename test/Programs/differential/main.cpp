// chain-server [ISL-STEPS]: lets the differential tester import, transform,
// count and compile many kernels in one process. It answers each line of JSON
// with one.

#include "Limits.h"
#include "LoopyDialect/Analysis/Accesses.h"
#include "LoopyDialect/Analysis/Statistics/Report.h"
#include "LoopyDialect/Conversion/GPUToSPIRV.h"
#include "LoopyDialect/Conversion/Lowering.h"
#include "LoopyDialect/Dialect/Names.h"
#include "LoopyDialect/Polyhedral/Budgets.h"
#include "LoopyDialect/Target/KernelFile.h"
#include "LoopyDialect/Target/Library/Compile.h"
#include "LoopyDialect/Tools/Driver.h"
#include "LoopyDialect/Transforms/Prepare.h"
#include "LoopyDialect/Transforms/ReportPasses.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/JSON.h"

#include <iostream>

using namespace mlir;
using namespace mlir::loopy;
namespace json = llvm::json;

template <typename Values>
static json::Array getNames(Values &&values) {
  json::Array names;
  for (Value value : values)
    names.push_back(nameOf(value).str());
  return names;
}

static json::Object describe(InstructionOp instruction) {
  SetVector<Value> reduces, reads;
  instruction.walk([&](ReduceOp op) { reduces.insert_range(op.getInames()); });
  instruction.walk([&](LoadOp op) { reads.insert(op.getVariable()); });
  return json::Object{{"within", getNames(instruction.getWithin())},
                      {"reduces", getNames(reduces)},
                      {"reads", getNames(reads)},
                      {"writes", getNames(writtenVariables(instruction))}};
}

/// What the passes can name in `kernel`.
static json::Object describe(KernelOp kernel) {
  json::Object tags, instructions, variables;
  json::Array domains, rules;
  for (InameOp op : kernel.getOps<InameOp>())
    tags[op.getName().str()] = op.getTagAttr() ? op.getTagAttr().str() : "";
  for (DomainOp op : kernel.getOps<DomainOp>())
    domains.push_back(getNames(op.getInames()));
  for (InstructionOp op : kernel.getOps<InstructionOp>())
    instructions[op.getName().str()] = describe(op);
  for (VariableOp op : kernel.getOps<VariableOp>())
    variables[op.getName().str()] = json::Object{
        {"role", stringifyRole(op.getRole())}, {"rank", int64_t(op.getRank())}};
  for (RuleOp op : kernel.getOps<RuleOp>())
    rules.push_back(op.getName().str());
  return json::Object{{"tags", std::move(tags)},
                      {"domains", std::move(domains)},
                      {"instructions", std::move(instructions)},
                      {"variables", std::move(variables)},
                      {"rules", std::move(rules)}};
}

/// Whether the result of `op` reaches a store in more than one way.
static bool isShared(Operation *op) {
  if (isa<scf::YieldOp>(op))
    return isShared(op->getParentOp());
  return op->getNumResults() && !isa<InstructionOp>(op) &&
         (op->hasOneUse() ? isShared(*op->user_begin()) : !op->use_empty());
}

/// Breaks lowered code as a faulty compiler might.
static void plant(ModuleOp lowered, StringRef fault) {
  if (fault == "barrier")
    lowered.walk([](gpu::BarrierOp op) { op.erase(); });
  if (fault == "bound")
    lowered.walk([](scf::ForOp op) {
      OpBuilder builder(op);
      op.setUpperBound(arith::SubIOp::create(builder, op.getLoc(),
                                             op.getUpperBound(), op.getStep()));
    });
  if (fault == "guard")
    lowered.walk([](scf::IfOp op) {
      OpBuilder builder(op);
      if (op.getElseRegion().empty())
        op.getConditionMutable().assign(
            arith::ConstantIntOp::create(builder, op.getLoc(), 1, 1));
    });
}

namespace {
class Server {
public:
  explicit Server(const DialectRegistry &registry)
      : context(registry, MLIRContext::Threading::DISABLED) {
    context.getDiagEngine().registerHandler([&](Diagnostic &diagnostic) {
      if (diagnostic.getSeverity() != DiagnosticSeverity::Remark)
        record(diagnostic);
    });
  }

  json::Object answer(json::Object next) {
    using Action = LogicalResult (Server::*)();
    static const llvm::StringMap<Action> actions = {
        {"load", &Server::load},       {"apply", &Server::apply},
        {"count", &Server::count},     {"check", &Server::check},
        {"compile", &Server::compile}, {"export", &Server::exportPrepared}};
    request = std::move(next);
    reply =
        json::Object{{"errors", json::Array()}, {"warnings", json::Array()}};
    bool isDone = succeeded((this->*actions.at(get("do")))());
    reply["ok"] = isDone;
    return std::move(reply);
  }

private:
  StringRef get(StringRef key) { return request.getString(key).value_or(""); }
  OwningOpRef<ModuleOp> &getModule() { return modules[get("chain")]; }

  /// The callees come first in the tester's files.
  static KernelOp getKernel(ModuleOp module) {
    return llvm::to_vector(module.getOps<KernelOp>()).back();
  }

  void record(Diagnostic &diagnostic) {
    auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
    std::string text = diagnostic.str();
    for (Diagnostic &note : diagnostic.getNotes())
      text += "\n" + note.str();
    bool isError = diagnostic.getSeverity() == DiagnosticSeverity::Error;
    reply.getArray(isError ? "errors" : "warnings")
        ->push_back(json::Object{
            {"text", text}, {"file", place ? place.getFilename().str() : ""}});
  }

  LogicalResult adopt(OwningOpRef<ModuleOp> module) {
    if (!module)
      return failure();
    reply["names"] = describe(getKernel(*module));
    getModule() = std::move(module);
    return success();
  }

  LogicalResult load() {
    auto sources = std::make_shared<llvm::SourceMgr>();
    sources->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(
                                    get("source"), get("chain") + ".knl"),
                                SMLoc());
    return adopt(loadModule(sources, &context));
  }

  /// Applies all of the flags or none.
  LogicalResult apply() {
    OwningOpRef<ModuleOp> copy = getModule()->clone();
    for (const json::Value &flag : *request.getArray("flags")) {
      auto [name, options] = flag.getAsString()->drop_front(2).split('=');
      auto passes = PassManager::on<ModuleOp>(&context);
      passes.enableVerifier(false);
      const PassInfo *info = PassInfo::lookup(name);
      auto complain = [&](const Twine &message) -> LogicalResult {
        return emitError(UnknownLoc::get(&context), message);
      };
      if (!info)
        return complain("there is no pass " + name);
      OwningOpRef<ModuleOp> before = copy->clone();
      if (failed(info->addToPipeline(passes, options, complain)) ||
          failed(passes.run(*copy))) {
        reply["changed"] = debugString(*before) != debugString(*copy);
        return failure();
      }
      if (failed(verify(*copy))) {
        reply["invalid"] = true;
        return failure();
      }
    }
    return adopt(std::move(copy));
  }

  /// A report for each of the `sizes`.
  LogicalResult count() {
    StatisticsOptions options;
    options.subgroupSize = request.getInteger("subgroup").value_or(1);
    options.countWithinSubscripts = false;
    FailureOr<KernelStatistics> statistics =
        gatherStatistics(getKernel(*getModule()), options);
    if (failed(statistics))
      return failure();
    json::Array reports;
    for (const json::Value &sizes : *request.getArray("sizes")) {
      ReportOptions report;
      for (const auto &[name, value] : *sizes.getAsObject())
        report.parameters.try_emplace(name.str(), *value.getAsInteger());
      std::string text;
      llvm::raw_string_ostream os(text);
      printStatisticsAsJSON(*statistics, report, os);
      reports.push_back(std::move(text));
    }
    reply["reports"] = std::move(reports);
    return success();
  }

  LogicalResult check() {
    OwningOpRef<ModuleOp> copy = getModule()->clone();
    return lowerToSCF(*copy);
  }

  LogicalResult exportPrepared() {
    OwningOpRef<ModuleOp> copy = getModule()->clone();
    if (failed(prepareKernel(getKernel(*copy))))
      return failure();
    std::string text;
    llvm::raw_string_ostream os(text);
    if (failed(exportKernelFile(*copy, os)))
      return failure();
    reply["text"] = std::move(text);
    SetVector<Value> shared;
    copy->walk([&](LoadOp op) {
      if (isShared(op))
        shared.insert(op.getVariable());
    });
    reply["shared"] = getNames(shared);
    return success();
  }

  /// Makes one library of all the `chains`.
  LogicalResult compile() {
    OwningOpRef<ModuleOp> all = ModuleOp::create(UnknownLoc::get(&context));
    for (const json::Value &chain : *request.getArray("chains"))
      for (Operation &op : modules[*chain.getAsString()]->getOps())
        all->push_back(op.clone());
    LibraryOptions options;
    options.target = get("target");
    options.chip = get("chip");
    OwningOpRef<ModuleOp> scheduled;
    if (StringRef fault = get("plant"); !fault.empty()) {
      scheduled = all->clone();
      options.beforeLowering = *scheduled;
      if (failed(options.target == "cpu" ? lowerToSCF(*all)
                                         : prepareForSPIRV(*all)))
        return failure();
      plant(*all, fault);
    }
    FailureOr<CompiledLibrary> library = compileLibrary(*all, options);
    if (failed(library))
      return failure();
    return writeOutput(get("path"), [&](raw_ostream &os) {
      os << library->sharedObject;
      return success();
    });
  }

  MLIRContext context;
  llvm::StringMap<OwningOpRef<ModuleOp>> modules;
  json::Object request, reply;
};
} // namespace

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  // If not 0, isl gives up on a question after these, also on a small kernel.
  unsigned long islSteps = 0;
  if (argc > 1 && !llvm::to_integer(argv[1], islSteps))
    return 1;
  if (islSteps)
    isl::exchangeQuestionBudget(islSteps);
  registerCommandPasses();
  DialectRegistry registry;
  registerCommandDialects(registry);
  Server server(registry);
  for (std::string line; std::getline(std::cin, line);) {
    json::Value request = llvm::cantFail(json::parse(line));
    llvm::outs() << json::Value(server.answer(*request.getAsObject())) << '\n';
    llvm::outs().flush();
  }
}
