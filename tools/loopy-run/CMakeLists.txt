# Not loopy_add_command: this command must run on machines without LLVM.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(loopy-run ${sources})
target_compile_options(loopy-run PRIVATE -fno-exceptions)
target_link_libraries(loopy-run PRIVATE LoopyRuntime LoopyCommandTemporaries)
