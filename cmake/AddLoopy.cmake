# How the project's libraries and commands are compiled and linked.

find_program(LOOPY_CCACHE ccache)
if(LOOPY_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without the first two, each miss preprocesses the source and hashes the precompiled header again.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_DEPEND=1 CCACHE_INODECACHE=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${LOOPY_CCACHE})
endif()

# libstdc++ 12 calls a deprecated function in its own std::stable_sort.
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
                    -Wno-deprecated-declarations
                    $<$<BOOL:${LOOPY_WARNINGS_AS_ERRORS}>:-Werror>
                    "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:SHELL:-Xclang -fno-pch-timestamp>")

# A plugin cannot choose its isl: every call binds to the copy that its host has loaded, which is libLLVM's if that has
# one. Linking ours as well would mix the two, so a MODULE library then gets only libLLVM's.
include(CheckLibraryExists)
get_target_property(llvm_library LLVM LOCATION)
check_library_exists(${llvm_library} isl_version "" LOOPY_LLVM_EXPORTS_ISL)
set(LOOPY_ISL LoopyMLIR::isl)
if(LOOPY_LLVM_EXPORTS_ISL)
  set(LOOPY_ISL $<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,MODULE_LIBRARY>>:LoopyMLIR::isl>)
endif()

# Gives `target` the project's and MLIR's headers.
function(loopy_use_mlir target)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
  target_include_directories(${target} SYSTEM PUBLIC
    "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include;${LLVM_INCLUDE_DIRS};${MLIR_INCLUDE_DIRS}>")
  target_compile_features(${target} INTERFACE cxx_std_17)
  target_compile_options(${target} PRIVATE -fno-exceptions -fvisibility-inlines-hidden)
  # libLLVM exports Polly's copy of isl, so ours must come first.
  foreach(library ${LOOPY_ISL} MLIR LLVM)
    target_link_libraries(${target} PUBLIC $<$<NOT:$<BOOL:$<TARGET_PROPERTY:LOOPY_STATIC>>>:${library}>)
  endforeach()
endfunction()

# Makes the program `target` carry MLIR, LLVM, isl and the C++ library, at a fixed address. Loading and relocating their
# shared forms takes longer than compiling a small kernel. The archives are named by path, as their targets would bring
# libLLVM.so.
function(loopy_link_statically target)
  file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
  list(FILTER archives EXCLUDE REGEX "CAPI|Test[^/]*$")
  set_target_properties(${target} PROPERTIES LOOPY_STATIC ON INSTALL_RPATH_USE_LINK_PATH OFF)
  target_include_directories(${target} SYSTEM PRIVATE ${LOOPY_ISL_INCLUDE_DIR})
  # Nothing else puts them after all of the project's libraries. It holds for the caller's folder.
  list(JOIN archives " " archives)
  set(CMAKE_CXX_STANDARD_LIBRARIES
      "-Wl,--start-group ${archives} -Wl,--end-group -l:libisl.a -l:libgmp.a -l:libz.so.1 -l:libzstd.so.1"
      PARENT_SCOPE)
  target_link_options(${target} PRIVATE -no-pie -static-libstdc++ -static-libgcc LINKER:--gc-sections)
endfunction()

# Offers `target` to other projects as LoopyMLIR::`name`, from the build tree and when installed.
function(loopy_export target name)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY LOOPY_EXPORTS ${target})
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE)
    add_executable(LoopyMLIR::${name} ALIAS ${target})
  else()
    add_library(LoopyMLIR::${name} ALIAS ${target})
  endif()
endfunction()

# Upstream's headers and the generated ops take ten times longer to parse than a typical source file.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(LoopyPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
loopy_use_mlir(LoopyPrecompiled)
target_precompile_headers(LoopyPrecompiled PRIVATE
  <llvm/ADT/MapVector.h> <llvm/ADT/StringExtras.h> <llvm/ADT/TypeSwitch.h>
  <llvm/Support/FormatVariadic.h> <llvm/Support/JSON.h>
  <mlir/Dialect/Arith/IR/Arith.h> <mlir/Dialect/Complex/IR/Complex.h>
  <mlir/Dialect/Func/IR/FuncOps.h> <mlir/Dialect/GPU/IR/GPUDialect.h>
  <mlir/Dialect/LLVMIR/LLVMDialect.h> <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h> <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Vector/IR/VectorOps.h> <mlir/IR/DialectImplementation.h>
  <mlir/IR/IRMapping.h> <mlir/IR/Matchers.h> <mlir/Pass/Pass.h> <mlir/Pass/PassManager.h>
  <mlir/Dialect/SPIRV/IR/SPIRVOps.h> <mlir/Transforms/DialectConversion.h>
  <LoopyDialect/Dialect/Loopy.h> <LoopyDialect/Polyhedral/Isl.h>)
add_dependencies(LoopyPrecompiled LoopyIncGen)

function(loopy_configure_target target)
  target_link_libraries(${target} PUBLIC ${ARGN})
  loopy_use_mlir(${target})
  target_precompile_headers(${target} REUSE_FROM LoopyPrecompiled)
  add_dependencies(${target} LoopyIncGen)
endfunction()

# loopy_add_library(Analysis LoopyDialect) builds LoopyAnalysis from the sources under Analysis/, and under the folders
# that follow WITH.
function(loopy_add_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 library "" "" WITH)
  set(patterns ${folder} ${library_WITH})
  list(TRANSFORM patterns APPEND /*.cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(Loopy${folder} STATIC ${sources})
  loopy_configure_target(Loopy${folder} ${library_UNPARSED_ARGUMENTS})
  loopy_export(Loopy${folder} ${folder})
endfunction()

# loopy_add_command(try-schedule LoopyTools) builds a command from the current folder's sources.
function(loopy_add_command name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  loopy_configure_target(${name} ${ARGN})
  # The precompiled header is built as -fPIC, and -fPIE would not match it.
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${name} PRIVATE -fPIC)
endfunction()

# Builds a command that starts loopy-opt under its own name.
function(loopy_add_forwarder name)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/tools/common/Forward.c)
  target_compile_definitions(${name} PRIVATE LOOPY_COMMAND="${name}")
  # Whatever depends on the command, or caches its results, then sees it change with its code.
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/loopy-opt)
  add_dependencies(${name} loopy-opt)
endfunction()
