// Complex operations in real arithmetic. A missing imaginary part is zero,
// which makes products and quotients with real numbers as cheap as they should
// be.

#include "Arithmetic.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::loopy {
namespace {

class ComplexBuilder {
public:
  ComplexBuilder(Arithmetic &math, Type part) : m(math), part(part) {}

  Number unary(StringRef name, Number z);
  Number binary(StringRef name, Number a, Number b);

private:
  Value real(double value) { return m.constant(part, value); }
  Value imag(Number z) { return z.im ? z.im : real(0); }
  Value fabs(Value x) { return m.make<math::AbsFOp>(x); }
  Number one() { return {real(1)}; }
  Number timesI(Number z) { return {m.neg(imag(z)), z.re}; }
  Number overI(Number z) { return {imag(z), m.neg(z.re)}; }
  Number neg(Number z) { return {m.neg(z.re), z.im ? m.neg(z.im) : z.im}; }
  Number select(Value test, Number a, Number b) {
    return {m.select(test, a.re, b.re), m.select(test, imag(a), imag(b))};
  }
  Value isEqual(Number a, Number b) {
    return m.make<arith::AndIOp>(m.equal(a.re, b.re),
                                 m.equal(imag(a), imag(b)));
  }

  Number add(Number a, Number b) {
    return {m.add(a.re, b.re), a.im && b.im ? m.add(a.im, b.im)
                               : a.im       ? a.im
                                            : b.im};
  }
  Number sub(Number a, Number b) {
    return {m.sub(a.re, b.re), !b.im  ? a.im
                               : a.im ? m.sub(a.im, b.im)
                                      : m.neg(b.im)};
  }

  Number mul(Number a, Number b) {
    if (!a.im)
      std::swap(a, b);
    if (!b.im)
      return {m.mul(a.re, b.re), a.im ? m.mul(a.im, b.re) : a.im};
    return {m.sub(m.mul(a.re, b.re), m.mul(a.im, b.im)),
            m.add(m.mul(a.re, b.im), m.mul(a.im, b.re))};
  }

  /// Scales the divisor first, so that its square cannot overflow.
  Number div(Number a, Number b) {
    if (!b.im)
      return {m.div(a.re, b.re), a.im ? m.div(a.im, b.re) : a.im};
    Value scale = m.max(fabs(b.re), fabs(b.im));
    Number unit = div({b.re, m.neg(b.im)}, {scale});
    return div(mul(a, unit),
               {m.sub(m.mul(b.re, unit.re), m.mul(b.im, unit.im))});
  }

  Value abs(Number z) {
    if (!z.im)
      return fabs(z.re);
    // A clash of names has been reported, and lowering fails at its end.
    Value length = m.callMath("hypot", {z.re, z.im}, part);
    return length ? length : z.re;
  }
  Value arg(Number z) { return m.make<math::Atan2Op>(imag(z), z.re); }
  Number log(Number z) { return {m.make<math::LogOp>(abs(z)), arg(z)}; }
  Number turn(Value angle) {
    return {m.make<math::CosOp>(angle), m.make<math::SinOp>(angle)};
  }
  Number exp(Number z) {
    Number length = {m.make<math::ExpOp>(z.re)};
    return z.im ? mul(length, turn(z.im)) : length;
  }

  /// cos(y) - 1 is -2 sin(y / 2)^2, which keeps small values exact.
  Number expm1(Number z) {
    Value half = m.make<math::SinOp>(m.mul(imag(z), real(0.5)));
    Value grown =
        m.mul(m.make<math::ExpM1Op>(z.re), m.make<math::CosOp>(imag(z)));
    return {m.sub(grown, m.mul(real(2), m.mul(half, half))), imag(exp(z))};
  }

  Number log1p(Number z) {
    Value excess =
        m.add(m.mul(z.re, m.add(z.re, real(2))), m.mul(imag(z), imag(z)));
    Number plain = log(add(one(), z));
    Value near = m.mul(m.make<math::Log1pOp>(excess), real(0.5));
    return {m.select(m.less(fabs(excess), real(0.5)), near, plain.re),
            plain.im};
  }

  Number sqrt(Number z) {
    Value large =
        m.make<math::SqrtOp>(m.mul(m.add(abs(z), fabs(z.re)), real(0.5)));
    Value small = m.select(m.equal(large, real(0)), real(0),
                           m.div(fabs(imag(z)), m.mul(large, real(2))));
    Value isLeft = m.less(z.re, real(0));
    return {m.select(isLeft, small, large),
            m.make<math::CopySignOp>(m.select(isLeft, large, small), imag(z))};
  }

  Number hyperbolic(Number z, bool isSine) {
    Value sinh = m.make<math::SinhOp>(z.re), cosh = m.make<math::CoshOp>(z.re);
    Number phase = turn(imag(z));
    return {m.mul(isSine ? sinh : cosh, phase.re),
            m.mul(isSine ? cosh : sinh, phase.im)};
  }

  Number tanh(Number z) {
    Value x = m.make<math::TanhOp>(z.re), y = m.make<math::TanOp>(imag(z));
    return div({x, y}, {real(1), m.mul(x, y)});
  }

  /// Kahan's forms, which are exact near zero and right on the branch cuts.
  Number asin(Number z, bool isCosine) {
    Number p = sqrt(sub(one(), {z.re, imag(z)})), q = sqrt(add(one(), z));
    Value im =
        m.make<math::AsinhOp>(m.sub(m.mul(p.re, q.im), m.mul(p.im, q.re)));
    if (isCosine)
      return {m.mul(real(2), m.make<math::Atan2Op>(p.re, q.re)), m.neg(im)};
    return {m.make<math::Atan2Op>(z.re, mul(p, q).re), im};
  }

  Number acosh(Number z) {
    Number angle = asin(z, /*isCosine=*/true);
    return {fabs(angle.im), m.make<math::CopySignOp>(angle.re, imag(z))};
  }

  Number atanh(Number z) {
    z.im = imag(z);
    return mul(sub(log1p(z), log1p(neg(z))), {real(0.5)});
  }

  Number pow(Number a, Number b) {
    Number zero = {real(0)};
    Number atZero = {m.select(isEqual(b, zero), real(1), real(0))};
    return select(isEqual(a, zero), atZero, exp(mul(b, log(a))));
  }

  Number powi(Number a, Value exponent) {
    std::optional<int64_t> literal = getConstantIntValue(exponent);
    if (!literal || !*literal || *literal > 64 || *literal < -64)
      return pow(a, {m.make<arith::SIToFPOp>(part, exponent)});
    Number product = repeatedProduct(
        a, std::abs(*literal), [&](Number x, Number y) { return mul(x, y); });
    return *literal > 0 ? product : div(one(), product);
  }

  Arithmetic &m;
  Type part;
};

} // namespace

Number ComplexBuilder::unary(StringRef name, Number z) {
  using Build = function_ref<Number()>;
  return llvm::StringSwitch<Build>(name)
      .Case("re", [&] { return Number{z.re}; })
      .Case("im", [&] { return Number{imag(z)}; })
      .Case("neg", [&] { return neg(z); })
      .Case("conj", [&] { return Number{z.re, z.im ? m.neg(z.im) : z.im}; })
      .Case("abs", [&] { return Number{abs(z)}; })
      .Case("angle", [&] { return Number{arg(z)}; })
      .Case("exp", [&] { return exp(z); })
      .Case("expm1", [&] { return expm1(z); })
      .Case("log", [&] { return log(z); })
      .Case("log1p", [&] { return log1p(z); })
      .Case("sqrt", [&] { return sqrt(z); })
      .Case("rsqrt", [&] { return div(one(), sqrt(z)); })
      .Case("sinh", [&] { return hyperbolic(z, true); })
      .Case("cosh", [&] { return hyperbolic(z, false); })
      .Case("tanh", [&] { return tanh(z); })
      .Case("sin", [&] { return overI(hyperbolic(timesI(z), true)); })
      .Case("cos", [&] { return hyperbolic(timesI(z), false); })
      .Case("tan", [&] { return overI(tanh(timesI(z))); })
      .Case("asin", [&] { return asin(z, false); })
      .Case("acos", [&] { return asin(z, true); })
      .Case("atan", [&] { return overI(atanh(timesI(z))); })
      .Case("asinh", [&] { return overI(asin(timesI(z), false)); })
      .Case("acosh", [&] { return acosh(z); })
      .Case("atanh", [&] { return atanh(z); })
      .Default([] { return Number(); })();
}

Number ComplexBuilder::binary(StringRef name, Number a, Number b) {
  using Build = function_ref<Number()>;
  auto differ = [&] {
    return Number{m.make<arith::XOrIOp>(
        isEqual(a, b), m.constant(m.builder.getBoolAttr(true)))};
  };
  return llvm::StringSwitch<Build>(name)
      .Case("create",
            [&] { return Number{a.re, b.re == real(0) ? Value() : b.re}; })
      .Case("add", [&] { return add(a, b); })
      .Case("sub", [&] { return sub(a, b); })
      .Case("mul", [&] { return mul(a, b); })
      .Case("div", [&] { return div(a, b); })
      .Case("pow", [&] { return pow(a, b); })
      .Case("powi", [&] { return powi(a, b.re); })
      .Case("eq", [&] { return Number{isEqual(a, b)}; })
      .Case("neq", differ)
      .Default([] { return Number(); })();
}

Number buildComplex(Arithmetic &math, StringRef name,
                    ArrayRef<Number> operands) {
  ComplexBuilder builder(math, operands[0].re.getType());
  if (operands.size() == 1)
    return builder.unary(name, operands[0]);
  return operands.size() == 2 ? builder.binary(name, operands[0], operands[1])
                              : Number();
}

} // namespace mlir::loopy
