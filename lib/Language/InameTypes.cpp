// The types that inames have as values.

#include "LoopyDialect/Language/Types.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy::knl {

bool fitsInt32(KernelSets &sets, const isl::PwAff &function, isl::Set points) {
  if (!function)
    return false;
  auto between = [&](int64_t least, const isl::PwAff &value, int64_t most) {
    return isl::le(sets.constant(least), value) &
           isl::le(value, sets.constant(most));
  };
  isl::Set fits = between(INT32_MIN, function, INT32_MAX);
  for (const isl::Id &id : isl::usedParameters(points & fits)) {
    VariableOp variable = asVariable(KernelSets::valueOf(id));
    if (!variable || variable.getDtype().isInteger(64))
      continue;
    unsigned width = variable.getDtype().getIntOrFloatBitWidth();
    points =
        points & (variable.getDtype().isUnsignedInteger()
                      ? between(0, sets.of(variable), llvm::maxUIntN(width))
                      : between(llvm::minIntN(width), sets.of(variable),
                                llvm::maxIntN(width)));
  }
  return isl::isSubset(points & sets.assumptions(), fits) == isl::Answer::Yes;
}

static DomainOp findDomain(Value iname) {
  for (OpOperand &use : iname.getUses())
    if (auto domain = dyn_cast<DomainOp>(use.getOwner());
        domain && use.getOperandNumber() < domain.getInames().size())
      return domain;
  return {};
}

bool InameTypes::needsWideInames(DomainOp domain) const {
  for (Value parameter : domain.getParameters())
    if (asVariable(parameter).getDtype().isInteger(64) &&
        !ignored.contains(parameter))
      return true;
  for (StringRef text = domain.getSet().getText(); !text.empty();) {
    text = text.drop_until(llvm::isAlnum);
    StringRef digits = text.take_while(llvm::isDigit);
    if (int32_t value; !digits.empty() && digits.getAsInteger(10, value))
      return true;
    text = text.drop_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
  }
  return false;
}

/// Whether the domain only compares inames, literals and signed parameters,
/// which saves asking isl.
static bool hasNoArithmetic(DomainOp domain) {
  StringRef text = domain.getSet().getText().split('{').second;
  auto isProduct = [](char a, char b) {
    return llvm::isDigit(a) && llvm::isAlpha(b);
  };
  return text.find_first_of("+-*/") == StringRef::npos &&
         std::adjacent_find(text.begin(), text.end(), isProduct) ==
             text.end() &&
         llvm::none_of(domain.getParameters(), [](Value parameter) {
           return !asVariable(parameter).getDtype().isSignlessInteger(32);
         });
}

SourceType InameTypes::lookup(Value iname) {
  SourceType &type = known[iname];
  if (type.dtype)
    return type;
  llvm::SmallSetVector<Value, 8> related;
  related.insert(iname);
  bool isWide = false, fits = true;
  for (size_t i = 0; i < related.size() && !isWide; ++i)
    if (DomainOp domain = findDomain(related[i])) {
      isWide = needsWideInames(domain);
      fits &= hasNoArithmetic(domain);
      related.insert_range(domain.getOuter());
    }
  if (!isWide && !fits) {
    if (!sets || !sets->domainOf(iname))
      sets.emplace(asIname(iname).getParentOp());
    fits = fitsInt32(*sets, sets->of(iname), sets->instances(iname));
  }
  return type = {IntegerType::get(iname.getContext(), isWide ? 64 : 32), false,
                 isWide || fits ? Origin::Size : Origin::Exact};
}

} // namespace mlir::loopy::knl
