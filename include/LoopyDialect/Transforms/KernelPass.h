// The base of the passes that apply a transformation to kernels.

#ifndef LOOPYDIALECT_TRANSFORMS_KERNELPASS_H
#define LOOPYDIALECT_TRANSFORMS_KERNELPASS_H

#include "LoopyDialect/Dialect/Names.h"
#include "mlir/Pass/Pass.h"

namespace mlir::loopy {

/// The kernel or function called `name`. A miss is an error with a suggestion.
KernelOp requireKernel(ModuleOp module, StringRef name);

/// The kernel called `name`; or, if that is empty, those that `applies`
/// accepts; or, if it accepts none, the first, whose transformation will say
/// what it lacks.
FailureOr<SmallVector<KernelOp>>
chooseKernels(ModuleOp module, StringRef name,
              function_ref<bool(KernelOp)> applies);

/// Whether `query` is empty, malformed, or matches an instruction of `kernel`.
bool hasMatch(KernelOp kernel, StringRef query);

/// Where a pass's wrong option is reported: at the first kernel.
Location optionLocation(ModuleOp module);

/// Wraps a generated pass base so that options which do not parse are reported
/// at the kernel, when the pass runs.
template <typename Base>
class ModulePass : public Base {
public:
  using Base::Base;

  LogicalResult
  initializeOptions(StringRef options,
                    function_ref<LogicalResult(const Twine &)>) override {
    auto keep = [&](const Twine &message) {
      std::string text = message.str();
      StringRef cause = StringRef(text).trim();
      cause.consume_front("<Pass-Options-Parser>: ");
      optionError = cause.str();
      return failure();
    };
    if (failed(Base::initializeOptions(options, keep)) && optionError.empty())
      optionError = "a value in '" + options.str() + "' has the wrong form";
    return success();
  }

protected:
  virtual LogicalResult transformModule(ModuleOp module) = 0;

private:
  void runOnOperation() final {
    ModuleOp module = this->getOperation();
    if (!optionError.empty())
      emitError(optionLocation(module))
          << "wrong option of --" << this->getArgument() << ": " << optionError;
    if (!optionError.empty() || failed(transformModule(module)))
      this->signalPassFailure();
  }

  std::string optionError;
};

/// A pass defined with `Loopy_Pass`. It drops the schedule of each kernel that
/// it applies to, and calls `transform`.
template <typename Base>
class KernelPass : public ModulePass<Base> {
public:
  using ModulePass<Base>::ModulePass;

protected:
  /// Whether `kernel` has what the options name.
  virtual bool appliesTo(KernelOp kernel) { return true; }
  virtual LogicalResult transform(KernelOp kernel) = 0;

private:
  LogicalResult transformModule(ModuleOp module) final {
    auto kernels = chooseKernels(module, this->kernel,
                                 [&](KernelOp op) { return appliesTo(op); });
    if (failed(kernels))
      return failure();
    for (KernelOp op : *kernels) {
      if (ScheduleOp schedule = op.getSchedule())
        schedule.erase();
      if (failed(transform(op)))
        return failure();
    }
    return success();
  }
};

} // namespace mlir::loopy

#endif
