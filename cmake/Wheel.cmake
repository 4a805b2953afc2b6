# What a wheel holds besides the Python package: the commands, a linker, and what that links into every library.

if(NOT LOOPY_STATIC_COMMANDS)
  message(FATAL_ERROR "A wheel needs LOOPY_STATIC_COMMANDS")
endif()
foreach(part ELF Common)
  find_library(LOOPY_LLD_${part} lld${part} HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
  target_link_libraries(loopy-opt PRIVATE ${LOOPY_LLD_${part}})
endforeach()
target_sources(loopy-opt PRIVATE ${PROJECT_SOURCE_DIR}/tools/wheel/Linker.cpp)
set_source_files_properties(${PROJECT_SOURCE_DIR}/tools/common/Main.cpp TARGET_DIRECTORY loopy-opt
  PROPERTIES COMPILE_DEFINITIONS LOOPY_WHEEL)
loopy_add_forwarder(loopy-link)
loopy_add_forwarder(ld.lld)

set(programs loopy-opt loopy-compile loopy-lsp-server loopy-run loopy-translate loopy-link ld.lld)
add_custom_target(wheel)
add_dependencies(wheel ${programs})
install(TARGETS ${programs} DESTINATION loopy_mlir/bin COMPONENT Wheel)
install(FILES tools/wheel/loopy_mlir_commands.py DESTINATION . COMPONENT Wheel)

foreach(name crtbeginS.o crtendS.o libgcc.a libc_nonshared.a libgomp.so.1)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=${name}
    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(REAL_PATH ${path} path)
  install(FILES ${path} DESTINATION loopy_mlir/lib RENAME ${name} COMPONENT Wheel)
endforeach()

foreach(package libllvm22 libisl23 libgmp10 libgomp1 libc6)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION loopy_mlir/licenses RENAME ${package}
    COMPONENT Wheel OPTIONAL)
endforeach()
