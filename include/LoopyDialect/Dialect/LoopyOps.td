// All ops of the dialect.

#ifndef LOOPY_OPS_TD
#define LOOPY_OPS_TD

include "LoopyDialect/Dialect/LoopyBase.td"
include "LoopyDialect/Dialect/LoopyInterfaces.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/RegionKindInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Loopy_Op<string mnemonic, list<Trait> traits = []>
    : Op<Loopy_Dialect, mnemonic, traits>;

include "LoopyDialect/Dialect/KernelOps.td"
include "LoopyDialect/Dialect/ExpressionOps.td"
include "LoopyDialect/Dialect/CollectiveOps.td"
include "LoopyDialect/Dialect/ScheduleOps.td"

#endif
