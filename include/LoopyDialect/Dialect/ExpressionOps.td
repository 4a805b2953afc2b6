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
    store are one indivisible step. Stores before it may keep what those loads
    give, and the instances then take effect in any order. `atomic init` is a
    plain store.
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

def Loopy_YieldOp : Loopy_Op<"yield",
    [Pure, Terminator, ParentOneOf<["InstructionOp", "ReduceOp", "ScanOp",
                                    "GroupReduceOp", "GroupScanOp", "RuleOp"]>]> {
  let summary = "the value of a predicate, a reduction's body, a combiner or a rule";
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
    it is the exact name of a pure function that is linked in. `mul_hi` and
    `umul_hi` give the upper half of a signed and of an unsigned product.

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

def Loopy_RandomOp : Loopy_Op<"random", [NoMemoryEffect]> {
  let summary = "a block of counter-based random numbers";
  let description = [{
    Takes the words of a counter and then of a key. Gives one number for each
    word of the counter, and then the words of the next unused counter.

    ```mlir
    %r:4 = loopy.random "philox2x32_f32"(%c0, %c1, %key) : (i32, i32, i32) -> (f32, f32, i32, i32)
    ```
  }];
  let arguments = (ins StrAttr:$generator, Variadic<AnySignlessInteger>:$words);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = "$generator `(` $words `)` attr-dict `:` functional-type($words, $results)";
  let hasVerifier = 1;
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
