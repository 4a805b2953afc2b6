// A kernel and the ops that stand directly in it. None of them declares memory
// effects, so upstream passes neither merge nor erase them.

def Loopy_KernelOp : Loopy_Op<"kernel",
    [IsolatedFromAbove, Symbol] # GraphRegionNoTerminator.traits> {
  let summary = "an entry point, or a function that kernels call";
  let description = [{
    The body is a graph region. Position matters in two ways only: arguments are
    in the order of the signature, and instructions that nothing else orders run
    in the order written. `unchecked` lists checks that the author turned off:
    `"bounds"`, `"order"` or `"races"`, or their parts `"overruns"`, `"lengths"`
    and `"updates"`. A library does not export a kernel whose `sym_visibility`
    is `"private"`.

    ```mlir
    loopy.kernel @double {
      %n = loopy.variable scalar : i32
      %x = loopy.variable inout : f32[%n]
      %i = loopy.iname
      loopy.domain (%i) [%n] "[n] -> { [i] : 0 <= i < n }"
      %twice = loopy.instruction within(%i) {
        %old = loopy.load %x[%i] : f32
        %new = arith.addf %old, %old : f32
        loopy.store %new, %x[%i] : f32
      }
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, UnitAttr:$function,
                       OptionalAttr<StrArrayAttr>:$unchecked);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`function` $function^)? $sym_name (`unchecked` $unchecked^)?
    attr-dict-with-keyword $region
  }];
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "StringRef":$name, CArg<"bool", "false">:$function)>];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// The ops of one kind in the body, as a list that edits leave intact.
    template <typename OpTy>
    SmallVector<OpTy> list() { return llvm::to_vector(getOps<OpTy>()); }
    /// The variables of the signature, in order.
    SmallVector<VariableOp, 8> getArguments();
    /// The loop tree, or null if the kernel is not linearized.
    ScheduleOp getSchedule();
    bool skipsCheck(StringRef check);
  }];
}

// An op that users address by name. The name is that of the result, unless
// `name "..."` gives another.
class Loopy_NamedOp<string mnemonic, list<Trait> traits = []>
    : Loopy_Op<mnemonic, traits # [HasParent<"KernelOp">,
        DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let extraClassDefinition = [{
    void $cppClass::getAsmResultNames(OpAsmSetValueNameFn setName) {
      setName(getResult(), getName());
    }
  }];
}

def Loopy_VariableOp : Loopy_NamedOp<"variable"> {
  let summary = "an argument, a temporary or a constant table";
  let description = [{
    The role is `scalar` (an argument passed by value), `in`, `out` or `inout`
    (an array argument), `temp` or `const`. A temporary without an address space
    gets one from its writers. Extents, strides and the offset are expressions
    in scalar arguments; a first extent of `?` is not known.

    `axes` gives the nesting in memory: `N0` is the fastest axis, `vec` is faster
    still and `sep` is slowest. The default is C order. `strides`, in elements,
    overrides it. Temporaries with the same `base_storage` share their memory.

    ```mlir
    %a = loopy.variable in : f32[%n + 1, 4] axes [N0, N1]
    %tile = loopy.variable temp local : f32[16, 16] strides [17, 1]
    %w = loopy.variable const : i32[3] = dense<[1, 2, 1]> : tensor<3xi32>
    ```
  }];
  let arguments = (ins StrAttr:$name, Loopy_Role:$role, TypeAttr:$dtype,
    Variadic<Loopy_VariableType>:$parameters, AffineMapAttr:$shape,
    UnitAttr:$unsized, OptionalAttr<DenseI64ArrayAttr>:$axes,
    OptionalAttr<AffineMapAttr>:$strides, OptionalAttr<AffineMapAttr>:$offset,
    OptionalAttr<Loopy_AddressSpace>:$space, UnitAttr:$atomic,
    OptionalAttr<StrAttr>:$base_storage, OptionalAttr<StrArrayAttr>:$axis_names,
    OptionalAttr<ElementsAttr>:$contents);
  let results = (outs Loopy_VariableType:$result);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "StringRef":$name, "Role":$role, "Type":$dtype,
                                 CArg<"const Layout &", "{}">:$layout)>];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    unsigned getRank() { return getShape().getNumResults(); }
    /// The signless type that loads give and stores take.
    Type getValueType();
    Layout getLayout();
    void setLayout(const Layout &layout);
    bool isScalarArgument() { return getRole() == Role::Scalar; }
    bool isTemporary() { return getRole() == Role::Temporary; }
    bool isArgument() { return !isTemporary() && getRole() != Role::Table; }
    /// Global for arguments and tables; private for a temporary without a space.
    AddressSpace getEffectiveSpace();
    /// What identifies its memory: the base storage, or else its name.
    StringAttr getStorageName();
  }];
}

def Loopy_InameOp : Loopy_NamedOp<"iname"> {
  let summary = "a loop variable";
  let description = [{
    Exactly one `loopy.domain` gives its range. `slabs` is the number of first
    and last iterations that get code of their own.

    ```mlir
    %i = loopy.iname g.0
    %k = loopy.iname slabs [0, 1]
    ```
  }];
  let arguments = (ins StrAttr:$name, OptionalAttr<Loopy_TagAttr>:$tag,
                       OptionalAttr<DenseI64ArrayAttr>:$slabs);
  let results = (outs Index:$result);
  let assemblyFormat = [{
    `` custom<Name>($name) `` custom<BareTag>($tag) (`slabs` $slabs^)? attr-dict
  }];
  let builders = [OpBuilder<(ins "StringRef":$name, CArg<"TagAttr", "{}">:$tag), [{
    build($_builder, $_state, $_builder.getIndexType(), name, tag, nullptr);
  }]>];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    bool hasTag(TagKind kind) { return getTagAttr() && getTagAttr().getKind() == kind; }
    bool isGroup() { return hasTag(TagKind::Group); }
    bool isLocal() { return hasTag(TagKind::Local) || hasTag(TagKind::LocalAuto); }
    bool isHardware() { return isGroup() || isLocal(); }
    /// `ilp`, `ilp.seq` or `vec`: innermost, and entered by each instruction anew.
    bool isLane() {
      return hasTag(TagKind::Ilp) || hasTag(TagKind::IlpSeq) || hasTag(TagKind::Vector);
    }
    /// Whether it is one loop that all of its instructions share.
    bool isSequential() { return !isHardware() && !isLane(); }
  }];
}

def Loopy_DomainOp : Loopy_Op<"domain",
    [HasParent<"KernelOp">, AttrSizedOperandSegments]> {
  let summary = "the range of some inames";
  let description = [{
    The set's dimensions are `inames`. Its parameters are the `outer` inames,
    which other domains define, and then `parameters`: integer scalar arguments,
    and scalar temporaries that bound a loop by data. An `affine_set` is accepted
    in place of the string.

    An instruction runs over the intersection of the domains of its inames and of
    their outer inames, projected onto its own inames.

    ```mlir
    loopy.domain (%j) outer (%i) [%n] "[i, n] -> { [j] : i < j < n }"
    ```
  }];
  let arguments = (ins Variadic<Index>:$inames, Variadic<Index>:$outer,
                       Variadic<Loopy_VariableType>:$parameters, Loopy_SetAttr:$set);
  let assemblyFormat = [{
    ` ` `(` $inames `)` (`outer` ` ` `(` $outer^ `)`)? (` ` `[` $parameters^ `]`)?
    custom<BareSet>($set) attr-dict
  }];
  let hasVerifier = 1;
}

def Loopy_AssumeOp : Loopy_Op<"assume", [HasParent<"KernelOp">]> {
  let summary = "a fact about scalar arguments, checked at launch";
  let description = [{
    ```mlir
    loopy.assume [%n] "[n] -> { : n >= 1 and n mod 4 = 0 }"
    ```
  }];
  let arguments = (ins Variadic<Loopy_VariableType>:$parameters, Loopy_SetAttr:$set);
  let assemblyFormat = "` ` `[` $parameters `]` custom<BareSet>($set) attr-dict";
  let hasVerifier = 1;
}

def Loopy_PriorityOp : Loopy_Op<"priority", [HasParent<"KernelOp">]> {
  let summary = "an order for nested loops, outermost first";
  let arguments = (ins Variadic<Index>:$inames);
  let assemblyFormat = "` ` `(` $inames `)` attr-dict";
  let hasVerifier = 1;
}

def Loopy_InstructionOp : Loopy_NamedOp<"instruction",
    [AttrSizedOperandSegments, NoTerminator, SingleBlock, NoRegionArguments]> {
  let summary = "one statement";
  let description = [{
    Runs once for each point of `within`, whose order is the default nesting of
    its loops, where the `if` region yields true. In each iteration of the
    sequential loops that it shares with an instruction in `after`, it runs after
    that one. `nosync_local` and `nosync_global` name instructions whose accesses
    to such memory need no order against its own.

    The body holds expressions and then stores, one `loopy.call` or one
    `loopy.barrier`. An empty body does nothing.

    A `partial` instruction may leave hardware axes of its launch unused. Along
    those it runs in every work-item that has its own copy of what it writes.

    ```mlir
    %clear = loopy.instruction within(%i) after(%read) if {
      %flag = loopy.load %stale : i1
      loopy.yield %flag : i1
    } do {
      %zero = arith.constant 0.0 : f32
      loopy.store %zero, %x[%i] : f32
    }
    ```
  }];
  let arguments = (ins StrAttr:$name, Variadic<Index>:$within,
    Variadic<Loopy_InstructionType>:$after,
    Variadic<Loopy_InstructionType>:$nosync_local,
    Variadic<Loopy_InstructionType>:$nosync_global,
    DefaultValuedOptionalAttr<I64Attr, "0">:$priority, OptionalAttr<StrArrayAttr>:$tags,
    OptionalAttr<StrArrayAttr>:$groups, OptionalAttr<StrArrayAttr>:$conflicts,
    UnitAttr:$partial);
  let results = (outs Loopy_InstructionType:$result);
  let regions = (region MaxSizedRegion<1>:$predicate, SizedRegion<1>:$region);
  let assemblyFormat = [{
    `` custom<Name>($name) (`within` `(` $within^ `)`)? (`after` `(` $after^ `)`)?
    (`nosync_local` `(` $nosync_local^ `)`)? (`nosync_global` `(` $nosync_global^ `)`)?
    attr-dict-with-keyword (`if` $predicate^ `do`)? $region
  }];
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "StringRef":$name, "ValueRange":$within,
                                 CArg<"ValueRange", "{}">:$after)>];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    Block *getBody() { return &getRegion().front(); }
    /// What the predicate yields, or null if there is none.
    Value getCondition();
    /// Its barrier, or null if it is no barrier.
    BarrierOp getBarrier();
    bool isWithin(Value iname) { return llvm::is_contained(getWithin(), iname); }
    /// These two do nothing if the operand is there already.
    void addIname(Value iname);
    void addDependency(InstructionOp earlier);
  }];
}

def Loopy_RuleOp : Loopy_NamedOp<"rule", [SingleBlock]> {
  let summary = "a substitution rule";
  let description = [{
    An expression with parameters. It may use the kernel's variables and inames.
    Rules that share a name are versions of one rule, for other argument types
    or for other instructions.

    ```mlir
    %at = loopy.rule (%p: index) attributes {parameters = ["p"]} {
      %v = loopy.load %x[%p] : f32
      loopy.yield %v : f32
    }
    ```
  }];
  let arguments = (ins StrAttr:$name, StrArrayAttr:$parameters);
  let results = (outs Loopy_RuleType:$result);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "StringRef":$name,
                                 "ArrayRef<StringRef>":$parameters, "TypeRange":$types)>];
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// The value that it stands for.
    Value getValue() { return getBody()->back().getOperand(0); }
  }];
}

def Loopy_InvokeOp : Loopy_Op<"invoke",
    [DestinationStyleOpInterface, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
     DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "runs a kernel from ordinary code";
  let description = [{
    Takes one operand for each argument of the kernel: a value for a scalar, and
    a memref or a tensor for an array. It reads each memref, and writes those
    whose positions the attribute `read_only` does not list.

    The tensors for arrays that the kernel writes are the last operands. Each
    holds the first contents of one result.

    ```mlir
    loopy.invoke @double(%n, %x) : i32, memref<?xf32>
    %y = loopy.invoke @double(%n, %t) : i32, tensor<?xf32> -> tensor<?xf32>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<AnyType>:$arguments);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $callee `(` $arguments `)` attr-dict (`:` type($arguments)^)? (`->` type($results)^)?
  }];
  let builders = [OpBuilder<(ins "StringRef":$callee, "ValueRange":$arguments), [{
    build($_builder, $_state, TypeRange(), callee, arguments);
  }]>];
  let extraClassDeclaration = [{
    static constexpr StringLiteral readOnlyName = "read_only";

    MutableOperandRange getDpsInitsMutable();
    /// Lists the memrefs that `kernel`, its callee, does not write.
    void markReadOnly(KernelOp kernel);
  }];
}
