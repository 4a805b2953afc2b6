// The ops that stand in instructions and rules.

// An op whose operands name elements of a variable.
class Loopy_AccessOp<string mnemonic, list<Trait> traits = []> : Loopy_Op<mnemonic, traits> {
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    VariableOp getVariableOp();
  }];
  let extraClassDefinition = [{
    VariableOp $cppClass::getVariableOp() { return asVariable(getVariable()); }
  }];
}

def Loopy_LoadOp : Loopy_AccessOp<"load"> {
  let summary = "reads a scalar or an array element";
  let description = [{
    A `linear` access has one subscript, which counts elements in memory order.
    `tags` are labels for passes and statistics.
  }];
  let arguments = (ins Arg<Loopy_VariableType, "", [MemRead]>:$variable,
    Variadic<Index>:$indices, UnitAttr:$linear, OptionalAttr<StrArrayAttr>:$tags);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$variable (`[` $indices^ `]`)? attr-dict `:` type($result)";
  let builders = [OpBuilder<(ins "VariableOp":$variable, CArg<"ValueRange", "{}">:$indices)>];
}

def Loopy_StoreOp : Loopy_AccessOp<"store", [HasParent<"InstructionOp">]> {
  let summary = "writes a scalar or an array element";
  let description = [{
    With `atomic update`, the instruction's loads of the same element and this
    store are one indivisible step. `atomic init` is a plain store.
  }];
  let arguments = (ins AnyType:$value, Arg<Loopy_VariableType, "", [MemWrite]>:$variable,
    Variadic<Index>:$indices, UnitAttr:$linear, OptionalAttr<StrArrayAttr>:$tags,
    OptionalAttr<Loopy_Atomicity>:$atomic);
  let assemblyFormat = [{
    $value `,` $variable (`[` $indices^ `]`)? (`atomic` $atomic^)? attr-dict `:` type($value)
  }];
  let builders = [OpBuilder<(ins "Value":$value, "VariableOp":$variable,
                                 CArg<"ValueRange", "{}">:$indices)>];
}

def Loopy_ReduceOp : Loopy_Op<"reduce",
    [RecursiveMemoryEffects, SingleBlock, NoRegionArguments]> {
  let summary = "combines a value over some inames";
  let description = [{
    `argmin` and `argmax` yield a value and an index, and keep the first of equal
    values. A segmented reduction yields a value and a flag that starts a new
    segment. `simul` reductions over one iname share its loop.

    ```mlir
    %sum = loopy.reduce sum over(%k) : f32 {
      %x = loopy.load %a[%i, %k] : f32
      loopy.yield %x : f32
    }
    ```
  }];
  let arguments = (ins Loopy_ReductionKind:$kind, Variadic<Index>:$inames,
                       UnitAttr:$simul, UnitAttr:$is_unsigned);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`simul` $simul^)? (`unsigned` $is_unsigned^)? $kind `over` `(` $inames `)`
    attr-dict `:` type($results) $region
  }];
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "TypeRange":$types, "ReductionKind":$kind, "ValueRange":$inames)>];
  let hasRegionVerifier = 1;
}

def Loopy_GroupReduceOp : Loopy_Op<"group_reduce", [HasParent<"InstructionOp">]> {
  let summary = "combines a value over the work-items along local axes";
  let description = [{
    Every work-item of the group takes part, and all get the result. Its
    instruction is not within an iname of those axes, has no predicate, and does
    nothing but load the operands from private variables and store the results
    there. For `argmin` and `argmax` the operands are the value, the index and
    then integer keys: of equal values, the one with the least keys wins.
  }];
  let arguments = (ins Loopy_ReductionKind:$kind, DenseI64ArrayAttr:$axes,
                       Variadic<AnyType>:$values, UnitAttr:$is_unsigned);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = [{
    (`unsigned` $is_unsigned^)? $kind `axes` $axes `(` $values `)` attr-dict
    `:` functional-type($values, $results)
  }];
  let hasVerifier = 1;
}

def Loopy_YieldOp : Loopy_Op<"yield",
    [Pure, Terminator, ParentOneOf<["InstructionOp", "ReduceOp", "RuleOp"]>]> {
  let summary = "the value of a predicate, a reduction's body or a rule";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Loopy_ApplyOp : Loopy_Op<"apply", [MemoryEffects<[MemRead]>]> {
  let summary = "a use of a substitution rule";
  let description = [{
    The expressions of the arguments take the place of the rule's parameters, so
    an argument is evaluated where, and as often as, the rule uses it.
  }];
  let arguments = (ins Loopy_RuleType:$rule, Variadic<AnyType>:$arguments,
                       OptionalAttr<StrArrayAttr>:$tags);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$rule `(` $arguments `)` attr-dict `:` functional-type($arguments, $result)";
  let builders = [OpBuilder<(ins "RuleOp":$rule, "ValueRange":$arguments)>];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    RuleOp getRuleOp();
  }];
  let extraClassDefinition = [{
    RuleOp $cppClass::getRuleOp() { return getRule().getDefiningOp<RuleOp>(); }
  }];
}

def Loopy_ModOp : Loopy_Op<"mod", [NoMemoryEffect, SameOperandsAndResultType]> {
  let summary = "the remainder of `arith.floordivsi`, with the divisor's sign";
  let arguments = (ins AnySignlessIntegerOrIndex:$lhs, AnySignlessIntegerOrIndex:$rhs);
  let results = (outs AnySignlessIntegerOrIndex:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($result)";
}

def Loopy_MathOp : Loopy_Op<"math", [NoMemoryEffect]> {
  let summary = "a library function that `math` and `complex` have no op for";
  let description = [{
    The name is that of C's `<math.h>`, without a type suffix. With `external`,
    it is the exact name of a pure function that is linked in.

    ```mlir
    %r = loopy.math "hypot"(%x, %y) : (f32, f32) -> f32
    ```
  }];
  let arguments = (ins StrAttr:$function, Variadic<AnyType>:$arguments, UnitAttr:$external);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    (`external` $external^)? $function `(` $arguments `)` attr-dict
    `:` functional-type($arguments, $result)
  }];
}

def Loopy_SubarrayOp : Loopy_AccessOp<"subarray",
    [Pure, AttrSizedOperandSegments, HasParent<"InstructionOp">]> {
  let summary = "the elements that some inames sweep, as an array for a call";
  let arguments = (ins Loopy_VariableType:$variable, Variadic<Index>:$indices,
                       Variadic<Index>:$swept);
  let results = (outs Loopy_SubarrayType:$result);
  let assemblyFormat = "$variable (`[` $indices^ `]`)? `sweep` `(` $swept `)` attr-dict";
}

def Loopy_CallOp : Loopy_Op<"call", [HasParent<"InstructionOp">]> {
  let summary = "runs a function";
  let description = [{
    Takes one operand for each argument of the function, in its order: a value
    for a scalar and a `loopy.subarray` for an array, which is read or written
    as the argument's role says.
  }];
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<AnyType>:$arguments);
  let assemblyFormat = "$callee `(` $arguments `)` attr-dict (`:` type($arguments)^)?";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The function, found beside the calling kernel; null if there is none.
    KernelOp getCalleeOp();
  }];
}

def Loopy_BarrierOp : Loopy_Op<"barrier",
    [ParentOneOf<["InstructionOp", "LoopOp", "LaunchOp"]>]> {
  let summary = "waits for the work group, or ends the launch";
  let description = [{
    It is the body of an instruction, or stands in a schedule where barrier
    insertion put it. A local barrier orders local and global memory, whatever
    `mem_kind` its author asked for.
  }];
  let arguments = (ins Loopy_Scope:$scope, OptionalAttr<Loopy_Scope>:$mem_kind);
  let assemblyFormat = "$scope (`mem_kind` $mem_kind^)? attr-dict";
  let builders = [OpBuilder<(ins "Scope":$scope), [{
    build($_builder, $_state, scope, ScopeAttr());
  }]>];
  let extraClassDeclaration = [{
    bool isGlobal() { return getScope() == Scope::Global; }
  }];
}
