// Decides what a precomputation holds, before the kernel is changed.

#ifndef LOOPY_TRANSFORMS_REUSE_PRECOMPUTEPLAN_H
#define LOOPY_TRANSFORMS_REUSE_PRECOMPUTEPLAN_H

#include "Precomputation.h"

namespace mlir::loopy {

class PrecomputePlan {
public:
  /// What the temporary is indexed by: a parameter of the rule, or an iname.
  struct Axis {
    int parameter = -1;
    Value iname;
  };
  /// A site that will read the temporary.
  struct Use {
    Site site;
    /// One for each image, with a subscript for each axis.
    SmallVector<Reference, 1> references;
  };

  PrecomputePlan(KernelSets &sets, const KernelNames &names,
                 const PrecomputeTarget &target, const Precomputing &how);

  /// `view` must hold the sites, and stay open while the plan is read.
  LogicalResult make(const ExpandedView &view);

  /// "precompute 'f'" or "prefetch 'a'".
  std::string getAction() const;
  ArrayRef<Axis> getAxes() const { return axes; }
  ArrayRef<Use> getUses() const { return uses; }
  const Footprint &getFootprint() const { return *footprint; }

private:
  InFlightDiagnostic refuse(Location loc) const;
  InFlightDiagnostic refuse() const {
    return refuse(sets.getKernel().getLoc());
  }
  LogicalResult readSites(const ExpandedView &view);
  LogicalResult readPatterns();
  LogicalResult chooseDefaultAxes();
  LogicalResult readAxes();
  void arrangeSubscripts(Reference &reference);
  SetVector<Value> guessOuter() const;
  FailureOr<SmallVector<Value>> chooseOuter();
  LogicalResult checkReductions(const Reference &use) const;
  LogicalResult keepCoveredUses();

  KernelSets &sets;
  const KernelNames &names;
  const PrecomputeTarget &target;
  const Precomputing &how;
  RuleOp rule;
  SmallVector<Value> sweep;
  /// The inames that the rule uses itself, and those in the arguments.
  SetVector<Value> captured, passed;
  /// The inames that the rule reduces over.
  SetVector<Value> reduced;
  SmallVector<Axis> axes;
  SmallVector<Use, 0> uses;
  /// What the footprint is made of.
  SmallVector<Reference, 0> generators;
  std::unique_ptr<PatternReader> patterns;
  std::optional<Footprint> footprint;
};

} // namespace mlir::loopy

#endif
