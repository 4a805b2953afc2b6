// NVIDIA's `mma.sync` and AMD's MFMA.

#include "MatrixUnit.h"
#include "LoopyDialect/Dialect/Dtypes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::loopy {

unsigned getNvidiaVersion(StringRef chip) {
  unsigned version = 0;
  if (chip.consume_front("sm_"))
    chip.consumeInteger(10, version);
  return version;
}

static MatrixUnit findForNvidia(unsigned version, Type element) {
  Builder types(element.getContext());
  MatrixUnit unit = {false, "", element, types.getI32Type(), 32, 8, 1, 2, 2};
  // The least of all chips from sm_80 on, which may all run the code.
  unit.localBytes = 99 * 1024;
  if (element.isF64()) {
    // The smaller shape runs at half the rate on Hopper.
    unit.rowBlocks = version >= 90 ? 2 : 1;
    unit.intrinsic =
        version >= 90 ? "m16n8k4.row.col.f64" : "m8n8k4.row.col.f64";
    unit.termBlocks = 1;
    unit.word = element;
  } else {
    unit.run = 4 / unit.getElementBytes();
    unit.intrinsic = element.isF32()    ? "m16n8k8.row.col.tf32"
                     : element.isBF16() ? "m16n8k16.row.col.bf16"
                     : element.isF16()  ? "m16n8k16.row.col.f32.f32"
                                        : "m16n8k32.row.col.s8";
    if (element.isF16())
      unit.word = VectorType::get(2, element);
  }
  unit.intrinsic.insert(0, "nvvm.mma.");
  return unit;
}

static MatrixUnit findForAmd(StringRef chip, Type element) {
  Builder types(element.getContext());
  auto unit = [&](StringRef name, int64_t run, Type word) {
    return MatrixUnit{true,    ("amdgcn.mfma." + name).str(),
                      element, word,
                      64,      16,
                      run,     1,
                      1,       64 * 1024};
  };
  if (element.isF64())
    return unit("f64.16x16x4f64", 1, element);
  if (element.isF32())
    return unit("f32.16x16x4f32", 1, element);
  if (element.isF16())
    return unit("f32.16x16x16f16", 4, VectorType::get(4, element));
  if (element.isBF16())
    return unit("f32.16x16x16bf16.1k", 4,
                VectorType::get(4, types.getI16Type()));
  return chip == "gfx90a" ? unit("i32.16x16x16i8", 4, types.getI32Type())
                          : unit("i32.16x16x32.i8", 8, types.getI64Type());
}

std::optional<MatrixUnit> MatrixUnit::find(StringRef chip, Type element) {
  if (unsigned version = getNvidiaVersion(chip); version >= 80)
    return findForNvidia(version, element);
  if (chip == "gfx90a" || chip == "gfx942")
    return findForAmd(chip, element);
  return std::nullopt;
}

int64_t MatrixUnit::getElementBytes() const { return dtypeSize(element); }

int64_t MatrixUnit::getPitch(int64_t length, bool runsAlongTerms) const {
  // The lanes that are served together read pieces of so many bytes from
  // successive lines, so a line must be an odd number of pieces.
  int64_t bytes = getElementBytes();
  int64_t piece = bytes == 8 || (bytes == 4 && !runsAlongTerms) ? 32 : 16;
  return (llvm::divideCeilSigned(length * bytes, piece) | 1) * piece / bytes;
}

/// Two by two blocks at once. Each lane names one line of one of them.
static SmallVector<Value> loadMatrices(Arithmetic &math, const MatrixUnit &unit,
                                       const LocalTile &tile, Index lane,
                                       Index row, int64_t first, int64_t term) {
  Index line = lane % 8, zero = {math, 0};
  Index own = tile.positionOf(
      row + lane / 16 * 8 + (tile.runsAlongTerms ? line : zero),
      lane / 8 % 2 * (4 * unit.run) + (tile.runsAlongTerms ? zero : line));
  int64_t offset = tile.runsAlongTerms ? first * tile.pitch + term
                                       : term * tile.pitch + first;
  int64_t bytes = unit.getElementBytes();
  Index address = addressOf(math, tile.memory) + own * bytes + offset * bytes;
  Value pointer = math.make<LLVM::IntToPtrOp>(
      LLVM::LLVMPointerType::get(math.loc.getContext(), 3),
      address.toInteger(64));
  return callIntrinsic(math,
                       Twine("nvvm.ldmatrix.sync.aligned.m8n8.x4.") +
                           (tile.runsAlongTerms ? "b16" : "trans.b16"),
                       pointer,
                       SmallVector<Type>(4, math.builder.getI32Type()));
}

static Value loadBlock(Arithmetic &math, const MatrixUnit &unit,
                       const LocalTile &tile, Index lane, Index row,
                       int64_t first, int64_t term) {
  Index own = unit.isAmd
                  ? tile.positionOf(row + lane % 16, lane / 16 * unit.run)
                  : tile.positionOf(row + lane / 4, lane % 4 * unit.run);
  if (tile.runsAlongTerms)
    return loadRun(math, tile.memory, own + (first * tile.pitch + term),
                   unit.run);
  SmallVector<Value> elements;
  for (int64_t next : llvm::seq(term, term + unit.run))
    elements.push_back(
        loadRun(math, tile.memory, own + (next * tile.pitch + first), 1));
  return buildRun(math, elements);
}

SmallVector<Value> MatrixUnit::load(Arithmetic &math, const LocalTile &tile,
                                    Index lane, Index row, int64_t length,
                                    int64_t term) const {
  SmallVector<Value> registers;
  if (termBlocks == 2 && (tile.runsAlongTerms || run == 2))
    for (int64_t first = 0; first < length; first += 2 * block)
      registers.append(loadMatrices(math, *this, tile, lane, row, first, term));
  else
    for (int64_t first = 0; first < length; first += block)
      for (int64_t part : llvm::seq(termBlocks))
        registers.push_back(loadBlock(math, *this, tile, lane, row, first,
                                      term + part * 4 * run));
  auto as = [&](Type type, Value value) {
    return value.getType() == type ? value
                                   : math.make<LLVM::BitcastOp>(type, value);
  };
  for (Value &value : registers)
    value = element.isF32() && !isAmd
                ? callIntrinsic(math, "nvvm.f2tf32.rna", as(element, value),
                                word)[0]
                : as(word, value);
  return registers;
}

SmallVector<Value> MatrixUnit::multiply(Arithmetic &math, ArrayRef<Value> left,
                                        ArrayRef<Value> right,
                                        ArrayRef<Value> sums) const {
  SmallVector<Value> operands;
  for (int64_t part : llvm::seq(termBlocks))
    for (int64_t rows : llvm::seq(rowBlocks))
      operands.push_back(left[rows * termBlocks + part]);
  llvm::append_range(operands, right);
  if (!isAmd) {
    llvm::append_range(operands, sums);
    return callIntrinsic(math, intrinsic, operands,
                         SmallVector<Type>(sums.size(), sums[0].getType()));
  }
  Value all = buildRun(math, sums);
  operands.push_back(all);
  // No operand is broadcast or permuted.
  operands.append(3, math.constant(math.builder.getI32Type(), 0));
  all = callIntrinsic(math, intrinsic, operands, all.getType())[0];
  return llvm::map_to_vector(llvm::seq(getSumsInLane()), [&](int64_t number) {
    return elementOf(math, all, number);
  });
}

std::pair<Index, Index> MatrixUnit::locateSum(Index lane,
                                              int64_t number) const {
  if (!isAmd)
    return {lane / 4, lane % 4 * 2 + number};
  return {element.isF64() ? lane / 16 + 4 * number : lane / 16 * 4 + number,
          lane % 16};
}

} // namespace mlir::loopy
