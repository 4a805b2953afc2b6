# A project of its own that uses Loopy MLIR, installed or fetched.
cmake_minimum_required(VERSION 3.22)
project(LoopyEmbedding LANGUAGES C CXX)

set(LOOPY_REPOSITORY "" CACHE STRING "A git URL to build Loopy MLIR from, in place of an installed one")
set(LOOPY_REVISION main CACHE STRING "The branch, tag or commit to fetch")
if(LOOPY_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(LoopyMLIR GIT_REPOSITORY ${LOOPY_REPOSITORY} GIT_TAG ${LOOPY_REVISION})
  FetchContent_MakeAvailable(LoopyMLIR)
else()
  find_package(LoopyMLIR 0.1 REQUIRED)
endif()

add_executable(matvec matvec.cpp)
target_link_libraries(matvec PRIVATE LoopyMLIR::LoopyMLIR)

add_executable(layer layer.cpp)
target_link_libraries(layer PRIVATE LoopyMLIR::LoopyMLIR)

add_executable(axpy axpy.c)
target_link_libraries(axpy PRIVATE LoopyMLIR::CAPI)
