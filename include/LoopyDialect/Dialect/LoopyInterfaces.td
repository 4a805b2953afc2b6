// The interface of the ops that combine the values of several instances.

#ifndef LOOPY_INTERFACES_TD
#define LOOPY_INTERFACES_TD

include "mlir/IR/OpBase.td"

def Loopy_CollectiveOpInterface : OpInterface<"CollectiveOpInterface"> {
  let cppNamespace = "::mlir::loopy";
  let description = [{
    What analyses, schedulers and back ends ask of a reduction or a scan, be it
    over inames or across the work-items of a group.
  }];
  let methods = [
    InterfaceMethod<"How two values are combined.", "::mlir::loopy::ReductionKind", "getKind">,
    InterfaceMethod<"Whether the first value compares as unsigned.", "bool", "getIsUnsigned">,
    InterfaceMethod<"The regions of a user's combiner and neutral element, or none.",
                    "::llvm::MutableArrayRef<::mlir::Region>", "getDefinition">,
    InterfaceMethod<"What one instance or work-item contributes.", "::mlir::ValueRange", "getTerms">,
    InterfaceMethod<"The inames that it runs over, the slowest first.", "::mlir::ValueRange",
                    "getCollectedInames", (ins), "", [{ return {}; }]>,
    InterfaceMethod<"The local axes that it spans in their place.", "::llvm::ArrayRef<int64_t>",
                    "getLocalAxes", (ins), "", [{ return {}; }]>,
    InterfaceMethod<"Whether each instance gets what the terms up to its own give.", "bool",
                    "givesPrefixes", (ins), "", [{ return false; }]>
  ];
  let extraClassDeclaration = [{
    /// Whether all work-items of a group must reach it together.
    bool spansGroup() { return !getLocalAxes().empty(); }
    /// Whether the two operands of a combination may change places.
    bool commutes();
    /// Whether a result changes if the terms come in another order. Such an op
    /// may still be split, and run on any axes, in consecutive pieces.
    bool dependsOnOrder() { return givesPrefixes() || !commutes(); }
    /// What combining no terms gives.
    SmallVector<Value> buildNeutral(OpBuilder &builder, Location loc, TypeRange types);
    SmallVector<Value> buildCombination(OpBuilder &builder, Location loc,
                                        ValueRange earlier, ValueRange later);
    /// Gives the new op `other`, of the same kind, a copy of the definition.
    void copyDefinitionTo(CollectiveOpInterface other);
  }];
}

#endif
