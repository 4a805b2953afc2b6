cmake_minimum_required(VERSION 3.22)
project(LoopyMLIR VERSION 0.1.0 LANGUAGES C CXX)

option(LOOPY_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
option(LOOPY_BUILD_TESTS "Add the check-loopy target" ${PROJECT_IS_TOP_LEVEL})
option(LOOPY_INSTALL "Add install rules and packages" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Otherwise CMake pads the search path with an empty entry, which the loader reads as the current folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

include(cmake/Dependencies.cmake)
include(cmake/AddLoopy.cmake)

add_subdirectory(include/LoopyDialect)
add_subdirectory(lib)
add_subdirectory(tools)
if(LOOPY_INSTALL)
  include(cmake/Install.cmake)
endif()
if(LOOPY_BUILD_TESTS)
  add_subdirectory(test)
endif()
