find_program(LOOPY_LIT NAMES lit-22 lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
find_program(LOOPY_PYTHON python3 HINTS /usr/bin REQUIRED DOC "A Python that has NumPy")
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_custom_target(check-loopy
  COMMAND ${LOOPY_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
  COMMENT "Running the tests" USES_TERMINAL)

# Programs that only the tests run, one folder each.
file(GLOB programs CONFIGURE_DEPENDS Programs/*/CMakeLists.txt)
foreach(program ${programs})
  get_filename_component(folder ${program} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

if(LOOPY_BUILD_FUZZERS)
  add_subdirectory(Fuzzers)
endif()

add_dependencies(check-loopy LoopyCAPI LoopyPlugin loopy-run)
list(TRANSFORM programs REPLACE "/CMakeLists.txt$" "")
foreach(folder ${PROJECT_SOURCE_DIR}/tools ${programs})
  get_property(targets DIRECTORY ${folder} PROPERTY BUILDSYSTEM_TARGETS)
  add_dependencies(check-loopy ${targets})
endforeach()
