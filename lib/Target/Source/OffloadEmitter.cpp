// Adds OpenACC's or OpenMP's directives for a device to C.
//
// Launches run on the device and all else on the host. An argument or heap
// array that a launch uses is on the device for its whole life, and that copy
// is always current: host code updates the host's copy before it and the
// device's after it. Tables and stack arrays are copied for each launch.

#include "Arithmetic.h"
#include "CEmitter.h"
#include "LoopyDialect/Conversion/IndexPolynomial.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy::source {
namespace {

/// A directive or a clause up to its list of arrays, in both languages.
struct Phrase {
  StringLiteral openACC, openMP;
};

constexpr Phrase enterCopy = {"enter data copyin(", "enter data map(to: "};
constexpr Phrase enterCreate = {"enter data create(", "enter data map(alloc: "};
constexpr Phrase exitCopy = {"exit data copyout(", "exit data map(from: "};
constexpr Phrase exitDelete = {"exit data delete(", "exit data map(release: "};
constexpr Phrase updateHost = {"update if_present self(", "update from("};
constexpr Phrase updateDevice = {"update if_present device(", "update to("};
constexpr Phrase present = {" present(", " map(alloc: "};
constexpr Phrase copyIn = {" copyin(", " map(to: "};
constexpr Phrase copyBoth = {" copy(", " map(tofrom: "};

using Arrays = SmallVector<Value>;

bool staysOnDevice(Value array) {
  return isa<BlockArgument>(array) || array.getDefiningOp<memref::AllocOp>();
}

bool isLocalAxis(Operation *op) {
  return isa<scf::ForOp>(op) && op->hasAttr(localAxisAttrName) &&
         op->getNumResults() == 0;
}

template <typename Predicate>
bool contains(Operation *op, Predicate predicate) {
  return op
      ->walk<WalkOrder::PreOrder>([&](Operation *inner) {
        return WalkResult(failure(inner != op && predicate(inner)));
      })
      .wasInterrupted();
}

class OffloadEmitter final : public CEmitter {
public:
  using CEmitter::CEmitter;

private:
  LogicalResult emitPrologue() override;
  void emitEpilogue() override;
  LogicalResult emitStatement(Operation *op) override;
  LogicalResult emitLaunch(scf::ParallelOp launch,
                           ArrayRef<Bounds> bounds) override;
  void annotateLoop(scf::ForOp loop) override;
  void acquire(ArrayRef<Value> heapArrays) override;
  void release(ArrayRef<Value> heapArrays) override;

  void addLengthParameters();
  std::optional<Expr> translateLength(AffineExpr length);
  LogicalResult declareLengths();
  void planUpdates(Block &block);
  void addUpdates(const Phrase &phrase, ArrayRef<Value> arrays,
                  const std::string &condition);
  void enterArguments();
  void exitArguments();

  bool isOpenACC() const { return language.is(SourceLanguage::OpenACC); }
  Arrays getArguments(function_ref<bool(Value)> predicate);
  std::string getClause(const Phrase &phrase, ArrayRef<Value> list);
  void addDirective(const Phrase &phrase, ArrayRef<Value> list,
                    StringRef condition);

  /// The arrays that launches use, and whether any writes each.
  DenseMap<Value, bool> launched;
  /// The same for host code.
  DenseMap<Value, bool> usedOnHost;
  DenseMap<Operation *, Arrays> hostUpdatesBefore, deviceUpdatesAfter;
  llvm::MapVector<Value, AffineExpr> argumentLengths;
  /// The variable that is false if an array is empty, if one can be.
  std::string onDevice;
};

} // namespace

static AffineExpr getKnownLength(FunctionOpInterface function,
                                 unsigned position) {
  auto type = cast<MemRefType>(function.getArgument(position).getType());
  if (type.hasStaticShape())
    return getAffineConstantExpr(type.getNumElements(), type.getContext());
  auto map = function.getArgAttrOfType<AffineMapAttr>(position, lengthAttrName);
  return map && map.getValue().getNumResults() == 1
             ? map.getValue().getResult(0)
             : nullptr;
}

bool needsLengthParameter(FunctionOpInterface function, unsigned position) {
  return isa<MemRefType>(function.getArgument(position).getType()) &&
         !getKnownLength(function, position);
}

void OffloadEmitter::addLengthParameters() {
  Builder builder(function);
  for (BlockArgument array : llvm::to_vector(function.getArguments())) {
    if (!isa<MemRefType>(array.getType()))
      continue;
    AffineExpr &length = argumentLengths[array];
    length = getKnownLength(function, array.getArgNumber());
    if (length)
      continue;
    StringRef name = getUserName(array);
    length = builder.getAffineSymbolExpr(function.getNumArguments());
    (void)function.insertArgument(
        function.getNumArguments(), builder.getIndexType(), nullptr,
        NameLoc::get(builder.getStringAttr(name + (name.empty() ? "" : "_") +
                                           "length")));
  }
}

/// Returns nothing if `length` names something other than integer arguments.
std::optional<Expr> OffloadEmitter::translateLength(AffineExpr length) {
  Builder builder(function);
  Type index = builder.getIndexType();
  if (auto constant = dyn_cast<AffineConstantExpr>(length))
    return language.getLiteral(builder.getIndexAttr(constant.getValue()));
  if (auto symbol = dyn_cast<AffineSymbolExpr>(length)) {
    unsigned position = symbol.getPosition();
    if (position >= function.getNumArguments() ||
        !function.getArgument(position).getType().isIntOrIndex())
      return std::nullopt;
    Value argument = function.getArgument(position);
    Expr value = take(argument);
    if (value.form == Form::Wrapped)
      return makeCast(language.getValueType(index), value);
    return value.as(getWidth(argument.getType()) < 64 ? Form::Narrow
                                                      : Form::Exact);
  }
  auto binary = dyn_cast<AffineBinaryOpExpr>(length);
  std::optional<Expr> lhs =
      binary ? translateLength(binary.getLHS()) : std::nullopt;
  std::optional<Expr> rhs =
      binary ? translateLength(binary.getRHS()) : std::nullopt;
  if (!lhs || !rhs)
    return std::nullopt;
  switch (length.getKind()) {
  case AffineExprKind::Add:
    return translateSigned(language, index, *lhs, "+", *rhs);
  case AffineExprKind::Mul:
    return translateSigned(language, index, *lhs, "*", *rhs);
  case AffineExprKind::FloorDiv:
    return language.callHelper("floor_div", index, {*lhs, *rhs});
  case AffineExprKind::CeilDiv:
    return language.callHelper("ceil_div", index, {*lhs, *rhs});
  default:
    Expr quotient = language.callHelper("floor_div", index, {*lhs, *rhs});
    return makeBinary(*lhs, "-", makeBinary(*rhs, "*", quotient));
  }
}

/// Plans the updates around each run of host code in `block`.
void OffloadEmitter::planUpdates(Block &block) {
  DenseSet<Value> fetched;
  SetVector<Value> written;
  Operation *lastWriter = nullptr;
  auto endRun = [&] {
    if (!written.empty())
      deviceUpdatesAfter[lastWriter] = Arrays(written.takeVector());
    fetched.clear();
  };
  for (Operation &op : block) {
    if (isa<scf::ParallelOp>(op)) {
      endRun();
    } else if (op.getNumRegions() != 0 &&
               contains(&op, llvm::IsaPred<scf::ParallelOp>)) {
      endRun();
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          planUpdates(inner);
    } else {
      for (auto [array, isWritten] : getAccessedArrays(&op)) {
        if (!staysOnDevice(array))
          continue;
        usedOnHost[array] |= isWritten;
        if (launched.lookup(array) && fetched.insert(array).second)
          hostUpdatesBefore[&op].push_back(array);
        if (isWritten && launched.contains(array)) {
          written.insert(array);
          lastWriter = &op;
        }
      }
    }
  }
  endRun();
}

LogicalResult OffloadEmitter::emitPrologue() {
  if (language.flushesDenormals())
    return emitError(function.getLoc(), "directives cannot make a device flush "
                                        "denormal numbers");
  function.walk([&](scf::ParallelOp launch) {
    for (auto [array, isWritten] : getAccessedArrays(launch))
      launched[array] |= isWritten;
  });
  planUpdates(function.getFunctionBody().front());
  addLengthParameters();
  if (failed(CEmitter::emitPrologue()) || failed(declareLengths()))
    return failure();
  enterArguments();
  return success();
}

Arrays OffloadEmitter::getArguments(function_ref<bool(Value)> predicate) {
  return llvm::to_vector(
      llvm::make_filter_range(argumentLengths.keys(), predicate));
}

std::string OffloadEmitter::getClause(const Phrase &phrase,
                                      ArrayRef<Value> list) {
  if (list.empty())
    return "";
  auto sections = llvm::map_range(list, [&](Value array) {
    auto length = lengths.find(array);
    return arrays[array].name +
           (length == lengths.end() ? "" : "[0:" + length->second.text + "]");
  });
  return (isOpenACC() ? phrase.openACC : phrase.openMP).str() +
         llvm::join(sections, ", ") + ")";
}

void OffloadEmitter::addDirective(const Phrase &phrase, ArrayRef<Value> list,
                                  StringRef condition) {
  if (list.empty())
    return;
  flushReads();
  code.add((isOpenACC() ? "#pragma acc " : "#pragma omp target ") +
           getClause(phrase, list) +
           (condition.empty() ? "" : " if(" + condition.str() + ")"));
}

LogicalResult OffloadEmitter::declareLengths() {
  for (auto [array, formula] : argumentLengths) {
    if (array.use_empty())
      continue;
    std::optional<Expr> length = translateLength(formula);
    if (!length)
      return emitError(array.getLoc(),
                       "the length of an array must be in terms "
                       "of integer arguments");
    lengths[array] =
        length->isAtom
            ? *length
            : declareConstant(names.invent(arrays[array].name + "_length"),
                              IndexType::get(array.getContext()), *length);
  }
  return success();
}

/// gcc's runtime aborts on the update of an empty array, so each has a test.
void OffloadEmitter::addUpdates(const Phrase &phrase, ArrayRef<Value> arrays,
                                const std::string &condition) {
  for (Value array : arrays) {
    SmallVector<std::string> tests;
    if (!condition.empty())
      tests.push_back(condition);
    if (lengths[array].integer.value_or(0) <= 0)
      tests.push_back(lengths[array].text + " > 0");
    addDirective(phrase, array, llvm::join(tests, " && "));
  }
}

/// The caller may have put arguments on the device already. Then the updates
/// here take effect, and entering and leaving copy nothing.
void OffloadEmitter::enterArguments() {
  SetVector<StringRef> mayBeZero;
  Arrays used =
      getArguments([&](Value array) { return launched.contains(array); });
  for (Value array : used)
    if (lengths[array].integer.value_or(0) <= 0)
      mayBeZero.insert(lengths[array].text);
  if (!mayBeZero.empty()) {
    onDevice = names.invent("on_device");
    code.add("const bool " + onDevice + " = " +
             llvm::join(mayBeZero, " > 0 && ") + " > 0;");
    addUpdates(updateHost, used, "!" + onDevice);
  }
  addUpdates(updateHost, getArguments([&](Value array) {
               return usedOnHost.contains(array) && !launched.lookup(array);
             }),
             "");
  Arrays copied, created;
  for (Value array : used) {
    unsigned position = cast<BlockArgument>(array).getArgNumber();
    (function.getArgAttr(position, overwrittenAttrName) ? created : copied)
        .push_back(array);
  }
  addDirective(enterCopy, copied, onDevice);
  addDirective(enterCreate, created, onDevice);
}

void OffloadEmitter::exitArguments() {
  addDirective(exitCopy, getArguments([&](Value array) {
                 return launched.lookup(array);
               }),
               onDevice);
  addDirective(exitDelete, getArguments([&](Value array) {
                 return launched.contains(array) && !launched.lookup(array);
               }),
               onDevice);
  addUpdates(updateDevice, getArguments([&](Value array) {
               return usedOnHost.lookup(array) && !launched.contains(array);
             }),
             "");
  if (!onDevice.empty())
    addUpdates(updateDevice, getArguments([&](Value array) {
                 return launched.lookup(array) ||
                        (launched.contains(array) && usedOnHost.lookup(array));
               }),
               "!" + onDevice);
}

void OffloadEmitter::emitEpilogue() {
  exitArguments();
  CEmitter::emitEpilogue();
}

void OffloadEmitter::acquire(ArrayRef<Value> heapArrays) {
  Arrays used;
  for (Value array : heapArrays) {
    if (!launched.contains(array))
      continue;
    used.push_back(array);
    // An allocation has at least one element.
    if (lengths[array].integer.value_or(0) <= 0) {
      Type index = IndexType::get(array.getContext());
      lengths[array] = declareConstant(
          names.invent(arrays[array].name + "_size"), index,
          language.callHelper("max", index, {lengths[array], makeAtom("1")}));
    }
  }
  addDirective(enterCreate, used, onDevice);
}

void OffloadEmitter::release(ArrayRef<Value> heapArrays) {
  addDirective(
      exitDelete,
      llvm::filter_to_vector(
          heapArrays, [&](Value array) { return launched.contains(array); }),
      onDevice);
}

LogicalResult OffloadEmitter::emitStatement(Operation *op) {
  addDirective(updateHost, hostUpdatesBefore.lookup(op), onDevice);
  if (failed(CEmitter::emitStatement(op)))
    return failure();
  addDirective(updateDevice, deviceUpdatesAfter.lookup(op), onDevice);
  return success();
}

LogicalResult OffloadEmitter::emitLaunch(scf::ParallelOp launch,
                                         ArrayRef<Bounds> bounds) {
  Arrays resident, read, written;
  for (auto [array, isWritten] : getAccessedArrays(launch)) {
    if (staysOnDevice(array))
      resident.push_back(array);
    else if (isWritten)
      written.push_back(array);
    else if (!arrays[array].isScalar)
      read.push_back(array);
  }
  // Without local axes, the groups fill both levels of parallelism.
  bool hasLocalAxes = contains(launch, isLocalAxis);
  std::string directive =
      isOpenACC() ? (hasLocalAxes ? "acc parallel loop gang"
                                  : "acc parallel loop gang vector")
                  : (hasLocalAxes ? "omp target teams distribute"
                                  : "omp target teams distribute parallel for");
  directive += getLoopClauses(launch, bounds.size()) +
               getClause(present, resident) + getClause(copyIn, read) +
               getClause(copyBoth, written);
  if (!onDevice.empty())
    directive += (isOpenACC() ? " if(" : " if(target: ") + onDevice + ")";
  code.add("#pragma " + directive);
  return emitLoops(launch, bounds);
}

/// Returns the local axis that is all of the body of `loop`, if its bounds do
/// not depend on `outermost`.
static scf::ForOp getCollapsibleLoop(scf::ForOp loop, scf::ForOp outermost) {
  auto ops = llvm::make_filter_range(
      loop.getBody()->without_terminator(),
      [](Operation &op) { return !isa<arith::ConstantOp>(op); });
  if (!llvm::hasSingleElement(ops) || !isLocalAxis(&*ops.begin()))
    return nullptr;
  auto inner = cast<scf::ForOp>(*ops.begin());
  bool isRectangular = llvm::all_of(inner->getOperands(), [&](Value bound) {
    return bound.getDefiningOp<arith::ConstantOp>() ||
           isDefinedOutside(bound, outermost);
  });
  return isRectangular ? inner : nullptr;
}

void OffloadEmitter::annotateLoop(scf::ForOp loop) {
  Operation *owner = loop->getParentOp();
  while (owner && !isa<scf::ParallelOp>(owner) && !isLocalAxis(owner))
    owner = owner->getParentOp();
  if (!isLocalAxis(loop) || !isa_and_nonnull<scf::ParallelOp>(owner))
    return;
  size_t depth = 1;
  scf::ForOp innermost = loop;
  for (; scf::ForOp inner = getCollapsibleLoop(innermost, loop); ++depth)
    innermost = inner;
  StringRef directive = isOpenACC() ? "acc loop vector"
                        : isVectorizable(innermost, accumulators)
                            ? "omp parallel for simd"
                            : "omp parallel for";
  code.add("#pragma " + directive + getLoopClauses(loop, depth));
}

LogicalResult emitForOffload(FunctionOpInterface function, Language &language,
                             Code &code, Accumulators accumulators) {
  return OffloadEmitter(function, language, code, std::move(accumulators))
      .emit();
}

} // namespace mlir::loopy::source
