// The dialect and pass plugin for stock `mlir-opt`.

#include "LoopyDialect/Tools/Registration.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

using namespace mlir;

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Loopy", LOOPY_VERSION,
          [](DialectRegistry *registry) {
            loopy::registerLoopyDialect(*registry);
            loopy::registerLoopyPasses();
          }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Loopy", LOOPY_VERSION,
          loopy::registerLoopyPasses};
}
