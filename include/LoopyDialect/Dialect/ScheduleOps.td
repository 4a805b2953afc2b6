// The loop tree of a linearized kernel.

class Loopy_TreeOp<string mnemonic, list<Trait> traits>
    : Loopy_Op<mnemonic, traits # [NoTerminator, SingleBlock, NoRegionArguments]> {
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins), [{ $_state.addRegion()->emplaceBlock(); }]>];
  let assemblyFormat = "attr-dict-with-keyword $region";
}

def Loopy_ScheduleOp : Loopy_TreeOp<"schedule", [HasParent<"KernelOp">]> {
  let summary = "the order in which a kernel's instructions run";
  let description = [{
    Each instruction appears once, inside the loops of its sequential inames.
    Global barriers, and the loops that hold them, are outside the launches;
    everything else is inside one. Transformations drop the schedule.

    ```mlir
    loopy.schedule {
      loopy.launch {
        loopy.loop %k {
          loopy.barrier local
          loopy.run %fetch
          loopy.barrier local
          loopy.run %update
        }
      }
    }
    ```
  }];
  let hasRegionVerifier = 1;
}

def Loopy_LaunchOp : Loopy_TreeOp<"launch", [ParentOneOf<["ScheduleOp", "LoopOp"]>]> {
  let summary = "one run of a grid of work groups";
}

def Loopy_LoopOp : Loopy_TreeOp<"loop", [ParentOneOf<["ScheduleOp", "LoopOp", "LaunchOp"]>]> {
  let summary = "the loop of a sequential iname";
  let arguments = (ins Index:$iname);
  let builders = [OpBuilder<(ins "Value":$iname), [{
    $_state.addOperands(iname);
    $_state.addRegion()->emplaceBlock();
  }]>];
  let assemblyFormat = "$iname attr-dict-with-keyword $region";
}

def Loopy_RunOp : Loopy_Op<"run", [ParentOneOf<["ScheduleOp", "LoopOp", "LaunchOp"]>]> {
  let summary = "runs an instruction for its hardware, `ilp` and `vec` inames";
  let arguments = (ins Loopy_InstructionType:$instruction);
  let assemblyFormat = "$instruction attr-dict";
  let extraClassDeclaration = [{
    InstructionOp getInstructionOp() {
      return cast<InstructionOp>(getInstruction().getDefiningOp());
    }
  }];
}
