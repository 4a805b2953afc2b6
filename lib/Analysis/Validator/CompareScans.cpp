// Shows that each instance of a scan combines the terms that it did, in their
// order.

#include "Comparison.h"
#include "LoopyDialect/Dialect/Names.h"

namespace mlir::loopy {

using isl::Answer;

static SmallVector<Value> rowsOf(ScanOp scan) {
  return llvm::filter_to_vector(
      scan->getParentOfType<InstructionOp>().getWithin(), [&](Value iname) {
        return !llvm::is_contained(scan.getInames(), iname);
      });
}

Verdict Comparison::checkScan(ScanOp before, ScanOp after) {
  auto instruction = before->getParentOfType<InstructionOp>();
  if (auto found = otherPoints.find(instruction); found != otherPoints.end())
    return found->second;
  const Link &link = links.linkOf(instruction, instruction.getWithin());
  SmallVector<Value> was = before.getInames(), is = after.getInames();
  if (matchLoops(was, is, link, link).second)
    return std::nullopt;

  // The pairs of an instance and one whose term it takes in.
  auto combined = [&](ScanOp scan) {
    return sameIteration(sets, rowsOf(scan)) &
           earlierIteration(sets, scan.getInames());
  };
  auto toOld = [&](const isl::Set &set) {
    return links.toOld(links.toOld(set, link, 0), link, 1);
  };
  isl::Set x = toOld(combined(before)), y = toOld(combined(after));
  isl::Set differing = (x - y) | (y - x);
  Answer isKept = isl::isEmpty(differing);
  if (isKept == Answer::Yes)
    return std::nullopt;
  std::string text = "this scan along " + quotedNames(was);
  if (isKept == Answer::GaveUp)
    return Violation{before.getLoc(), text + " depends on its order", false};
  bool isLost = isl::isEmpty(x - y) == Answer::No;
  Witness witness(sets, isLost ? x - y : differing);
  text += llvm::formatv(
      " would {0} take the term of {1} into {2}{3}",
      isLost ? "no longer" : "also", witness.iteration(link.oldInames, 0),
      witness.iteration(link.oldInames, 1), witness.arguments());
  return Violation{before.getLoc(), text};
}

Verdict Comparison::checkScans(InstructionOp instruction) {
  SmallVector<ScanOp, 0> scans, images;
  instruction.getBody()->walk([&](ScanOp scan) { scans.push_back(scan); });
  if (scans.empty())
    return std::nullopt;
  if (InstructionOp image = links.imageOf(instruction))
    image.walk([&](ScanOp scan) { images.push_back(scan); });
  for (ScanOp before : scans) {
    auto *after = llvm::find_if(images, [&](ScanOp other) {
      return other.getLoc() == before.getLoc() &&
             other.getKind() == before.getKind();
    });
    if (after == images.end())
      return Violation{before.getLoc(), "this scan would leave '" +
                                            instruction.getName().str() + "'"};
    if (Verdict verdict = checkScan(before, *after))
      return verdict;
    images.erase(after);
  }
  return std::nullopt;
}

} // namespace mlir::loopy
