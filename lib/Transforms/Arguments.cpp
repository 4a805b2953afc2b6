// Resolves the options of a pass or a transform op in a kernel.

#include "LoopyDialect/Analysis/IslLimit.h"
#include "LoopyDialect/Analysis/Match.h"
#include "LoopyDialect/Transforms/KernelPass.h"
#include "LoopyDialect/Transforms/Transformation.h"
#include <deque>

namespace mlir::loopy {

using Item = Arguments::Item;

void Arguments::set(StringRef flag, const std::string &text) {
  set(flag, text.empty() ? ArrayRef<std::string>() : ArrayRef(text));
}

void Arguments::set(StringRef flag, int64_t number) {
  set(flag, std::to_string(number));
}

void Arguments::set(StringRef flag, bool truth) {
  set(flag, std::string(truth ? "true" : "false"));
}

void Arguments::set(StringRef flag, ArrayRef<std::string> texts) {
  values[flag] = llvm::map_to_vector<1>(
      texts, [](const std::string &text) { return Item{text}; });
}

void Arguments::set(StringRef flag, ArrayRef<int64_t> numbers) {
  values[flag] = llvm::map_to_vector<1>(
      numbers, [](int64_t number) { return Item{std::to_string(number)}; });
}

void Arguments::bind(KernelOp op) {
  kernel = op;
  names.reset();
  isValid = true;
}

const KernelNames &Arguments::getNames() {
  return names ? *names : names.emplace(kernel);
}

InFlightDiagnostic Arguments::reject() {
  InFlightDiagnostic error = emitError(kernel.getLoc());
  if (!std::exchange(isValid, false))
    error.abandon();
  return error;
}

SmallVector<Item> Arguments::items(StringRef flag) const {
  return SmallVector<Item>(ArrayRef(values.lookup(flag)));
}

SmallVector<std::string> Arguments::texts(StringRef flag) const {
  return llvm::map_to_vector(items(flag), [](Item &item) { return item.text; });
}

std::string Arguments::text(StringRef flag) const {
  SmallVector<Item> all = items(flag);
  bool isQuery = !all.empty() && isa_and_present<InstructionOp>(all[0].part);
  return isQuery ? "id:" + llvm::join(texts(flag), " or id:")
                 : llvm::join(texts(flag), ",");
}

SmallVector<int64_t> Arguments::numbers(StringRef flag) {
  return llvm::map_to_vector(texts(flag), [&](const std::string &text) {
    int64_t number = 0;
    if (!llvm::to_integer(text, number))
      reject() << "the option '" << flag << "' takes an integer, not '" << text
               << "'";
    return number;
  });
}

int64_t Arguments::number(StringRef flag) {
  SmallVector<int64_t> all = numbers(flag);
  if (all.size() != 1)
    reject() << "the option '" << flag << "' takes one integer";
  return isValid ? all[0] : 0;
}

template <typename OpTy>
SmallVector<OpTy> Arguments::resolve(StringRef flag, Need need,
                                     OpTy (KernelNames::*find)(StringRef)
                                         const) {
  SetVector<OpTy, SmallVector<OpTy>> parts;
  for (const Item &item : items(flag)) {
    auto part = dyn_cast_if_present<OpTy>(item.part);
    SmallVector<StringRef> entries = {item.text};
    if (!part) {
      entries.clear();
      llvm::SplitString(item.text, entries, ", ");
    }
    for (StringRef name : entries) {
      OpTy found = part || !isValid ? part : (getNames().*find)(name);
      if (!found)
        isValid = false;
      else if (!parts.insert(found))
        reject() << "the option '" << flag << "' lists '" << name.str()
                 << "' twice";
    }
  }
  if (parts.empty() && need == Required)
    reject() << "the option '" << flag << "' is missing";
  return isValid ? parts.takeVector() : SmallVector<OpTy>();
}

SmallVector<Value> Arguments::inames(StringRef flag, Need need) {
  return llvm::to_vector_of<Value>(
      resolve(flag, need, &KernelNames::requireIname));
}

SmallVector<VariableOp> Arguments::variables(StringRef flag, Need need) {
  return resolve(flag, need, &KernelNames::requireVariable);
}

InameOp Arguments::iname(StringRef flag) {
  SmallVector<Value> all = inames(flag);
  if (all.size() > 1)
    reject() << "the option '" << flag << "' takes one iname";
  return isValid ? asIname(all[0]) : InameOp();
}

VariableOp Arguments::variable(StringRef flag) {
  SmallVector<VariableOp> all = variables(flag);
  if (all.size() > 1)
    reject() << "the option '" << flag << "' takes one variable";
  return isValid ? all[0] : VariableOp();
}

/// One word without a colon is an id.
static std::string asQuery(StringRef text) {
  text = text.trim();
  bool isId = !text.empty() && text.find_first_of(": ()") == StringRef::npos;
  return (isId ? "id:" : "") + text.str();
}

SmallVector<InstructionOp> Arguments::select(StringRef query) {
  if (!isValid)
    return {};
  if (InstructionOp named = getNames().findInstruction(query))
    return {named};
  auto selected = selectInstructions(kernel, asQuery(query));
  isValid = succeeded(selected);
  return isValid ? *selected : SmallVector<InstructionOp>();
}

SmallVector<InstructionOp> Arguments::instructions(StringRef flag, Need need) {
  SetVector<InstructionOp, SmallVector<InstructionOp>> all;
  for (const Item &item : items(flag)) {
    if (auto instruction = dyn_cast_if_present<InstructionOp>(item.part))
      all.insert(instruction);
    else if (!StringRef(item.text).trim().empty())
      all.insert_range(select(item.text));
  }
  if (all.empty() && need == Required)
    reject() << "'" << flag << "' names no instruction";
  return all.takeVector();
}

Tag Arguments::parseTag(StringRef text,
                        ArrayRef<std::pair<Value, Tag>> pending) {
  if (!isValid || text.empty() || text == "for")
    return {};
  auto tagOf = [&](InameOp iname) {
    TagAttr tag = iname.getTagAttr();
    for (auto [other, next] : pending)
      if (other == iname.getResult())
        tag = next.get(kernel.getContext());
    return tag;
  };
  if (text.consume_front("like.")) {
    InameOp model = getNames().requireIname(text);
    isValid = model;
    return model ? tagOf(model) : TagAttr();
  }
  if (text == "unused.g" || text == "unused.l") {
    auto used = llvm::map_to_vector(kernel.getOps<InameOp>(), tagOf);
    TagKind kind = text.ends_with("g") ? TagKind::Group : TagKind::Local;
    unsigned axis = 0;
    while (llvm::is_contained(used, Tag(kind, axis).get(kernel.getContext())))
      ++axis;
    return {kind, axis};
  }
  if (TagAttr tag = TagAttr::fromString(kernel.getContext(), text))
    return tag;
  InFlightDiagnostic error = reject();
  error << "unknown iname tag '" << text.str() << "'";
  error.attachNote() << "the tags are g.N, l.N, l.auto, unr, unr_hint, "
                        "unr_hint.N, ilp, ilp.seq, vec, ord, for, like.INAME, "
                        "unused.g and unused.l";
  return {};
}

bool Arguments::hasInames(StringRef flag) {
  return llvm::all_of(
      texts(flag), [&](StringRef name) { return getNames().findIname(name); });
}

bool Arguments::hasVariables(StringRef flag) {
  return llvm::all_of(texts(flag), [&](StringRef name) {
    return getNames().findVariable(name);
  });
}

bool Arguments::hasMatch(StringRef flag) {
  return llvm::all_of(texts(flag), [&](StringRef query) {
    return loopy::hasMatch(kernel, asQuery(query));
  });
}

bool Arguments::hasSome(StringRef flag,
                        function_ref<bool(KernelOp, StringRef)> has) {
  bool hasOne = false;
  for (const std::string &text : texts(flag))
    if (has(kernel, text)) {
      claimed.insert(text);
      hasOne = true;
    }
  return hasOne;
}

SmallVector<Item>
Arguments::ownItems(StringRef flag,
                    function_ref<bool(KernelOp, StringRef)> has) const {
  return llvm::filter_to_vector(items(flag), [&](const Item &item) {
    return has(kernel, item.text) || !claimed.contains(item.text);
  });
}

/// Keeps the changes of all `kernels`, or of none.
static LogicalResult applyToEach(const Transformation &transformation,
                                 ArrayRef<KernelOp> kernels,
                                 Arguments &arguments) {
  std::deque<Transaction> edits;
  bool isDone = llvm::all_of(kernels, [&](KernelOp kernel) {
    arguments.bind(kernel);
    Transaction &edit = edits.emplace_back(kernel);
    auto steps = [&] {
      return withinIslLimit(
          kernel, [&] { return transformation.apply(edit, arguments); });
    };
    return succeeded(arguments.truth("restate") ? edit.restate(steps)
                                                : steps());
  });
  for (; !edits.empty(); edits.pop_back())
    isDone = isDone && succeeded(edits.back().commit());
  return success(isDone);
}

LogicalResult Transformation::applyTo(KernelOp kernel,
                                      Arguments &arguments) const {
  return applyToEach(*this, kernel, arguments);
}

LogicalResult Transformation::applyTo(ModuleOp module,
                                      Arguments &arguments) const {
  return applyToModule ? applyToModule(module, arguments)
                       : applyToKernels(module, arguments);
}

LogicalResult Transformation::applyToKernels(ModuleOp module,
                                             Arguments &arguments) const {
  auto kernels =
      chooseKernels(module, arguments.text("kernel"), [&](KernelOp kernel) {
        arguments.bind(kernel);
        return !isFor || isFor(arguments);
      });
  return failed(kernels) ? failure() : applyToEach(*this, *kernels, arguments);
}

} // namespace mlir::loopy
