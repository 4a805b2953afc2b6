// The ops that combine the values of several instances.

class Loopy_CollectiveOp<string mnemonic, list<Trait> traits>
    : Loopy_Op<mnemonic, traits # [Loopy_CollectiveOpInterface, SingleBlock]> {
  let regions = (region VariadicRegion<SizedRegion<1>>:$definition);
  let results = (outs Variadic<AnyType>:$results);
  let skipDefaultBuilders = 1;
  let hasRegionVerifier = 1;
}

def Loopy_ReduceOp : Loopy_CollectiveOp<"reduce", [RecursiveMemoryEffects]> {
  let summary = "combines a value over some inames";
  let description = [{
    `argmin` and `argmax` yield a value and an index, and keep the first of equal
    values. A segmented reduction yields a flag after its values, which starts a
    new segment. `simul` reductions over one iname share its loop.

    ```mlir
    %sum = loopy.reduce sum over(%k) : f32 {
      %x = loopy.load %a[%i, %k] : f32
      loopy.yield %x : f32
    }
    ```

    The kinds `custom`, `commutative` and `segmented_custom` have two more
    regions. The first combines the earlier values with the later ones, and must
    be associative. The second yields the neutral element.

    ```mlir
    %last = loopy.reduce custom over(%k) : i32 {
      %x = loopy.load %a[%k] : i32
      loopy.yield %x : i32
    } with {
    ^bb0(%earlier: i32, %later: i32):
      loopy.yield %later : i32
    }, {
      %none = arith.constant -1 : i32
      loopy.yield %none : i32
    }
    ```
  }];
  let arguments = (ins Loopy_ReductionKind:$kind, Variadic<Index>:$inames,
                       UnitAttr:$simul, UnitAttr:$is_unsigned);
  let regions = (region SizedRegion<1>:$region, VariadicRegion<SizedRegion<1>>:$definition);
  let assemblyFormat = [{
    (`simul` $simul^)? (`unsigned` $is_unsigned^)? $kind `over` `(` $inames `)`
    attr-dict `:` type($results) $region (`with` $definition^)?
  }];
  let builders = [OpBuilder<(ins "TypeRange":$types, "ReductionKind":$kind, "ValueRange":$inames)>];
  let extraClassDeclaration = [{
    ValueRange getTerms() { return getBody()->back().getOperands(); }
    ValueRange getCollectedInames() { return getInames(); }
  }];
}

def Loopy_ScanOp : Loopy_CollectiveOp<"scan", [AttrSizedOperandSegments]> {
  let summary = "combines the values of this instance and of those before it";
  let description = [{
    Its instruction is within `inames`. It combines the instances that agree on
    all other inames, in the order of nested loops over `inames`, whatever their
    tags. An instance that does not evaluate it contributes nothing. An
    `exclusive` scan leaves out the instance's own values, and a segmented one
    is then neutral where a segment starts.

    ```mlir
    %x = loopy.load %a[%i] : f32
    %total = loopy.scan sum along(%i) (%x) : f32
    ```
  }];
  let arguments = (ins Loopy_ReductionKind:$kind, Variadic<Index>:$inames,
                       Variadic<AnyType>:$values, UnitAttr:$exclusive, UnitAttr:$is_unsigned);
  let assemblyFormat = [{
    (`exclusive` $exclusive^)? (`unsigned` $is_unsigned^)? $kind `along` `(` $inames `)`
    ` ` `(` $values `)` attr-dict `:` custom<SameTypes>(type($values), type($results))
    (`with` $definition^)?
  }];
  let builders = [OpBuilder<(ins "ReductionKind":$kind, "ValueRange":$inames, "ValueRange":$values)>];
  let extraClassDeclaration = [{
    ValueRange getTerms() { return getValues(); }
    ValueRange getCollectedInames() { return getInames(); }
    bool givesPrefixes() { return true; }
  }];
}

class Loopy_GroupOp<string mnemonic, string prefixes>
    : Loopy_CollectiveOp<mnemonic, [HasParent<"InstructionOp">]> {
  let arguments = (ins Loopy_ReductionKind:$kind, DenseI64ArrayAttr:$axes,
                       Variadic<AnyType>:$values, UnitAttr:$is_unsigned);
  let assemblyFormat = [{
    (`unsigned` $is_unsigned^)? $kind `axes` $axes `(` $values `)` attr-dict
    `:` functional-type($values, $results) (`with` $definition^)?
  }];
  let builders = [OpBuilder<(ins "TypeRange":$types, "ReductionKind":$kind,
      "ArrayRef<int64_t>":$axes, "ValueRange":$values, "bool":$isUnsigned)>];
  let extraClassDeclaration = [{
    ValueRange getTerms() { return getValues(); }
    ArrayRef<int64_t> getLocalAxes() { return getAxes(); }
    bool givesPrefixes() { return }] # prefixes # [{; }
  }];
}

def Loopy_GroupReduceOp : Loopy_GroupOp<"group_reduce", "false"> {
  let summary = "combines a value over the work-items along local axes";
  let description = [{
    Every work-item of the group takes part, and all get the result. The lowest
    axis is the fastest in their order. Its instruction is not within an iname of
    those axes, has no predicate, and does nothing but load the operands from
    private variables and store the results there. For `argmin` and `argmax` the
    operands are the value, the index and then integer keys: of equal values, the
    one with the least keys wins.
  }];
}

def Loopy_GroupScanOp : Loopy_GroupOp<"group_scan", "true"> {
  let summary = "the same, and what the work-items before each one give";
  let description = [{
    It has the results of `loopy.group_reduce`, and then as many again that
    combine only the earlier work-items. What reads those must be in the same
    launch, and within an iname of each axis.
  }];
}
