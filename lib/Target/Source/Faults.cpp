// The parts of emitted source that serve its checks of bounds.

#include "Faults.h"

#include "CEmitter.h"

#include "LoopyDialect/Conversion/BoundsChecks.h"
#include "LoopyDialect/Runtime/Status.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/Format.h"

#include <set>

namespace mlir::loopy::source {

template <typename OpTy>
static SmallVector<OpTy> findMarked(Operation *root) {
  SmallVector<OpTy> found;
  root->walk([&](OpTy op) {
    if (op->hasAttr(boundsMark))
      found.push_back(op);
  });
  return found;
}

bool checksLengths(func::FuncOp function) {
  return !findMarked<memref::DimOp>(function).empty();
}

void addLengthParameters(func::FuncOp function) {
  Builder b(function);
  DenseMap<Value, Value> lengths;
  for (unsigned position : llvm::seq(function.getNumArguments())) {
    if (!needsLengthParameter(function, position))
      continue;
    Value array = function.getArgument(position);
    unsigned last = function.getNumArguments();
    std::ignore = function.insertArgument(
        last, b.getIndexType(), nullptr,
        NameLoc::get(b.getStringAttr(getUserName(array) + "_length")));
    function.setArgAttr(position, lengthAttrName,
                        AffineMapAttr::get(AffineMap::get(
                            0, last + 1, b.getAffineSymbolExpr(last))));
    lengths[array] = function.getArgument(last);
  }
  for (memref::DimOp length : findMarked<memref::DimOp>(function))
    if (Value parameter = lengths.lookup(length.getSource())) {
      length.replaceAllUsesWith(parameter);
      length.erase();
    }
}

Value findFaultRecord(Operation *function) {
  for (auto alloca : function->getRegion(0).getOps<memref::AllocaOp>())
    if (alloca->hasAttr(boundsMark))
      return alloca;
  return {};
}

void prepareFaults(ModuleOp module, const Language &language) {
  OpBuilder b(module.getContext());
  for (auto function : module.getOps<func::FuncOp>()) {
    if (language.isOffloaded() && checksLengths(function))
      addLengthParameters(function);
    if (Value record = findFaultRecord(function)) {
      b.setInsertionPoint(record.getDefiningOp());
      Location loc = function.getLoc();
      Value none = arith::ConstantIntOp::create(b, loc, 0, 32);
      Value first = arith::ConstantIndexOp::create(b, loc, 0);
      b.setInsertionPointAfterValue(record);
      memref::StoreOp::create(b, loc, none, record, first);
    }
  }
  for (memref::DimOp length : findMarked<memref::DimOp>(module)) {
    b.setInsertionPoint(length);
    length.replaceAllUsesWith(
        Value(arith::ConstantIndexOp::create(b, module.getLoc(), INT64_MAX)));
    length.erase();
  }
}

std::string quote(StringRef text) {
  std::string literal = "\"";
  llvm::raw_string_ostream os(literal);
  for (char c : text)
    if (llvm::isAlnum(c) || StringRef(" _'").contains(c))
      os << c;
    else
      os << llvm::format("\\%03o", static_cast<unsigned char>(c));
  return literal + '"';
}

void printFaultPrelude(ModuleOp module, const Language &language,
                       raw_ostream &os) {
  if (!findMarked<cf::AssertOp>(module).empty())
    os << "// The checks of bounds are assertions.\n#undef NDEBUG\n"
          "#include <assert.h>\n\n";
  std::vector<std::string> messages = getFaultMessages(module);
  auto functions = llvm::make_filter_range(
      module.getOps<func::FuncOp>(),
      [](func::FuncOp function) { return !function.isDeclaration(); });
  if (messages.empty() || language.isCudaOrHip() || functions.empty())
    return;
  if (language.is(SourceLanguage::OpenCL)) {
    os << "// The host sets out_of_bounds[0] to 0, and reads it after the "
          "kernels have run.\n";
    for (auto [position, message] : llvm::enumerate(messages))
      os << "//   " << runtime::firstFault + position << ": " << quote(message)
         << '\n';
    os << '\n';
    return;
  }
  for (func::FuncOp function : functions) {
    if (!findFaultRecord(function))
      continue;
    os << "const char *loopy_explain_" << function.getName()
       << "(int result) {\n  switch (result) {\n  case 0: return \"success\";\n"
          "  case 1: return \"out of memory\";\n";
    std::set<int64_t> numbers;
    for (memref::StoreOp report : findMarked<memref::StoreOp>(function))
      numbers.insert(getConstantIntValue(report.getValue()).value_or(0));
    for (int64_t number : numbers)
      if (size_t position = number - runtime::firstFault;
          position < messages.size())
        os << "  case " << number << ": return " << quote(messages[position])
           << ";\n";
    os << "  default: return \"unknown result\";\n  }\n}\n\n";
  }
}

} // namespace mlir::loopy::source
