// What a kernel means: when each instance runs, which memory it touches, and so
// which write each read sees.
//
// The order is total. Sequential loops and dependencies decide first. Between
// two instructions, all iterations of a parallel iname are taken together, and
// within one they count as innermost loops. That holds halfway through a
// schedule too, and for a kernel that has a race. Lowering refuses the races,
// so the machine's order gives the same flow.

#ifndef LOOPYDIALECT_ANALYSIS_EXECUTION_H
#define LOOPYDIALECT_ANALYSIS_EXECUTION_H

#include "LoopyDialect/Analysis/AccessTables.h"
#include "LoopyDialect/Analysis/LoopNesting.h"

namespace mlir::loopy {

/// On a temporary: the address space under which its flow is the one that was
/// written. A later pass may still bring the real one in line with it.
constexpr StringLiteral meantSpaceMark = "loopy.meant_space";

/// A moment in each instance of a statement.
struct Event {
  Event(const Access &access);
  Event(InstructionOp instruction, ValueRange inames, unsigned rank)
      : instruction(instruction), inames(inames), rank(rank) {}

  InstructionOp instruction;
  SmallVector<Value> inames;
  /// 0 for its reads, and then one number for each store.
  unsigned rank = 0;
};

/// What tells the copies of a temporary apart. An instruction that lacks an
/// axis or an iname touches all copies along it.
struct Copies {
  SmallVector<TagAttr, 2> axes;
  SmallVector<Value, 2> inames;

  /// The inames of `a` and `b` that must be at one index for them to meet.
  SmallVector<std::pair<Value, Value>> pair(ValueRange a, ValueRange b) const;
};

/// Where the values of one read come from. The parameters of each set are the
/// read's inames as copy `reader`, and its dimensions are the element. A null
/// set is one that isl gave up on.
struct Flow {
  static constexpr unsigned reader = 2;

  struct Source {
    const Access *write;
    /// With the write's inames as copy 0.
    isl::Set pairs;
  };
  /// An update, or a write that data decides on, hides no earlier write, so an
  /// instance may have several sources.
  SmallVector<Source> sources;
  /// The instances that may see what the memory held before the kernel ran.
  isl::Set initial;

  /// The pairs with `write`, or none.
  isl::Set from(const Access *write) const;
};

struct FlowOptions {
  /// The pairs in which `write`, as `copy`, goes to the copy that is read. By
  /// default the variable's meant address space decides.
  std::function<isl::Set(const Access &write, unsigned copy)> sameCopy;
  /// Writes to leave out.
  std::function<bool(const Access &write)> isHidden;
  /// Updates to take as a read and a store, and writes known to happen.
  std::function<bool(const Access &write)> isPlain, isSure;
};

/// A snapshot of a kernel without rules.
class Execution {
public:
  explicit Execution(KernelOp kernel);

  KernelOp getKernel() { return sets.getKernel(); }
  KernelSets &getSets() { return sets; }
  LoopNesting &getNesting() { return nesting; }
  KernelAccesses &getAccesses() { return accesses; }

  /// The accesses to each storage that the kernel writes.
  const KernelAccesses::ByStorage &getStorages() const { return storages; }
  ArrayRef<const Access *> accessesTo(VariableOp variable) const;
  /// Whether `test` accepts a write that may touch an element of `access`.
  bool anyWrite(const Access &access, function_ref<bool(const Access &)> test);

  // Order.

  /// Decides between instructions that no dependency orders. By default the one
  /// written first does.
  std::function<bool(InstructionOp, InstructionOp)> completeOrder;
  /// Whether `a` runs before `b` in an iteration of the loops that they share.
  bool precedes(InstructionOp a, InstructionOp b);
  /// The inames whose order decides between two events, outermost first.
  SmallVector<Value> orderingLoops(const Event &a, const Event &b);
  /// The pairs in which `a` comes before `b`.
  isl::Set before(const Event &a, unsigned copyOfA, const Event &b,
                  unsigned copyOfB);
  /// The lane inames that run as plain loops, since a private value passes
  /// between their iterations.
  ArrayRef<Value> getUnrolledLanes() const { return unrolledLanes; }

  // Cells.

  /// The declared space, or else the widest that a write implies.
  AddressSpace spaceOf(VariableOp variable);
  AddressSpace meantSpaceOf(VariableOp variable);
  Copies copiesOf(VariableOp variable, AddressSpace space);
  const Copies &copiesOf(VariableOp variable);
  /// The pairs in which statements within `a` and `b` use the same copy.
  isl::Set sameCopy(const Copies &copies, ValueRange a, unsigned copyOfA,
                    ValueRange b, unsigned copyOfB);
  /// Like `findConflicts`, with what marks tell, but whatever the copies.
  Estimate overlaps(const Access &a, const Access &b);
  /// Those of them in the same copy.
  Estimate conflicts(const Access &a, const Access &b);

  // Values.

  /// Whether `access` is the store of an update such as `y[k] = y[k] + e`, or
  /// its read of the former value.
  bool isUpdate(const Access &access);
  /// Whether both belong to updates that give the same in either order.
  bool commute(const Access &a, const Access &b);
  /// The pairs in which two writes provably store the same value.
  isl::Set equalValues(const Access &a, const Access &b);
  /// Whether that can be so for `write` at all.
  bool mayBeUniform(const Access &write);
  /// The inames on which a stored value may depend.
  SmallVector<Value> valueInames(const Access &write);

  // Flow.

  Flow flowInto(const Access &read, const FlowOptions &options = {});
  /// The same for what the kernel leaves in the variable of `write`.
  Flow finalFlow(const Access &write, const FlowOptions &options = {});
  /// Whether each instance of `read` is sure to follow a write to its cell.
  bool isCovered(const Access &read, const Copies &copies);
  /// The loops around all accesses to a temporary, provided that no value of it
  /// passes from one of their iterations to another. Otherwise none.
  SmallVector<Value> privateLoops(VariableOp variable);
  /// The instances of `read` that certainly happen before any write to their
  /// element of a temporary.
  isl::Set unwritten(const Access &read);
  /// Whether what `read` gives in `instances` certainly reaches an argument.
  bool reachesOutput(const Access &read, const isl::Set &instances,
                     unsigned depth = 0);

private:
  friend class FlowFinder;
  struct Update {
    /// Equal for updates that commute, and null for any other store.
    std::pair<const void *, Attribute> kind;
    SmallVector<Operation *, 1> formers;
  };
  using Keys = std::optional<SmallVector<isl::PwAff>>;

  void findUnrolledLanes();
  /// Whether a value of each iteration must outlast an exit from `loop`. No
  /// such kernel can be lowered, and each iteration is meant to keep its own.
  bool crossesInterruption(const Access &write, Value loop);
  Update findUpdate(StoreOp store);
  std::pair<const void *, Attribute> kindOf(const Access &access);
  /// Affine functions that determine `value`, if any do.
  Keys findKeys(Value value, InstructionOp user,
                ArrayRef<Operation *> ignored = {}, unsigned depth = 0);

  KernelSets sets;
  LoopNesting nesting;
  KernelAccesses accesses;
  KernelAccesses::ByStorage storages;
  SmallVector<Value> unrolledLanes;
  DenseMap<StringAttr, std::unique_ptr<AccessIndex>> writes;
  DenseMap<StringAttr, std::unique_ptr<Copies>> knownCopies;
  DenseMap<StringAttr, SmallVector<Value>> knownPrivateLoops;
  DenseMap<Operation *, Update> updates;
  DenseMap<Operation *, unsigned> positions;
  DenseMap<Value, isl::PwAff> firstValues;
  DenseMap<std::pair<const Access *, const Access *>, bool> covers;
};

/// The address space that `write` gives its variable with the present tags.
AddressSpace spaceImpliedBy(const Access &write);

/// Whether either instruction declares that these need no synchronization.
bool declareNosync(const Access &a, const Access &b);

} // namespace mlir::loopy

#endif
