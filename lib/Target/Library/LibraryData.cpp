// Joins host code to the runtime in LLVM IR: the stubs, the entry points, and
// the `loopy_library` of lib/Runtime/Library.h.

#include "Header.h"
#include "HostCode.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace mlir::loopy {
namespace {

/// Where an entry point finds a parameter: in which argument, at which byte.
struct Source {
  unsigned argument;
  unsigned offset;
};

/// These also serve a kernel that runs without a `Call`.
constexpr StringLiteral getFaultRecord = "loopyGetFaultRecord",
                        getArrayBytes = "loopyGetArrayBytes";

/// Whether `entry` needs a `Call`.
bool reachesRuntime(llvm::Function *entry) {
  SetVector<llvm::Function *> functions;
  functions.insert(entry);
  for (size_t next = 0; next < functions.size(); ++next) {
    for (llvm::User *user : functions[next]->getArg(0)->users()) {
      auto *call = dyn_cast<llvm::CallInst>(user);
      llvm::Function *callee = call ? call->getCalledFunction() : nullptr;
      if (callee && (callee->getName() == getFaultRecord ||
                     callee->getName() == getArrayBytes))
        continue;
      if (!callee || callee->isDeclaration())
        return true;
      functions.insert(callee);
    }
  }
  return false;
}

class LibraryBuilder {
public:
  LibraryBuilder(llvm::Module &module, LibraryParts &parts)
      : module(module), parts(parts), b(module.getContext()),
        pointer(b.getPtrTy()) {}

  LogicalResult build(Location loc) {
    for (const RuntimeStub &stub : parts.stubs)
      defineStub(stub);
    SmallVector<llvm::Constant *> entries;
    for (const runtime::Signature &kernel : parts.description.kernels) {
      llvm::Function *host = module.getFunction(getHostName(kernel.name));
      std::optional<SmallVector<Source>> sources = findSources(kernel, *host);
      if (!sources)
        return emitError(loc) << "the passes changed the parameters of kernel '"
                              << kernel.name << "'";
      entries.push_back(createUnpacker(*host, 1, *sources));
    }
    for (llvm::GlobalObject &object : module.global_objects())
      if (!object.isDeclaration())
        object.setLinkage(llvm::GlobalValue::InternalLinkage);
    llvm::Constant *library = createLibrary(entries);
    exportLibrary(parts.isReference ? "loopy_open_reference" : "loopy_open",
                  library);
    if (parts.isReference)
      return success();
    for (auto [kernel, entry] : llvm::zip(parts.description.kernels, entries)) {
      exportLibrary(getLibraryFunctionName(kernel.name), library);
      exportIfStandalone(kernel.name, cast<llvm::Function>(entry));
    }
    return success();
  }

private:
  llvm::Function *startFunction(const Twine &name, llvm::Type *result,
                                ArrayRef<llvm::Type *> parameters) {
    return start(llvm::Function::Create(
        llvm::FunctionType::get(result, parameters, false),
        llvm::GlobalValue::ExternalLinkage, name, module));
  }

  llvm::Function *start(llvm::Function *function) {
    b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", function));
    return function;
  }

  void returnCall(llvm::FunctionCallee callee, ArrayRef<llvm::Value *> values) {
    llvm::Value *result = b.CreateCall(callee, values);
    if (result->getType()->isVoidTy())
      b.CreateRetVoid();
    else
      b.CreateRet(result);
  }

  void returnRuntimeCall(StringRef name, ArrayRef<llvm::Value *> values) {
    auto types = llvm::map_to_vector(
        values, [](llvm::Value *value) { return value->getType(); });
    auto *type =
        llvm::FunctionType::get(b.getCurrentFunctionReturnType(), types, false);
    returnCall(module.getOrInsertFunction(name, type), values);
  }

  /// An array on the stack that holds `values`.
  llvm::Value *storeAll(llvm::Type *type, ArrayRef<llvm::Value *> values) {
    llvm::Value *array = b.CreateAlloca(type, b.getInt32(values.size()));
    for (auto [position, value] : llvm::enumerate(values))
      b.CreateStore(value, b.CreateConstGEP1_32(type, array, position));
    return array;
  }

  /// A function that passes its first `kept` parameters on to `callee`, and
  /// takes the others from a list of addresses.
  llvm::Function *createUnpacker(llvm::Function &callee, unsigned kept,
                                 ArrayRef<Source> sources) {
    ArrayRef<llvm::Type *> types = callee.getFunctionType()->params();
    SmallVector<llvm::Type *> parameters(types.take_front(kept));
    parameters.push_back(pointer);
    llvm::Function *function =
        startFunction(callee.getName() + ".entry", b.getVoidTy(), parameters);
    SmallVector<llvm::Value *> values(
        llvm::make_pointer_range(function->args()));
    llvm::Value *list = values.pop_back_val();
    for (auto [type, source] : llvm::zip(types.drop_front(kept), sources)) {
      llvm::Value *address = b.CreateLoad(
          pointer, b.CreateConstGEP1_32(pointer, list, source.argument));
      values.push_back(b.CreateAlignedLoad(
          type, b.CreatePtrAdd(address, b.getInt64(source.offset)),
          llvm::Align(1)));
    }
    // Inlined, a large body would be optimized twice.
    callee.addFnAttr(llvm::Attribute::NoInline);
    returnCall(&callee, values);
    return function;
  }

  /// Nothing if `host` does not take what `kernel` describes.
  std::optional<SmallVector<Source>>
  findSources(const runtime::Signature &kernel, const llvm::Function &host) {
    SmallVector<Source> sources;
    for (auto [position, argument] : llvm::enumerate(kernel.arguments)) {
      bool isPair = !argument.isArray &&
                    argument.type->kind == runtime::DType::Kind::Complex;
      unsigned count = isPair ? 2 : 1;
      unsigned bytes = argument.type->bytes / count;
      for (unsigned part = 0; part < count; ++part) {
        sources.push_back({static_cast<unsigned>(position), part * bytes});
        if (sources.size() >= host.arg_size())
          return std::nullopt;
        llvm::Type *type = host.getArg(sources.size())->getType();
        if (argument.isArray ? !type->isPointerTy()
                             : type->getPrimitiveSizeInBits() != bytes * 8)
          return std::nullopt;
      }
    }
    if (sources.size() + 1 != host.arg_size())
      return std::nullopt;
    return sources;
  }

  /// Makes each caller return at once if `stub` gives zero.
  void returnOnFailure(llvm::Function &stub) {
    for (llvm::User *user : stub.users()) {
      auto *call = cast<llvm::Instruction>(user);
      b.SetInsertPoint(call->getNextNode());
      llvm::Value *hasFailed = b.CreateIsNull(call);
      llvm::Instruction *end = llvm::SplitBlockAndInsertIfThen(
          hasFailed, b.GetInsertPoint(), /*Unreachable=*/true);
      b.SetInsertPoint(end);
      llvm::Type *type = b.getCurrentFunctionReturnType();
      b.CreateRet(type->isVoidTy() ? nullptr
                                   : llvm::Constant::getNullValue(type));
      end->eraseFromParent();
    }
  }

  void defineLaunch(llvm::Function *function, StringRef runtimeName,
                    llvm::Value *what, unsigned sizeCount) {
    start(function)->addFnAttr(llvm::Attribute::NoInline);
    SmallVector<llvm::Value *> values(
        llvm::make_pointer_range(function->args()));
    SmallVector<llvm::Value *> addresses;
    for (llvm::Value *value : llvm::drop_begin(values, 1 + sizeCount))
      addresses.push_back(storeAll(value->getType(), value));
    llvm::Value *sizes =
        storeAll(b.getInt64Ty(), ArrayRef(values).slice(1, sizeCount));
    returnRuntimeCall(runtimeName,
                      {values[0], what, sizes, storeAll(pointer, addresses)});
  }

  llvm::Function *createGroupFunction(llvm::Function &body) {
    constexpr unsigned callAndRange = 3;
    SmallVector<Source> sources;
    for (unsigned i = callAndRange; i < body.arg_size(); ++i)
      sources.push_back({i - callAndRange, 0});
    return createUnpacker(body, callAndRange, sources);
  }

  void defineStub(const RuntimeStub &stub) {
    llvm::Function *function = module.getFunction(stub.name);
    if (stub.kind != RuntimeStub::Kind::Release &&
        stub.kind != RuntimeStub::Kind::HopperUnits &&
        stub.kind != RuntimeStub::Kind::ArrayBytes)
      returnOnFailure(*function);
    switch (stub.kind) {
    case RuntimeStub::Kind::Allocate:
      start(function);
      returnRuntimeCall("loopyAllocate",
                        {function->getArg(0), function->getArg(1)});
      module.getFunction("loopyAllocate")->setReturnDoesNotAlias();
      return;
    case RuntimeStub::Kind::Release:
      start(function);
      return returnRuntimeCall("loopyRelease",
                               {function->getArg(0), function->getArg(1)});
    case RuntimeStub::Kind::FaultRecord:
      start(function);
      return returnRuntimeCall(getFaultRecord, {function->getArg(0)});
    case RuntimeStub::Kind::ArrayBytes:
      start(function);
      return returnRuntimeCall(getArrayBytes,
                               {function->getArg(0), function->getArg(1)});
    case RuntimeStub::Kind::HopperUnits:
      start(function);
      return returnRuntimeCall("loopyCountHopperUnits", {function->getArg(0)});
    case RuntimeStub::Kind::Launch:
      return defineLaunch(function, "loopyLaunch", b.getInt64(stub.function),
                          6);
    case RuntimeStub::Kind::RunGroups:
      return defineLaunch(function, "loopyRunGroups",
                          createGroupFunction(*module.getFunction(stub.body)),
                          1);
    }
  }

  llvm::GlobalVariable *createData(llvm::Constant *value, const Twine &name) {
    auto *data = new llvm::GlobalVariable(module, value->getType(), true,
                                          llvm::GlobalValue::PrivateLinkage,
                                          value, "library." + name);
    data->setAlignment(llvm::Align(16));
    return data;
  }

  llvm::Constant *createText(StringRef text, const Twine &name) {
    return createData(llvm::ConstantDataArray::getString(b.getContext(), text),
                      name);
  }

  llvm::Constant *createTable(ArrayRef<llvm::Constant *> items,
                              const Twine &name) {
    auto *type = llvm::ArrayType::get(pointer, items.size());
    return createData(llvm::ConstantArray::get(type, items), name);
  }

  llvm::Constant *createLibrary(ArrayRef<llvm::Constant *> entries) {
    SmallVector<llvm::Constant *> images;
    for (const DeviceCode::Image &image : parts.code.images)
      images.push_back(createText(image.bytes, "image"));
    llvm::Value *driver =
        module.getOrInsertFunction(parts.target.driverFactory, pointer)
            .getCallee();
    llvm::GlobalVariable *library = createData(
        llvm::ConstantStruct::getAnon(
            {b.getInt32(runtime::libraryVersion),
             createText(runtime::printDescription(parts.description),
                        "description"),
             cast<llvm::Constant>(driver), createTable(entries, "entries"),
             createTable(images, "images"),
             llvm::ConstantPointerNull::get(pointer)}),
        "data");
    library->setConstant(false);
    return library;
  }

  void exportLibrary(const Twine &name, llvm::Constant *library) {
    startFunction(name, pointer, {});
    b.CreateRet(library);
  }

  void exportIfStandalone(const std::string &kernel, llvm::Function *entry) {
    if (!parts.description.runsOnHost || parts.description.flushDenormals ||
        reachesRuntime(entry))
      return;
    llvm::Function *function =
        startFunction(getUncheckedEntryName(kernel), b.getVoidTy(), pointer);
    returnCall(entry,
               {llvm::ConstantPointerNull::get(pointer), function->getArg(0)});
    parts.standalone.insert(kernel);
  }

  llvm::Module &module;
  LibraryParts &parts;
  llvm::IRBuilder<> b;
  llvm::PointerType *pointer;
};

} // namespace

LogicalResult addLibraryData(llvm::Module &module, LibraryParts &parts,
                             Location loc) {
  return LibraryBuilder(module, parts).build(loc);
}

} // namespace mlir::loopy
