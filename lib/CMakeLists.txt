# Each layer may use the ones above it.
add_subdirectory(Runtime)
loopy_add_library(Polyhedral)
loopy_add_library(Dialect LoopyPolyhedral)
loopy_add_library(Analysis LoopyDialect)
loopy_add_library(Language LoopyAnalysis)
loopy_add_library(Transforms LoopyLanguage WITH Finalize CodeGen Scheduler)
loopy_add_library(Conversion LoopyTransforms)
loopy_add_library(Target LoopyConversion LoopyRuntime LoopyRuntimeFiles)
loopy_add_library(TransformOps LoopyConversion)
loopy_add_library(Tools LoopyTarget LoopyTransformOps)

set_source_files_properties(Conversion/LLVMCommon/Workspace.cpp PROPERTIES
  COMPILE_DEFINITIONS LOOPY_LLVM_TOOLS_FOLDER="${LLVM_TOOLS_BINARY_DIR}")

add_library(LoopyMLIR INTERFACE)
target_link_libraries(LoopyMLIR INTERFACE LoopyTools)
loopy_export(LoopyMLIR LoopyMLIR)

# loopy_add_shared(Plugin MODULE) builds LoopyPlugin from Plugin/, with all that it needs of the libraries above.
function(loopy_add_shared folder kind)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(Loopy${folder} ${kind} ${sources})
  loopy_configure_target(Loopy${folder} LoopyTools)
  # A sanitizer's runtime comes from the program that loads the library.
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(Loopy${folder} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(Loopy${folder} PROPERTIES DEFINE_SYMBOL "" INTERFACE_LINK_LIBRARIES "")
  loopy_export(Loopy${folder} ${folder})
endfunction()

loopy_add_shared(Plugin MODULE)
set_target_properties(LoopyPlugin PROPERTIES PREFIX "")
set_source_files_properties(Plugin/Plugin.cpp PROPERTIES COMPILE_DEFINITIONS LOOPY_VERSION="${PROJECT_VERSION}")

# libMLIR leaves out MLIR's own C API. Its archive is named by path, as its target would bring a second, static MLIR.
loopy_add_shared(CAPI SHARED)
target_link_options(LoopyCAPI PRIVATE LINKER:--whole-archive,$<TARGET_FILE:MLIRCAPIIR>,--no-whole-archive)
set_target_properties(LoopyCAPI PROPERTIES
  INTERFACE_COMPILE_FEATURES "" SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
