// Replaces inames by a one-to-one image of them.

#include "MapInames.h"
#include "LoopyDialect/Analysis/InameRanges.h"
#include "LoopyDialect/Analysis/SetExpressions.h"
#include "LoopyDialect/Dialect/Checkpoint.h"
#include "LoopyDialect/Dialect/Editing.h"

namespace mlir::loopy {

/// Refuses tagged inames, and reductions over only some of them.
static LogicalResult checkReplaceable(KernelOp kernel, ValueRange inames,
                                      const Twine &action) {
  for (Value iname : inames) {
    if (TagAttr tag = asIname(iname).getTagAttr();
        tag && tag.getKind() != TagKind::Ordered) {
      InFlightDiagnostic error = emitError(kernel.getLoc());
      error << action << " is not possible: '" << nameOf(iname).rtrim('\'')
            << "' is tagged " << tag.str();
      error.attachNote() << "remove the tag with --untag-inames first";
      return error;
    }
    for (OpOperand &use : iname.getUses())
      if (auto reduce = dyn_cast<ReduceOp>(use.getOwner());
          reduce && !llvm::all_of(inames, [&](Value v) {
            return llvm::is_contained(reduce.getInames(), v);
          }))
        return emitError(reduce.getLoc())
               << action
               << " is not possible: this reduction runs over only some of "
                  "them";
  }
  return success();
}

/// Puts each instruction that is within some of `inames` within all.
static LogicalResult completeLoops(KernelOp kernel, ValueRange inames,
                                   const Twine &action) {
  for (Value missing : inames) {
    auto lacking = llvm::filter_to_vector(
        kernel.getOps<InstructionOp>(), [&](InstructionOp op) {
          return !op.isWithin(missing) &&
                 llvm::any_of(inames, [&](Value v) { return op.isWithin(v); });
        });
    if (!lacking.empty() && failed(repeatInLoop(lacking, missing, action)))
      return failure();
  }
  return success();
}

static LogicalResult replaceByImage(KernelSets &sets, Changes &changes,
                                    ValueRange from, ValueRange to,
                                    const isl::Set &relation) {
  isl::Set image = isl::projectOut(relation, sets.ids(from));
  SmallVector<SetExpression> values;
  for (Value iname : from) {
    SmallVector<Value> others(from);
    llvm::erase(others, iname);
    isl::PwAff value =
        leastValue(sets, isl::projectOut(relation, sets.ids(others)), iname);
    if (!values.emplace_back(value, image))
      return reportHardDomain(sets.getKernel(), from);
    changes.map(iname, value);
    if (to.size() > 1)
      replaceLoopUses(iname, {}, llvm::IsaPred<PriorityOp>);
    forgetIndependence(iname);
    if (Attribute mark = asIname(iname)->getDiscardableAttr(dependentMark))
      for (Value loop : to)
        asIname(loop)->setDiscardableAttr(dependentMark, mark);
  }
  return replaceLoops(sets, from, to, relation,
                      [&](OpBuilder &builder, Location loc, unsigned at) {
                        return values[at].build(builder, loc, nullptr);
                      });
}

FailureOr<SmallVector<Value>> mapLoops(Transaction &edit, StringRef pass,
                                       ValueRange from,
                                       ArrayRef<std::string> names, Tag tag,
                                       const Twine &action, Relation relate) {
  KernelOp kernel = edit.getKernel();
  if (failed(checkReplaceable(kernel, from, action)))
    return failure();
  SmallVector<Value> to;
  auto complete = [&](Changes &) {
    return completeLoops(kernel, from, action);
  };
  auto replace = [&](Changes &changes) {
    KernelSets sets(kernel);
    // A new iname may have the name of an old one, but another value.
    to = createInames(from.front(), llvm::map_to_vector(names, [](auto &name) {
                        return name + '"';
                      }));
    FailureOr<isl::Set> relation = relate(sets, to);
    if (failed(relation) ||
        failed(replaceByImage(sets, changes, from, to, *relation)))
      return failure();
    sets.refresh();
    for (auto [iname, name] : llvm::zip(to, names))
      renameInPlace(sets, iname, name);
    asIname(to.back()).setTagAttr(tag.get(edit.getContext()));
    for (PriorityOp priority : kernel.list<PriorityOp>())
      if (priority.getInames().size() < 2)
        eraseDeclaration(priority);
    return success();
  };
  if (failed(edit.group(pass, [&] {
        return success((from.size() == 1 ||
                        succeeded(edit.apply(pass, action, complete))) &&
                       succeeded(edit.apply(pass, action, replace)));
      })))
    return failure();
  return to;
}

} // namespace mlir::loopy
