# Each layer may use the ones above it.
add_subdirectory(Runtime)
loopy_add_library(Polyhedral)
loopy_add_library(Dialect LoopyPolyhedral)
loopy_add_library(Analysis LoopyDialect)
loopy_add_library(Language LoopyAnalysis)
loopy_add_library(Transforms LoopyLanguage)
loopy_add_library(Conversion LoopyTransforms)
loopy_add_library(Target LoopyConversion LoopyRuntime LoopyRuntimeFiles)
loopy_add_library(Tools LoopyTarget)

set_source_files_properties(Conversion/LLVMCommon/Workspace.cpp PROPERTIES
  COMPILE_DEFINITIONS LOOPY_LLVM_TOOLS_FOLDER="${LLVM_TOOLS_BINARY_DIR}")
