// Writes the body of one function. Subclasses add what differs between the
// languages: signatures, parallel loops, hardware axes, launches and the heap.

#ifndef LOOPY_TARGET_SOURCE_FUNCTIONEMITTER_H
#define LOOPY_TARGET_SOURCE_FUNCTIONEMITTER_H

#include "Language.h"
#include "Names.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::loopy::source {

/// One expression for a scalar, or one for each lane of a vector.
using Lanes = SmallVector<Expr, 1>;

/// Whether `op`, which has an array as an operand, may change its elements.
bool writesArray(Operation *op);

/// A value with one use in its own block is written as part of that use, so
/// that whole expressions come out. One that reads memory becomes a variable
/// when a statement that may write comes before its use.
class FunctionEmitter {
public:
  virtual ~FunctionEmitter() = default;

  /// Writes the whole function.
  LogicalResult emit();

protected:
  FunctionEmitter(FunctionOpInterface function, Language &language, Code &code)
      : function(function), language(language), code(code) {}

  struct Array {
    std::string name;
    Space space = Space::Global;
    /// Whether it has one element, and is declared as a plain variable.
    bool isScalar = false;
    bool isUnsigned = false;
  };

  /// An element of an array.
  struct Place {
    Array array;
    Type type;
    Expr lvalue;
  };

  /// Writes the signature and whatever else precedes the body.
  virtual LogicalResult emitPrologue() = 0;
  virtual void emitEpilogue() {}
  virtual LogicalResult emitOperation(Operation *op);

  /// Is called after the last statement in `block`.
  virtual void finishBlock(Block & /*block*/) {}

  /// Writes the directive for `loop`, if it gets one.
  virtual void annotateLoop(scf::ForOp /*loop*/) {}

  // Values, in FunctionEmitter.cpp.

  /// Returns the expressions for one use of `value`.
  Lanes takeLanes(Value value);
  Expr take(Value value) { return takeLanes(value).front(); }
  Expr takeSigned(Value value) {
    return language.toSigned(take(value), value.getType());
  }
  /// Like `take`, but the result may be repeated.
  Expr takeAtom(Value value, StringRef fallbackName = "");

  /// Sets the expressions of `value`, and declares variables if it needs any.
  void define(Value value, Lanes lanes);
  /// Declares variables for `value` now.
  void defineVariable(Value value, Lanes lanes, StringRef fallbackName = "");
  void bind(Value value, Lanes lanes) { bindings[value] = {std::move(lanes)}; }
  /// Declares a variable that is never assigned again.
  Expr declareConstant(const std::string &name, Type type, const Expr &value);
  std::string claimName(Value value, StringRef fallback);

  /// Makes variables of the values that have yet to read memory.
  void flushReads();

  /// Returns the declaration of a parameter, and binds `argument` to it.
  std::string declareParameter(BlockArgument argument, bool isWritten);

  LogicalResult refuse(Operation *op);

  // Statements, in ControlFlow.cpp.

  /// Writes the statements of `block` in a scope of their own. `finish` writes
  /// those that its terminator stands for.
  LogicalResult emitBlock(Block &block,
                          function_ref<void(ValueRange)> finish = nullptr);
  /// Returns the head of a loop, and binds its variable in a new scope.
  std::string openLoop(Value variable, const Expr &lower, const Expr &upper,
                       const Expr &step);

  // Arrays, in Memory.cpp.

  /// Returns the declaration of `value`, an array of static size.
  std::string declareArray(Value value, Space space);
  Place takePlace(Value array, ValueRange indices);

  FunctionOpInterface function;
  Language &language;
  Code &code;
  NameTable names;
  DenseMap<Value, Array> arrays;

private:
  struct Binding {
    Lanes lanes;
    /// Whether the expressions read memory and have not been used yet.
    bool isPendingRead = false;
  };

  LogicalResult emitElementwise(Operation *op);
  LogicalResult emitCall(func::CallOp call);
  LogicalResult emitConstant(Operation *op);
  bool needsVariable(Value value, const Lanes &lanes) const;

  LogicalResult emitFor(scf::ForOp loop);
  LogicalResult emitWhile(scf::WhileOp loop);
  LogicalResult emitIf(scf::IfOp branch);
  LogicalResult emitConditional(scf::IfOp branch);
  Lanes declareResult(Value result, Value initial);
  void assignResults(ArrayRef<Lanes> variables, ValueRange values,
                     bool areRead);

  LogicalResult emitTables();
  LogicalResult emitAlloca(memref::AllocaOp alloca);
  LogicalResult emitStore(memref::StoreOp store);
  void emitAddress(memref::ExtractAlignedPointerAsIndexOp address);
  Place getPlace(Value array, const Expr &index);
  Expr read(const Place &place);
  void write(const Place &place, const Expr &value);

  // In Atomics.cpp.
  LogicalResult emitAtomic(memref::AtomicRMWOp atomic);
  LogicalResult emitAtomic(memref::GenericAtomicRMWOp atomic);

  // In Vectors.cpp.
  LogicalResult emitVectorOperation(Operation *op);
  LogicalResult emitVectorLoad(Operation *op);
  LogicalResult emitVectorStore(Operation *op);
  std::string getVectorType(Operation *op, VectorType type, Value array);
  SmallVector<Place> takeLanePlaces(Value array, Value index, int64_t count);

  DenseMap<Value, Binding> bindings;
  /// The values of the current block that may be pending reads.
  SmallVector<Value> pendingReads;
  /// Whether what the current operation has taken so far reads memory.
  bool hasRead = false;
  /// Whether a branch of `?:` is being written, where no statement can be.
  bool isInExpression = false;
  /// The declaration of a scalar that is left to the store which comes next.
  std::string pendingDeclaration;
};

} // namespace mlir::loopy::source

#endif // LOOPY_TARGET_SOURCE_FUNCTIONEMITTER_H
