# The runtime, which is linked into every compiled library. It uses no LLVM.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(LoopyRuntime STATIC ${sources})
target_include_directories(LoopyRuntime PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
# Compiled libraries are linked by the user's `cc`, which has no sanitizer or LTO support to match.
target_compile_options(LoopyRuntime PRIVATE
  -fno-exceptions -fvisibility=hidden -ffunction-sections -fdata-sections -fno-sanitize=all -fno-lto)
target_link_libraries(LoopyRuntime PUBLIC ${CMAKE_DL_LIBS})

# The compiler carries the archive and the C header, so it needs no files beside it.
set(header ${PROJECT_SOURCE_DIR}/include/LoopyDialect/Runtime/loopy.h)
add_library(LoopyRuntimeFiles STATIC RuntimeFiles.c)
target_compile_definitions(LoopyRuntimeFiles PRIVATE
  ARCHIVE_PATH="$<TARGET_FILE:LoopyRuntime>" HEADER_PATH="${header}")
set_source_files_properties(RuntimeFiles.c PROPERTIES OBJECT_DEPENDS
  "${header};${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}/libLoopyRuntime.a")
add_dependencies(LoopyRuntimeFiles LoopyRuntime)

loopy_export(LoopyRuntime Runtime)
loopy_export(LoopyRuntimeFiles RuntimeFiles)
