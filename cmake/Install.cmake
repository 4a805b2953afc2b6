# What `cmake --install` copies, and the packages that `cpack` makes of it.

set(package lib/cmake/LoopyMLIR)
get_property(targets GLOBAL PROPERTY LOOPY_EXPORTS)
install(TARGETS ${targets} EXPORT LoopyMLIRTargets
  RUNTIME DESTINATION bin LIBRARY DESTINATION lib ARCHIVE DESTINATION lib)
install(EXPORT LoopyMLIRTargets NAMESPACE LoopyMLIR:: DESTINATION ${package})
install(DIRECTORY include/ DESTINATION include FILES_MATCHING PATTERN *.h PATTERN *.td)
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/ DESTINATION include
  FILES_MATCHING PATTERN *.h.inc PATTERN CMakeFiles EXCLUDE)
install(DIRECTORY docs examples DESTINATION share/doc/loopy-mlir)
install(FILES LICENSE README.md DESTINATION share/doc/loopy-mlir)

include(CMakePackageConfigHelpers)
configure_file(cmake/LoopyMLIRConfig.cmake.in package/LoopyMLIRConfig.cmake @ONLY)
write_basic_package_version_file(package/LoopyMLIRConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package})
install(FILES cmake/Isl.cmake DESTINATION ${package})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_NAME loopy-mlir)
  set(CPACK_PACKAGE_FILE_NAME loopy-mlir-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_PACKAGE_CONTACT "The Loopy MLIR developers")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Compiler for loop kernels on CPUs and GPUs")
  set(CPACK_PACKAGE_DESCRIPTION "The loopy dialect of MLIR with its commands, libraries and headers.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libmlir-22, libllvm22, libisl23, libc6-dev, gcc | c-compiler")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libomp-22-dev, lld-22")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libmlir-22-dev, llvm-22-dev, mlir-22-tools, libisl-dev")
  include(CPack)
endif()
