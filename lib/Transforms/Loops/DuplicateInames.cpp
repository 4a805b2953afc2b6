// --duplicate-inames: gives some instructions loops of their own.

#include "Within.h"

namespace mlir::loopy {

FailureOr<SmallVector<Value>> duplicateInames(Transaction &edit,
                                              ValueRange inames,
                                              ArrayRef<InstructionOp> within,
                                              ArrayRef<std::string> wanted,
                                              ArrayRef<Tag> tags) {
  if (!wanted.empty() && wanted.size() != inames.size())
    return edit.emitError()
           << "'new-inames' must have one name for each of the "
           << inames.size() << " inames, but has " << wanted.size();
  KernelNames known(edit.getKernel());
  SmallVector<std::string> names;
  for (auto [position, old] : llvm::enumerate(inames)) {
    auto name =
        chooseName(known, wanted.empty() ? "" : wanted[position], nameOf(old));
    if (failed(name))
      return failure();
    names.push_back(*name);
  }
  auto users = findLoopUsers(edit.getKernel(), inames, within);
  FailureOr<SmallVector<Value>> copies;
  auto duplicate = [&](Changes &changes) {
    KernelSets sets(edit.getKernel());
    copies = duplicateLoops(sets, inames, names, users->matched);
    if (failed(copies))
      return failure();
    for (auto [iname, copy] : llvm::zip(inames, *copies))
      changes.move(iname, copy);
    for (auto [copy, tag] : llvm::zip(*copies, tags))
      asIname(copy).setTagAttr(tag.get(edit.getContext()));
    return success();
  };
  if (failed(users) ||
      failed(edit.apply("duplicate-inames",
                        "duplicating " + quotedNames(inames), duplicate)))
    return failure();
  return copies;
}

static SmallVector<std::string> readNames(Arguments &arguments,
                                          ValueRange inames) {
  SmallVector<std::string> names = arguments.texts("new-inames");
  names.resize(names.empty() ? inames.size() : names.size());
  KernelNames known(arguments.getKernel());
  for (auto [name, old] : llvm::zip(names, inames))
    if (name.empty())
      name = known.freshName(nameOf(old) + arguments.text("suffix"));
  return names;
}

static SmallVector<Tag> readTags(Arguments &arguments, ValueRange inames,
                                 ArrayRef<std::string> names) {
  size_t count = std::min(inames.size(), names.size());
  SmallVector<Tag> tags(count);
  for (const std::string &pair : arguments.texts("tags")) {
    auto [name, text] = StringRef(pair).split(':');
    size_t position = 0;
    while (position < count && names[position] != name &&
           nameOf(inames[position]) != name)
      ++position;
    if (position == count || text.empty())
      arguments.reject()
          << "expected INAME:TAG for a duplicated iname, but found '" << pair
          << "'";
    else
      tags[position] = arguments.parseTag(text);
  }
  return tags;
}

const Transformation DuplicateInamesTransformation = {
    [](Transaction &edit, Arguments &arguments) -> LogicalResult {
      SmallVector<Value> inames = arguments.inames("inames");
      SmallVector<std::string> names = readNames(arguments, inames);
      SmallVector<Tag> tags = readTags(arguments, inames, names);
      auto within = arguments.instructions("within", Arguments::Optional);
      return arguments ? LogicalResult(
                             duplicateInames(edit, inames, within, names, tags))
                       : failure();
    },
    [](Arguments &arguments) {
      return arguments.hasInames("inames") && arguments.hasMatch("within");
    }};

} // namespace mlir::loopy
