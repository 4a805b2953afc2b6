// What the compiler and the Vulkan driver agree on.

#ifndef LOOPYDIALECT_RUNTIME_VULKANINTERFACE_H
#define LOOPYDIALECT_RUNTIME_VULKANINTERFACE_H

#include <cstddef>
#include <string_view>

namespace mlir::loopy::vulkan {

// The push constants of an entry point are 64-bit slots.

/// The address of a 32-bit flag that is set when the device cuts a loop short.
constexpr size_t flagSlot = 0;
/// The address of the constant tables.
constexpr size_t tablesSlot = 1;
/// From here on each argument has a slot: an array's address, or a scalar in
/// the low bits. If they do not all fit, this is the address of their slots.
constexpr size_t firstArgumentSlot = 2;
/// 128 bytes, which every device has.
constexpr size_t slotCount = 16;

constexpr bool fitInPushConstants(size_t arguments) {
  return firstArgumentSlot + arguments <= slotCount;
}

// The images of a program. The driver takes the first module whose features the
// device has.

/// A SPIR-V module.
constexpr std::string_view moduleImage = "module";
/// What the module before it needs, one name a line.
constexpr std::string_view featuresImage = "features";
constexpr std::string_view tablesImage = "tables";

} // namespace mlir::loopy::vulkan

#endif // LOOPYDIALECT_RUNTIME_VULKANINTERFACE_H
