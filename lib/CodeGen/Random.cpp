// Philox with 10 rounds and Threefry with 20, as Salmon, Moraes, Dror and Shaw
// define them in "Parallel random numbers: as easy as 1, 2, 3" (2011).

#include "Bits.h"

namespace mlir::loopy {

using namespace arith;
using Words = SmallVector<Value, 5>;

namespace {
class Cipher {
public:
  Cipher(Arithmetic &math, Generator generator)
      : math(math), generator(generator), isLong(generator.bits == 64),
        isWide(generator.words == 4) {}

  Words encrypt(const Words &counter, const Words &key) {
    return generator.isPhilox ? philox(counter, key) : threefry(counter, key);
  }
  /// The next counter. As in Python loopy, no carry reaches a fourth word.
  Words advance(Words counter);

private:
  Value word(uint64_t number) {
    return math.constant(
        math.builder.getIntegerAttr(math.builder.getIntegerType(generator.bits),
                                    APInt(generator.bits, number)));
  }
  Value add(Value a, Value b) {
    return math.builder.createOrFold<AddIOp>(math.loc, a, b);
  }
  Value flip(Value a, Value b) {
    return math.builder.createOrFold<XOrIOp>(math.loc, a, b);
  }
  Words philox(Words x, Words key);
  Words threefry(Words x, Words key);

  Arithmetic &math;
  Generator generator;
  bool isLong, isWide;
};
} // namespace

Words Cipher::advance(Words counter) {
  Value carry = word(1);
  for (Value &part : MutableArrayRef(counter).take_front(isWide ? 3 : 2)) {
    part = add(part, carry);
    carry = math.select(math.equal(part, word(0)), carry, word(0));
  }
  return counter;
}

Words Cipher::philox(Words x, Words key) {
  // By the bits of a word, and then by the number of words.
  static constexpr uint64_t multipliers[2][2][2] = {
      {{0xD256D193}, {0xD2511F53, 0xCD9E8D57}},
      {{0xD2B74407B1CE6E93}, {0xD2E7470EE14C6C93, 0xCA5A826395121157}}};
  static constexpr uint64_t increments[] = {0x9E3779B97F4A7C15,
                                            0xBB67AE8584CAA73B};
  size_t pairs = key.size();
  for (int round = 0; round < 10; ++round) {
    Words next;
    for (size_t pair = 0; pair < pairs; ++pair) {
      size_t other = pairs - 1 - pair;
      Value factor = word(multipliers[isLong][isWide][other]);
      Value high =
          buildHighProduct(math, x[2 * other], factor, /*isUnsigned=*/true);
      next.push_back(flip(flip(high, x[2 * pair + 1]), key[pair]));
      next.push_back(math.make<MulIOp>(x[2 * other], factor));
      key[pair] =
          add(key[pair], word(increments[pair] >> (64 - generator.bits)));
    }
    x = next;
  }
  return x;
}

Words Cipher::threefry(Words x, Words key) {
  // By the bits of a word, the number of words, the round and the pair.
  static constexpr uint8_t rotations[2][2][8][2] = {
      {{{13}, {15}, {26}, {6}, {17}, {29}, {16}, {24}},
       {{10, 26},
        {11, 21},
        {13, 27},
        {23, 5},
        {6, 20},
        {17, 11},
        {25, 10},
        {18, 20}}},
      {{{16}, {42}, {12}, {31}, {16}, {32}, {24}, {21}},
       {{14, 16},
        {52, 57},
        {23, 40},
        {5, 37},
        {25, 33},
        {46, 12},
        {58, 22},
        {32, 32}}}};
  Value parity = word(0x1BD11BDAA9FC1A22 >> (64 - generator.bits));
  for (Value part : key)
    parity = flip(parity, part);
  key.push_back(parity);
  auto inject = [&](unsigned count) {
    for (auto [position, part] : llvm::enumerate(x))
      part = add(part, key[(count + position) % key.size()]);
    x.back() = add(x.back(), word(count));
  };
  inject(0);
  for (unsigned round = 0; round < 20; ++round) {
    for (size_t pair = 0; 2 * pair < x.size(); ++pair) {
      // Of four words, the odd ones change partners in every other round.
      Value &even = x[2 * pair], &odd = x[(2 * (pair + round) + 1) % x.size()];
      unsigned left = rotations[isLong][isWide][round % 8][pair];
      even = add(even, odd);
      Value upper = math.make<ShLIOp>(odd, word(left));
      Value lower = math.make<ShRUIOp>(odd, word(generator.bits - left));
      odd = flip(math.make<OrIOp>(upper, lower), even);
    }
    if (round % 4 == 3)
      inject(round / 4 + 1);
  }
  return x;
}

SmallVector<Value> buildRandom(Arithmetic &math, Generator generator,
                               ArrayRef<Value> words) {
  Cipher cipher(math, generator);
  Words counter(words.take_front(generator.words));
  Words key(words.drop_front(generator.words));
  Type real = generator.getType(math.loc.getContext()).getResult(0);
  SmallVector<Value> results;
  // A `float64` takes the words of two blocks if they are short.
  int blocks = generator.realBits > generator.bits ? 2 : 1;
  for (int block = 1; block <= blocks; ++block) {
    for (auto [position, number] :
         llvm::enumerate(cipher.encrypt(counter, key))) {
      Value part = number;
      if (generator.realBits)
        part = math.make<MulFOp>(
            math.make<UIToFPOp>(real, number),
            math.constant(real, std::ldexp(1.0, -block * int(generator.bits))));
      if (block == 1)
        results.push_back(part);
      else
        results[position] = math.make<AddFOp>(results[position], part);
    }
    counter = cipher.advance(counter);
  }
  results.append(counter);
  return results;
}

} // namespace mlir::loopy
