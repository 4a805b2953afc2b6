// What the scheduler and the statistics know about a processor.

#include "LoopyDialect/Analysis/Machine.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"

namespace mlir::loopy {

static bool hasWideVectors(StringRef chip) {
  if (chip.empty() || chip == "native")
    return llvm::sys::getHostCPUFeatures().lookup("avx512f");
  return llvm::is_contained<std::initializer_list<StringRef>>(
      {"x86-64-v4", "znver4", "znver5", "skylake-avx512", "cascadelake",
       "icelake-server", "sapphirerapids", "emeraldrapids", "graniterapids"},
      chip);
}

ArrayRef<Machine> Machine::getKnown() {
  static const Machine machines[] = {
      {"sm_70", true, 80, 1024, 48 << 10, 16, 9e11, 15.7e12, 7.8e12, 4e-6},
      {"sm_80", true, 108, 1024, 96 << 10, 16, 1.9e12, 19.5e12, 9.7e12, 3e-6},
      {"sm_90", true, 132, 1024, 96 << 10, 16, 3.35e12, 67e12, 34e12, 3e-6},
      {"h200", true, 132, 1024, 96 << 10, 16, 4.8e12, 67e12, 34e12, 3e-6},
      {"gfx90a", true, 110, 1024, 64 << 10, 16, 1.6e12, 24e12, 24e12, 5e-6},
      {"gfx942", true, 304, 1024, 64 << 10, 16, 5.3e12, 163e12, 82e12, 5e-6},
      {"gpu", true, 64, 256, 32 << 10, 16, 5e11, 1e13, 3e11, 1e-5},
      {"x86-64-v3", false, 8, 1024, 1 << 20, 32, 5e10, 64e10, 32e10, 2e-6},
      {"x86-64-v4", false, 8, 1024, 1 << 20, 64, 5e10, 128e10, 64e10, 2e-6}};
  return machines;
}

/// The known chip that is most like `chip`. Empty for an unknown target.
static StringRef findNearest(StringRef target, StringRef chip) {
  if (target == "cpu" || target == "c" || target == "openmp")
    return hasWideVectors(chip) ? "x86-64-v4" : "x86-64-v3";
  if (target == "hip")
    return chip.empty() || chip >= "gfx94" ? "gfx942" : "gfx90a";
  if (target == "vulkan" || target == "opencl" || target == "openacc" ||
      target == "openmp-target")
    return "gpu";
  if (target != "cuda")
    return "";
  unsigned version = 80;
  if (chip.consume_front("sm_"))
    chip.consumeInteger(10, version);
  return version >= 90 ? "sm_90" : version >= 80 ? "sm_80" : "sm_70";
}

std::optional<Machine> Machine::find(StringRef target, StringRef chip) {
  StringRef name = findNearest(target, chip);
  for (const Machine &machine : getKnown())
    if (machine.name == name)
      return machine;
  return std::nullopt;
}

} // namespace mlir::loopy
