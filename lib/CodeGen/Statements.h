// Lowers one instance of an instruction: its expressions, loads and stores.

#ifndef LOOPY_LIB_CODEGEN_STATEMENTS_H
#define LOOPY_LIB_CODEGEN_STATEMENTS_H

#include "Storage.h"

namespace mlir::loopy {

/// What a back end tells about the variables of the function being built.
class Memory {
public:
  virtual ~Memory() = default;
  /// A scalar argument in its stored type, valid throughout the function.
  virtual Number scalarArgument(VariableOp variable) = 0;
  virtual Buffer bufferOf(const Storage &storage) = 0;
  /// Whether other threads may update the storage at the same time.
  virtual bool needsAtomics(const Storage &storage) = 0;
  /// Sees each plain store that `source` is lowered to.
  virtual void noteStore(StoreOp source, Operation *lowered) {}
};

class Statements {
public:
  Statements(Arithmetic &math, const StorageMap &storages, Memory &memory)
      : math(math), storages(storages), memory(memory) {}

  void bindIname(Value iname, Value index) { inames[iname] = index; }
  /// The value of a bound iname or of an integer scalar, as an `index`.
  Value indexValue(Value inameOrVariable);
  /// The elements that a storage needs, at least one.
  Value sizeOf(const Storage &storage);

  /// The elements of a variable, and the one at a position in its memory.
  Value elementsOf(VariableOp variable);
  Number loadAt(VariableOp variable, Value position);
  void storeAt(VariableOp variable, Value position, Number number);

  /// Lowers the predicate and the body for the inames as they are bound.
  void lower(InstructionOp instruction);
  /// Lowers `instruction` with the lanes of the `vec` iname `lane`, from
  /// `first` on, as one vector. `isActive` tells which lanes are in the domain.
  void lowerVector(InstructionOp instruction, Value lane, Value first,
                   int64_t count, function_ref<Value()> isActive);

  /// The pieces of an operation across a group, for a back end to put together.
  SmallVector<Number> operandsOf(CollectiveOpInterface op);
  SmallVector<Number> neutralOf(CollectiveOpInterface op);
  SmallVector<Number> combine(CollectiveOpInterface op,
                              ArrayRef<Number> earlier, ArrayRef<Number> later);
  void finish(CollectiveOpInterface op, ArrayRef<Number> results);

  /// Runs `build` with the builder in `block`, before its terminator if any.
  void inBlock(Block *block, function_ref<void()> build);
  /// Builds code that runs only if `test` holds, or else `otherwise`.
  void buildIf(Value test, function_ref<void()> build,
               function_ref<void()> otherwise = nullptr);

  /// Whether an error has been reported. Code built since is meaningless.
  bool hasFailed() const { return failedOnce; }
  void fail() { failedOnce = true; }

private:
  Number valueOf(Value source);
  /// The values that hold `sources`: two for a complex number.
  SmallVector<Value> flatten(ValueRange sources);
  void unflatten(ValueRange sources, ValueRange parts);
  void lowerOp(Operation *op);
  void lowerBody(InstructionOp instruction);
  void lowerCall(CallOp call);
  /// Of its first element, as an `i64`.
  Value addressOf(SubarrayOp part);
  void lowerConditional(scf::IfOp choice);
  Number lowerComplex(Operation *op, ArrayRef<Number> operands);
  Value lowerReal(Operation *op, ValueRange operands, Type type);
  /// Lowers the ops of `block`, which is in no kernel, and gives `results`.
  SmallVector<Number> lowerApart(Block &block, ValueRange results);
  /// Reports `op`, and gives a placeholder for its result.
  Number refuse(Operation *op, const Twine &why);

  Value extentValue(VariableOp variable, AffineExpr expression);
  Value positionOf(VariableOp variable, ValueRange indices, bool isLinear);
  std::pair<Value, Value> addressOf(VariableOp variable, Value position,
                                    int part);
  Value fromStored(Value value, VariableOp variable);
  Value toStored(Value value, VariableOp variable);
  Number load(VariableOp variable, ValueRange indices = {},
              bool isLinear = false);
  void store(StoreOp store);
  /// Lowers a body whose store is an atomic update.
  void lowerAtomic(StoreOp store);
  /// Each gives the old element, or null after an error.
  Value lowerAtomicChain(StoreOp store, arith::AtomicRMWKind kind,
                         ArrayRef<Operation *> chain);
  Value lowerAtomicLoop(StoreOp store, ArrayRef<Operation *> dependent);
  /// Whether the variable is a private scalar with one store.
  bool isForwardable(VariableOp variable);

  /// The elements in the memory of a variable whose first extent is `?`.
  Value lengthOf(VariableOp variable);
  /// The test of a load's or a store's subscripts, or null if they are proved.
  Value isInBounds(Operation *access);
  void reportOutOfBounds(Operation *access);
  /// Gives zero outside the bounds.
  Number loadInBounds(LoadOp read);
  /// What is built while the result lives runs only within the bounds.
  [[nodiscard]] OpBuilder::InsertionGuard enterIfInBounds(StoreOp write);

  friend class TileStatements;
  friend class VectorStatement;

  Arithmetic &math;
  const StorageMap &storages;
  Memory &memory;
  DenseMap<Value, Value> inames;
  DenseMap<Value, Number> values;
  DenseMap<std::pair<Operation *, AffineExpr>, Value> extents;
  DenseMap<Operation *, bool> forwardable;
  /// What forwardable variables hold here, and the order of their stores.
  DenseMap<Operation *, Number> forwarded;
  SmallVector<Operation *> forwardLog;
  /// The loads of the element that an atomic update has just given.
  DenseMap<Operation *, Value> fetched;
  bool failedOnce = false;
};

/// Whether `Statements::lowerVector` can do `instruction` along `lane`.
bool canVectorize(InstructionOp instruction, Value lane);

} // namespace mlir::loopy

#endif
