// Transformations of how variables lie in memory, and of the signature.

include "LoopyDialect/Transforms/PassBase.td"

def TagArrayAxes : Loopy_Transformation<"tag-array-axes", [
    ListOption<"aryNames", "ary-names", "std::string", "The arrays">,
    ListOption<"dimTags", "dim-tags", "std::string",
               "One tag for each axis, in order or as `NAME:TAG` for named axes">]> {
  let summary = "Set the order of arrays' axes in memory";
  let description = [{
    | tag | meaning |
    | --- | --- |
    | `c`, `f` | faster, or slower, than the axes before it |
    | `N0`, `N1`, ... | the nesting level, `N0` being the fastest |
    | `c(pad=8)`, `N0:(pad=8)` | the next stride is a multiple of 8 elements |
    | `stride:n+1`, `N1:stride:17` | a stride in elements |
    | `vec` | the fastest axis, whose length is constant |
    | `sep` | the slowest axis, whose length is constant |

    A tag that ends in `?` is skipped if there are too many. Subscripts keep their
    meaning, linear ones too. Strides that make elements overlap are refused; if
    that depends on the arguments, it becomes an assumption.
  }];
}

def SplitArrayAxis : Loopy_Transformation<"split-array-axis", [
    ListOption<"arrayNames", "array-names", "std::string", "The arrays">,
    Option<"axisNr", "axis-nr", "int64_t", "-1", "The axis to split, from 0">,
    Option<"count", "count", "int64_t", "0", "The length of the inner axis">,
    Option<"order", "order", "std::string", "\"C\"",
           "`C` puts the outer axis first, and `F` the inner one">]> {
  let summary = "Split an axis of arrays in two";
  let description = [{
    `a[i]` becomes `a[i // count, i % count]`, simplified where the domain allows.
    The axis is rounded up to a multiple of `count`. A split argument is passed
    in its new shape.
  }];
}

def AddPadding : Loopy_Transformation<"add-padding", [
    Option<"variable", "variable", "std::string", "", "The array">,
    Option<"axis", "axis", "int64_t", "-1", "The axis whose stride grows, from 0">,
    Option<"alignBytes", "align-bytes", "int64_t", "0",
           "What the stride becomes a multiple of, in bytes">]> {
  let summary = "Round the stride of an axis up";
  let description = [{
    Works on arguments and temporaries, also with strides that depend on
    arguments. The strides of slower axes grow with it.
  }];
}

def SetArrayAxisNames : Loopy_Transformation<"set-array-axis-names", [
    ListOption<"aryNames", "ary-names", "std::string", "The arrays">,
    ListOption<"dimNames", "dim-names", "std::string", "One name for each axis">]> {
  let summary = "Name the axes of arrays";
  let description = [{
    Prefetches and buffers name their inames after the axes, as in `a_dim_NAME`,
    and `--tag-array-axes` accepts the names.
  }];
}

def ConcatenateArrays : Loopy_Transformation<"concatenate-arrays", [
    ListOption<"arrayNames", "array-names", "std::string", "The arrays, in order">,
    Option<"newName", "new-name", "std::string", "",
           "The name of the result; by default `concatenated_array`">,
    Option<"axisNr", "axis-nr", "int64_t", "0", "The axis to join them along">]> {
  let summary = "Join arrays into one";
  let description = [{
    They must be all temporaries, all constant tables or all arguments, and be
    alike apart from the length of that axis.
  }];
}

def AliasTemporaries : Loopy_Transformation<"alias-temporaries", [
    ListOption<"names", "names", "std::string", "The temporaries">,
    Option<"baseNamePrefix", "base-name-prefix", "std::string", "\"temp_storage\"",
           "The name of the shared storage">,
    Option<"synchronizeForExclusiveUse", "synchronize-for-exclusive-use", "bool", "true",
           "Add the dependencies that make them take turns">]> {
  let summary = "Let temporaries share their memory";
  let description = [{
    The temporaries take turns in the order of their dependencies, or else as
    written: all uses of one precede the first use of the next. It refuses
    temporaries that hold values at the same time, unless
    `synchronize-for-exclusive-use` is off.
  }];
}

def SetTemporaryAddressSpace : Loopy_Transformation<"set-temporary-address-space", [
    ListOption<"tempVarNames", "temp-var-names", "std::string", "The temporaries">,
    Option<"addressSpace", "address-space", "std::string", "",
           "`private`, `local` or `global`">]> {
  let summary = "Say who shares a temporary";
  let description = [{
    This overrides the address space that follows from the writers' subscripts.
  }];
}

def RenameArgument : Loopy_Transformation<"rename-argument", [
    Option<"oldName", "old-name", "std::string", "", "The argument">,
    Option<"newName", "new-name", "std::string", "", "Its new name">,
    Option<"existingOk", "existing-ok", "bool", "false",
           "If an argument of the same type and shape has that name, merge the two">]> {
  let summary = "Rename an argument";
  let description = [{
    It keeps its place in the signature.
  }];
}

def SetArgumentOrder : Loopy_Transformation<"set-argument-order", [
    ListOption<"argNames", "arg-names", "std::string", "All arguments, in their new order">]> {
  let summary = "Reorder the signature";
  let description = [{
    Calls of the kernel or function follow.
  }];
}

def RemoveUnusedArguments : Loopy_Transformation<"remove-unused-arguments"> {
  let summary = "Drop the arguments that nothing uses";
  let description = [{
    An argument stays if an instruction, a domain or the shape of a variable
    mentions it. Calls of the kernel or function follow.
  }];
}
