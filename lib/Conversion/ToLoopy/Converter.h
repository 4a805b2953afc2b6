// Builds one kernel that does what some ops of ordinary code do.
//
// It evaluates the ops symbolically. A store or a reduction becomes an
// instruction, which holds a copy of the scalar expressions that it needs.
// Views, and tensors that are cheap or read once, are computed where they are
// read. What the ops take from the code around them, the host, becomes an
// argument. The host is never changed.

#ifndef LOOPY_LIB_CONVERSION_TOLOOPY_CONVERTER_H
#define LOOPY_LIB_CONVERSION_TOLOOPY_CONVERTER_H

#include "Sizes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SmallBitVector.h"
#include "llvm/ADT/StringSet.h"
#include <deque>

namespace mlir::loopy {

using Emitter = ImplicitLocOpBuilder;
struct Array;

/// The memory of a memref or of a tensor.
struct TensorBuffer {
  VariableOp variable;
  Indices shape;
  /// The axis of `shape` behind each of the variable's, or -1 for the subscript
  /// 0. A temporary leaves out those of length 1.
  SmallVector<int> axes;
  /// The block in which a temporary comes into being.
  Block *home = nullptr;
  /// Whether its contents are a tensor's, which only `claim` may change.
  bool holdsTensor = false;
  /// What all of it holds, while that has not been stored.
  const Array *filling = nullptr;
};

/// A tensor or a memref.
struct Array {
  Type element;
  Indices shape;
  /// Its elements lie in `buffer`, where `locate` says, or else at the same
  /// subscripts. Without a buffer, `compute` gives them.
  TensorBuffer *buffer = nullptr;
  std::function<Indices(Emitter &, Indices)> locate;
  std::function<Value(Emitter &, Indices)> compute;
  /// Whether it is all of its buffer, in the same shape but for axes of
  /// length 1.
  bool isWhole = false;
  /// Whether nothing has given its elements a value.
  bool isUndefined = false;
  /// The operations for one element, and the buffers that it reads.
  int64_t cost = 0;
  llvm::SmallSetVector<TensorBuffer *, 4> reads;
  /// The array with the same elements in another shape that it was made from.
  const Array *reshaped = nullptr;
};

/// Why some ops cannot be a kernel.
struct Refusal {
  Location loc;
  std::string why;
  /// The op at fault, of those that were given, if one is.
  Operation *op = nullptr;
};

class Converter {
public:
  /// `ops` stand in one block, in this order. If `function` is given they are
  /// its whole body, and nothing can be left to a host.
  Converter(ArrayRef<Operation *> ops, func::FuncOp function = {});

  /// Makes zeros of undefined elements, which costs stores but lets them be
  /// read.
  bool fillsUndefined = false;
  /// Whether that would have made a difference.
  bool hasUndefined = false;

  /// Makes `value` of the host an argument, even if nothing uses it.
  void addArgument(Value value, const Twine &name = "");
  /// Builds the instructions.
  LogicalResult convert();
  /// Adds an output that gets `value`. Null after a refusal.
  VariableOp addResult(Value value, const Twine &name = "");
  /// Completes the kernel.
  LogicalResult finish();
  /// Refuses a finished kernel that cannot be lowered.
  LogicalResult check();

  KernelOp getKernel() const { return *kernel; }
  KernelOp takeKernel() { return kernel.release(); }
  /// Records the first cause.
  LogicalResult refuse(Location loc, const Twine &why);
  std::optional<Refusal> refusal;

  bool isFromHost(Value value) const;
  /// The host's value for an argument that is no result.
  Value buildOperand(OpBuilder &host, VariableOp argument);
  /// The host's value for an extent of the result `output`.
  Value buildExtent(OpBuilder &host, VariableOp output, unsigned axis);
  /// Whether the host can compute the integer `value` without the kernel.
  bool isKnownToHost(Value value);
  Value buildOnHost(OpBuilder &host, Value value);

private:
  /// The values of one expression. In the body of a structured op it also has
  /// the op's operands and its loops.
  struct Scope {
    Emitter b;
    IRMapping mapping;
    Operation *structured = nullptr;
    ArrayRef<const Array *> operands;
    ArrayRef<AffineExpr> loops;
  };
  /// An op's first and last number in the order written, with all it holds.
  struct Span {
    unsigned first, last;
  };
  using HostValue = std::function<Value(OpBuilder &)>;
  using Point = function_ref<void(Emitter &, Indices)>;

  // Converter.cpp: declarations and instructions.
  OpBuilder atEnd() const {
    return OpBuilder::atBlockEnd(getKernel().getBody());
  }
  std::string nextName(StringRef prefix);
  VariableOp addScalar(const Twine &name, Role role, Type type);
  Value addIname(Location loc);
  /// Declares a loop for each length, and appends the inames. With
  /// `dropsUnits`, a loop of one iteration gets the index 0 instead.
  Indices addLoops(Location loc, ArrayRef<AffineExpr> lengths,
                   SmallVectorImpl<Value> &inames, bool dropsUnits = true);
  void place(InstructionOp instruction);
  Emitter addInstruction(Location loc, ValueRange inames = {});
  void forEachPoint(Location loc, ArrayRef<AffineExpr> shape, Point body);
  /// Has the call check that `holds` at each iteration of the loops around. In
  /// a branch it does so only if `isNeeded`, and leaves the rest to checks of
  /// bounds.
  void require(Location loc, function_ref<isl::Set(KernelSets &)> holds,
               bool isNeeded = false);
  void equate(Location loc, AffineExpr a, AffineExpr b);
  void convertOp(Operation *op);
  LogicalResult checkType(Location loc, Type type);

  // Host.cpp: arguments and results.
  VariableOp addParameter(const Twine &name, Type type, HostValue value);
  VariableOp scalarFromHost(Value value, const Twine &name = "");
  const Array *arrayFromHost(Value value, const Twine &name = "");
  Layout layoutOf(Value value, StringRef name, Indices &shape);
  /// `size`, or an argument that the host computes it for if it is not affine.
  AffineExpr makePlain(AffineExpr size);
  Value buildOnHost(OpBuilder &host, AffineExpr size);
  bool isLocal(Value allocation) const;
  void checkOverlap();

  // Scalars.cpp: expressions.
  void number(Operation *op);
  void chooseTemporaries();
  VariableOp temporaryFor(Value value);
  /// Refuses unless `scalar` can compute `op` and what it holds.
  LogicalResult checkExpression(Operation *op);
  Value scalar(Scope &scope, Value value);
  Value scalar(Emitter &b, Value value);
  Value findLeaf(Scope &scope, Value value);
  void copy(Scope &scope, Operation *op);
  Indices apply(Scope &scope, AffineMap map, ValueRange operands);
  /// Stores `values`, all at once, in the temporaries of `targets`.
  void assign(Location loc, ValueRange targets, ValueRange values);
  /// An integer in terms of inames and arguments, or null if it depends on
  /// data.
  AffineExpr indexOf(OpFoldResult value);
  AffineExpr translateIndex(Operation *op);
  /// The same, but data is a refusal.
  AffineExpr sizeOf(Location loc, OpFoldResult value);
  /// The same, but data is computed.
  AffineExpr subscriptOf(Emitter &b, OpFoldResult value);

  // Arrays.cpp: elements and their memory.
  const Array *keep(Array array) {
    return &allArrays.emplace_back(std::move(array));
  }
  const Array *arrayOf(Value value);
  const Array *addBuffer(VariableOp variable, Type element, Indices shape);
  /// Gives `buffer` a new temporary.
  void allocate(Location loc, TensorBuffer &buffer, Type element);
  const Array *addTemporary(Location loc, Type element, Indices shape,
                            bool holdsTensor = true);
  const Array *undefined(Type element, Indices shape);
  const Array *constant(Location loc, ElementsAttr contents);
  SmallVector<Value> subscripts(Emitter &b, const Array &array,
                                Indices indices);
  Value load(Emitter &b, const Array &array, Indices indices);
  StoreOp store(Emitter &b, Value value, const Array &array, Indices indices);
  void copyArray(Location loc, const Array &from, const Array &to);
  const Array *copyToTemporary(Location loc, const Array &array);
  /// `value`, stored if computing an element again would cost something.
  const Array *forRereading(Value value);
  /// Gives `value` its array, which is stored if several users would compute
  /// it.
  void define(Value value, const Array *array);
  /// The tensor `use`, in memory that its owner may change.
  const Array *claim(OpOperand &use);
  /// Call these before an instruction writes a part of the memref `array`, and
  /// between its loads and its stores if it writes all.
  LogicalResult beginUpdate(Location loc, const Array &array);
  void beginOverwrite(Location loc, const Array &array);
  void storeFilling(TensorBuffer &buffer);
  void storeFillings();

  // Views.cpp: the ops that rearrange elements. Each is false for other ops.
  bool convertView(Operation *op);
  bool convertSource(Operation *op);
  const Array *view(const Array &source, Indices shape,
                    std::function<Indices(Emitter &, Indices)> map);
  const Array *reshape(const Array &source, Indices shape);
  const Array *slice(const Array &source, OffsetSizeAndStrideOpInterface op,
                     const llvm::SmallBitVector &dropped);
  Indices shapeOf(Value result, ValueRange dynamicSizes);
  const Array *expand(Operation *op, ArrayRef<ReassociationIndices> groups,
                      ArrayRef<OpFoldResult> given);

  // Transfers.cpp: the ops that copy elements.
  bool convertTransfer(Operation *op);
  const Array *computed(Operation *op, Indices shape,
                        ArrayRef<const Array *> inputs,
                        std::function<Value(Emitter &, Indices)> compute,
                        Type type = {});
  const Array *pad(Operation *op);
  const Array *concatenate(Operation *op, ValueRange parts);
  Value isLess(Emitter &b, AffineExpr x, AffineExpr y);
  /// What the body of a `tensor.pad` or a `tensor.generate` yields.
  Value evaluate(Emitter &b, Region &region, const Indices &indices);
  void copyToMemref(Location loc, Value from, const Array &to);
  const Array *gather(Operation *op);

  // Structured.cpp: linalg.
  class Structured;
  bool convertLinalg(Operation *op);
  void convertSoftmax(Operation *op);

  // ControlFlow.cpp, Branches.cpp and Stores.cpp.
  bool convertControlFlow(Operation *op);
  bool convertStore(Operation *op);
  AffineExpr boundOf(Location loc, OpFoldResult value);
  AffineExpr boundOf(Location loc, bool isMax, AffineMap map,
                     ValueRange operands);
  /// Enters a loop from `first` up to `end`, and gives its index. With `counts`
  /// its iname counts the iterations, and else it is that index.
  AffineExpr enterLoop(Location loc, AffineExpr first, AffineExpr end,
                       AffineExpr step, bool counts);
  void convertBody(Block &body, function_ref<void(Operation *)> finish);
  void yieldTo(Operation *terminator, ValueRange targets);
  void beginCarrying(LoopLikeOpInterface loop);
  void endCarrying(Operation *op, size_t depth);
  void convertLoop(scf::ForOp loop);
  void convertParallelLoop(LoopLikeOpInterface loop);
  Value buildCondition(Emitter &b, Operation *choice);
  void convertAssertion(Operation *op);
  void convertBranch(Operation *choice);
  bool convertBroadcastingBranch(scf::IfOp choice);

  // Invocations.cpp: kernels that exist already.
  void convertInvocation(InvokeOp invoke);
  void bindArray(VariableOp formal, const Layout &layout, const Array &actual,
                 bool isConverted, bool hasGrid);
  void bindScalar(VariableOp formal, Value actual);
  /// Orders all that came before all that follows, if that is due.
  void addFence();

  SmallVector<Operation *> ops;
  func::FuncOp function;
  OwningOpRef<KernelOp> kernel;
  Sizes sizes;
  llvm::StringMap<unsigned> counts;
  llvm::StringSet<> names;
  /// The one of `ops` that is being converted, and the block that is.
  Operation *current = nullptr;
  Block *block;

  SmallVector<Operation *> numbered;
  DenseMap<Operation *, Span> spans;
  DenseSet<Operation *> needsTemporary;
  DenseMap<Value, VariableOp> scalars;
  DenseMap<Value, AffineExpr> loopIndices, knownIndices;
  llvm::MapVector<Value, const Array *> arrays;
  /// Where the loops and branches around gather their tensors, by result.
  DenseMap<Value, const Array *> yielded;
  std::deque<Array> allArrays;
  std::deque<TensorBuffer> buffers;

  DenseMap<Operation *, HostValue> hostValues;
  DenseMap<AffineExpr, AffineExpr> hostSizes;
  /// The arguments that only hold a size, and so may be replaced.
  DenseSet<Operation *> sizeArguments;
  llvm::MapVector<Value, VariableOp> hostArrays;
  llvm::MapVector<VariableOp, Indices> results;
  /// Variables that have left the kernel, but may still stand in a size.
  SmallVector<OwningOpRef<VariableOp>> unused;

  /// The loops and the conditions around what is being converted.
  SmallVector<Value> within;
  SmallVector<std::function<Value(Emitter &)>> conditions;
  /// The instructions whose order is the one written.
  SmallVector<InstructionOp> written;
  /// The last fence, and the instructions since.
  InstructionOp fence;
  SmallVector<Value> unfenced;
  enum class Due { Nothing, Order, Barrier } due = Due::Nothing;
  bool hasBarriers = false;
};

/// `value` as `type`, where one of the two may be `index` and the other `i64`.
Value castIndex(Emitter &b, Value value, Type type);

/// An `scf.if` with one result, which `branch` gives for each case.
Value choose(Emitter &b, Value condition, Type type,
             function_ref<Value(Emitter &, bool)> branch);

/// The memref that `memref` is a view of.
Value underlying(Value memref);

/// Whether `op` allocates a memref, and whether it frees one.
bool isAllocation(Operation *op);
bool isRelease(Operation *op);

/// Whether `loop` carries memrefs, and only hands them round. If so, `sources`
/// gets for each carried value the one that it is in the next iteration.
bool swapsBuffers(scf::ForOp loop, SmallVectorImpl<unsigned> &sources);

/// Adds `checks` to those that `kernel` leaves out.
void skipChecks(KernelOp kernel, ArrayAttr checks);

/// Makes each instruction depend on the earlier ones that it conflicts with.
void addDependenciesAsWritten(KernelOp kernel,
                              ArrayRef<InstructionOp> instructions);

} // namespace mlir::loopy

#endif
