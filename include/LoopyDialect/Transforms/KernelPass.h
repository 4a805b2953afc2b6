// What the passes on kernels share.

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

/// Runs `transform` for a pass that is nested on `kernel`, and so may touch
/// nothing else: it gets a module of copies. Of several kernels it skips those
/// that the option `chosen` does not name, or else that `applies` rejects.
LogicalResult runNested(KernelOp kernel, StringRef pass, StringRef chosen,
                        function_ref<bool(KernelOp)> applies,
                        function_ref<LogicalResult(ModuleOp)> transform);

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

  LogicalResult runOnModule(ModuleOp module) {
    if (optionError.empty())
      return transformModule(module);
    return emitError(optionLocation(module))
           << "wrong option of --" << this->getArgument() << ": "
           << optionError;
  }

  void runOnOperation() override {
    if (failed(runOnModule(cast<ModuleOp>(Pass::getOperation()))))
      this->signalPassFailure();
  }

  std::string optionError;
};

/// One with the option `kernel`, which can be nested on kernels too.
template <typename Base>
class NestablePass : public ModulePass<Base> {
public:
  using ModulePass<Base>::ModulePass;

protected:
  virtual bool isFor(KernelOp) { return true; }

private:
  bool canScheduleOn(RegisteredOperationName name) const final {
    return name.getTypeID() == TypeID::get<ModuleOp>() ||
           name.getTypeID() == TypeID::get<KernelOp>();
  }

  void runOnOperation() final {
    auto op = dyn_cast<KernelOp>(this->getOperation());
    if (!op)
      return ModulePass<Base>::runOnOperation();
    if (failed(runNested(
            op, this->getArgument(), this->kernel,
            [&](KernelOp each) {
              return !this->optionError.empty() || isFor(each);
            },
            [&](ModuleOp module) { return this->runOnModule(module); })))
      this->signalPassFailure();
  }
};

} // namespace mlir::loopy

#endif
