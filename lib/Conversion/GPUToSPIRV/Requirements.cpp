// Finds what a finished module asks of a device. Upstream's deduction knows
// neither physical storage buffers nor 64-bit atomics.

#include "Stages.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVTypes.h"

#include <set>

namespace mlir::loopy::shader {

using spirv::Capability;
using spirv::Extension;

namespace {

class Requirements {
public:
  void need(Capability capability, const Twine &feature = {}) {
    capabilities.insert(capability);
    if (!feature.isTriviallyEmpty())
      features.insert(feature.str());
  }

  void addType(Type type);
  void addAtomic(Operation *op);

  std::set<Capability> capabilities;
  std::set<std::string> features;
  std::set<int32_t> floatWidths;
};

} // namespace

void Requirements::addType(Type type) {
  if (auto pointer = dyn_cast<spirv::PointerType>(type)) {
    Type target = pointer.getPointeeType();
    if (pointer.getStorageClass() ==
        spirv::StorageClass::PhysicalStorageBuffer) {
      if (target.getIntOrFloatBitWidth() == 8)
        need(Capability::StorageBuffer8BitAccess, "storageBuffer8BitAccess");
      if (target.getIntOrFloatBitWidth() == 16)
        need(Capability::StorageBuffer16BitAccess, "storageBuffer16BitAccess");
    }
    addType(target);
  }
  if (auto array = dyn_cast<spirv::ArrayType>(type))
    addType(array.getElementType());
  if (type.isInteger(8))
    need(Capability::Int8, "shaderInt8");
  if (type.isInteger(16))
    need(Capability::Int16, "shaderInt16");
  if (type.isF64())
    need(Capability::Float64, "shaderFloat64");
  if (type.isF32() || type.isF64())
    floatWidths.insert(int32_t(type.getIntOrFloatBitWidth()));
}

void Requirements::addAtomic(Operation *op) {
  auto pointer = cast<spirv::PointerType>(op->getOperand(0).getType());
  StringRef prefix = pointer.getStorageClass() == spirv::StorageClass::Workgroup
                         ? "shaderShared"
                         : "shaderBuffer";
  Type type = pointer.getPointeeType();
  if (type.isInteger(64))
    need(Capability::Int64Atomics, prefix + "Int64Atomics");
  if (type.isF32())
    need(Capability::AtomicFloat32AddEXT, prefix + "Float32AtomicAdd");
  if (type.isF64())
    need(Capability::AtomicFloat64AddEXT, prefix + "Float64AtomicAdd");
}

static Requirements collect(spirv::ModuleOp module) {
  Requirements requirements;
  DenseSet<Type> types;
  module.walk([&](Operation *op) {
    types.insert_range(op->getResultTypes());
    if (auto function = dyn_cast<spirv::FuncOp>(op))
      types.insert_range(function.getArgumentTypes());
    if (op->getName().getStringRef().contains("Atomic"))
      requirements.addAtomic(op);
  });
  for (Type type : types)
    requirements.addType(type);
  requirements.need(Capability::Int64);
  return requirements;
}

static void addExecutionMode(spirv::ModuleOp module, spirv::ExecutionMode mode,
                             ArrayRef<int32_t> operands) {
  for (spirv::EntryPointOp entry : module.getOps<spirv::EntryPointOp>()) {
    ImplicitLocOpBuilder b(entry.getLoc(), module.getContext());
    b.setInsertionPointAfter(entry);
    spirv::ExecutionModeOp::create(b, entry.getFn(), mode,
                                   b.getI32ArrayAttr(operands));
  }
}

/// Without these marks a Vulkan driver may reassociate, and assume that there
/// are no infinities and NaNs.
static void demandExactFloats(spirv::ModuleOp module,
                              Requirements &requirements) {
  auto mark = StringAttr::get(module.getContext(), "no_contraction");
  module.walk([&](Operation *op) {
    if (isa<spirv::FAddOp, spirv::FSubOp, spirv::FMulOp, spirv::FDivOp,
            spirv::GLFmaOp>(op))
      op->setDiscardableAttr(mark, UnitAttr::get(module.getContext()));
  });
  for (int32_t width : requirements.floatWidths) {
    requirements.need(Capability::SignedZeroInfNanPreserve,
                      "shaderSignedZeroInfNanPreserveFloat" + Twine(width));
    addExecutionMode(module, spirv::ExecutionMode::SignedZeroInfNanPreserve,
                     width);
  }
}

void declareRequirements(spirv::ModuleOp module, Translation &translation) {
  Requirements requirements = collect(module);
  if (translation.isVulkan()) {
    requirements.need(Capability::Shader);
    requirements.need(Capability::PhysicalStorageBufferAddresses);
    requirements.need(Capability::VulkanMemoryModel);
    demandExactFloats(module, requirements);
  } else {
    requirements.need(Capability::Kernel);
    requirements.need(Capability::Addresses);
    addExecutionMode(module, spirv::ExecutionMode::ContractionOff, {});
  }

  constexpr std::pair<Capability, Extension> providers[] = {
      {Capability::PhysicalStorageBufferAddresses,
       Extension::SPV_KHR_physical_storage_buffer},
      {Capability::VulkanMemoryModel, Extension::SPV_KHR_vulkan_memory_model},
      {Capability::SignedZeroInfNanPreserve, Extension::SPV_KHR_float_controls},
      {Capability::StorageBuffer8BitAccess, Extension::SPV_KHR_8bit_storage},
      {Capability::AtomicFloat32AddEXT,
       Extension::SPV_EXT_shader_atomic_float_add},
      {Capability::AtomicFloat64AddEXT,
       Extension::SPV_EXT_shader_atomic_float_add}};
  SetVector<Extension> extensions;
  for (auto [capability, extension] : providers)
    if (requirements.capabilities.count(capability) != 0)
      extensions.insert(extension);
  module.setVceTripleAttr(spirv::VerCapExtAttr::get(
      translation.isVulkan() ? spirv::Version::V_1_3 : spirv::Version::V_1_0,
      llvm::to_vector(requirements.capabilities), extensions.getArrayRef(),
      module.getContext()));
  translation.result.features.assign(requirements.features.begin(),
                                     requirements.features.end());
}

} // namespace mlir::loopy::shader
