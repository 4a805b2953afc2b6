// Builds the steps that start, carry and finish a long sum.

#include "Emitter.h"
#include "LongSums.h"

namespace mlir::loopy {

/// Where the total of `sum` starts after so many carries.
static Value startOfTotal(Arithmetic &math, const LongSum &sum, Value carries) {
  Value count =
      math.make<arith::IndexCastOp>(math.builder.getIndexType(), carries);
  return math.mul(math.mod(count, math.index(2)), math.index(sum.tileSize));
}

void Emitter::forEachElement(const LongSum &sum,
                             function_ref<void(Value)> body) {
  if (!sum.carries)
    return body(math.index(0));
  auto name = NameLoc::get(math.builder.getStringAttr("element"), math.loc);
  hintUnrolling(buildLoop(name, math.index(0),
                          statements.elementsOf(sum.accumulator), 1, body),
                1);
}

/// A tile is stored beside its total, combined there and loaded again, which
/// takes no more registers than it has.
void Emitter::combine(const LongSum &sum, Value carries,
                      function_ref<void(Value &total, Value &part)> update) {
  VariableOp parts = sum.tileSize ? sum.total : sum.accumulator;
  Value old = math.index(0), other = old;
  if (sum.tileSize) {
    old = startOfTotal(math, sum, carries);
    other = math.sub(math.index(sum.tileSize), old);
  }
  for (int64_t element = 0; element < sum.tileSize; ++element)
    statements.storeAt(sum.total, math.add(other, math.index(element)),
                       statements.loadAt(sum.accumulator, math.index(element)));
  forEachElement(sum, [&](Value element) {
    Number total = statements.loadAt(sum.total, math.add(old, element));
    Number part = statements.loadAt(parts, math.add(other, element));
    Value before = total.re;
    update(total.re, part.re);
    if (part.im)
      update(total.im, part.im);
    if (total.re != before)
      statements.storeAt(sum.total, math.add(other, element), total);
    statements.storeAt(parts, math.add(old, element), part);
  });
  for (int64_t element = 0; element < sum.tileSize; ++element)
    statements.storeAt(
        sum.accumulator, math.index(element),
        statements.loadAt(sum.total, math.add(old, math.index(element))));
}

static void clear(Statements &statements, Arithmetic &math, VariableOp variable,
                  Value position) {
  Value zero = math.constant(storedType(variable.getDtype()), 0);
  statements.storeAt(variable, position, {zero, zero});
}

void Emitter::startSum(const LongSum &sum) {
  clear(statements, math, sum.carries ? sum.carries : sum.total, math.index(0));
  if (sum.pending)
    clear(statements, math, sum.pending, math.index(0));
}

void Emitter::carrySum(const LongSum &sum) {
  Value first = math.index(0), isDue = block.hasNext;
  if (sum.carriesAlways())
    isDue = math.constant(math.builder.getBoolAttr(true));
  if (sum.pending) {
    Type type = math.builder.getI32Type();
    Value added = math.make<arith::IndexCastOp>(
        type, math.mul(block.length, math.index(sum.weight)));
    Value terms = math.add(statements.loadAt(sum.pending, first).re, added);
    isDue = math.less(math.constant(type, sum.blockTerms - 1), terms);
    statements.storeAt(sum.pending, first,
                       {math.select(isDue, math.constant(type, 0), terms)});
  }
  statements.buildIf(isDue, [&] {
    Value carries;
    if (sum.carries) {
      carries = statements.loadAt(sum.carries, first).re;
      auto count = [&](int number) {
        return math.constant(carries.getType(), number);
      };
      statements.storeAt(sum.carries, first, {math.add(carries, count(1))});
      statements.buildIf(math.equal(carries, count(0)), [&] {
        forEachElement(sum, [&](Value element) {
          clear(statements, math, sum.total, element);
        });
      });
    }
    // The accumulator keeps what the addition rounds away, if that is finite.
    combine(sum, carries, [&](Value &total, Value &part) {
      Value both = math.add(total, part);
      Value zero = math.constant(both.getType(), 0);
      Value error = math.sub(part, math.sub(both, total));
      part = math.select(math.equal(math.sub(both, both), zero), error, zero);
      total = both;
    });
  });
}

void Emitter::finishSum(const LongSum &sum) {
  Value carries, hasTotal = math.constant(math.builder.getBoolAttr(true));
  if (sum.carries) {
    carries = statements.loadAt(sum.carries, math.index(0)).re;
    hasTotal = math.less(math.constant(carries.getType(), 0), carries);
  }
  statements.buildIf(hasTotal, [&] {
    combine(sum, carries,
            [&](Value &total, Value &part) { part = math.add(total, part); });
  });
}

} // namespace mlir::loopy
