// Builds the code of a plan. A back end only says what a launch, a work-item, a
// barrier and a temporary are.

#ifndef LOOPY_LIB_CODEGEN_EMITTER_H
#define LOOPY_LIB_CODEGEN_EMITTER_H

#include "Plan.h"
#include "Statements.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::loopy {

/// Fills one function.
class Emitter : public Memory {
public:
  Emitter(Block *entry, SymbolTable &symbols, Location loc,
          const StorageMap &storages)
      : math(entry, symbols, loc), statements(math, storages, *this),
        storages(storages) {}

  Arithmetic math;
  Statements statements;

  Value evaluate(const SetExpression &expression);

protected:
  void emitSteps(ArrayRef<Step> steps);
  /// A `Launch`, `Items`, `Barrier` or `Collective`.
  virtual void emitTargetStep(const Step &step) = 0;

  /// Gives the inames of an axis of `launch` their values at `index`.
  void bindAxis(const Grid::Axis &axis, Value index);
  /// Builds `for (name = begin; name < end; name += stride) body(name)`.
  scf::ForOp buildLoop(Location name, Value begin, Value end, int64_t stride,
                       function_ref<void(Value)> body);
  /// A `const` variable's memref, added to the symbol table on first use.
  Value tableOf(const Storage &storage);

  const StorageMap &storages;
  const LaunchPlan *launch = nullptr;
  DenseMap<Attribute, Value> axisIndices;

private:
  void emitLoop(const Step &step);
  /// `end` may be null.
  void emitWhile(const Step &step, Value begin, Value end);
  void emitBlocks(const Step &step, Value begin, Value end,
                  function_ref<void(Value begin, Value end)> emitBlock);
  void emitStatement(const Step &step);

  // Carries.cpp
  void startSum(const LongSum &sum);
  void carrySum(const LongSum &sum);
  void finishSum(const LongSum &sum);
  void forEachElement(const LongSum &sum, function_ref<void(Value)> body);
  /// Lets `update` change each number of the total and of the accumulator.
  void combine(const LongSum &sum, Value carries,
               function_ref<void(Value &total, Value &part)> update);

  /// The block of a loop that has just been built.
  struct {
    Value length, hasNext;
  } block;
  DenseMap<const Storage *, Value> tables;
};

/// Fills the entry point, which has the arguments and the global temporaries.
class EntryEmitter : public Emitter {
public:
  EntryEmitter(KernelOp kernel, func::FuncOp function, SymbolTable &symbols,
               const StorageMap &storages);

  LogicalResult emitKernel(ArrayRef<Step> steps);

  Number scalarArgument(VariableOp variable) override {
    return arguments.lookup(variable);
  }
  /// The memref of an array argument or a global temporary.
  Value globalMemref(const Storage &storage);

  virtual Value allocate(const Storage &storage, Value size) = 0;
  virtual void deallocate(Value memref) = 0;

protected:
  /// Runs `build` with the extents of the launch's axes, unless one is empty.
  void withExtents(const Step &step, function_ref<void(ArrayRef<Value>)> build);

private:
  KernelOp kernel;
  func::FuncOp function;
  DenseMap<Operation *, Number> arguments;
  DenseMap<const Storage *, Value> temporaries;
};

/// The location of `iname` with its name.
Location namedLoc(Value iname);

/// Asks LLVM for `count` copies of the loop's body, or for any number if 0.
void hintUnrolling(scf::ForOp loop, unsigned count);

/// The storages that the statements under `step` load or store.
SetVector<const Storage *> storagesUnder(const Step &step,
                                         const StorageMap &storages);

/// Fills the entry function of a finalized kernel from its plan.
using EmitKernel = function_ref<LogicalResult(
    KernelOp, func::FuncOp, SymbolTable &, const StorageMap &, ArrayRef<Step>)>;

/// Sees a finalized kernel before it is planned, and may change its layouts.
using AdaptKernel = function_ref<void(KernelSets &)>;

/// Replaces each kernel of `module` by a function, and its uses by calls.
LogicalResult lowerKernels(ModuleOp module, EmitKernel emit,
                           const PlanOptions &options = {},
                           AdaptKernel adapt = nullptr);

} // namespace mlir::loopy

#endif
