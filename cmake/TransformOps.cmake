# Generates the transform dialect's ops: those of TransformOps.td, and a table with one for each Loopy_Pass.
# `groups` lists the files that define passes.

set(LLVM_TARGET_DEFINITIONS Transforms/TransformOps.td)
mlir_tablegen(Transforms/TransformOps.h.inc -gen-op-decls)
mlir_tablegen(Transforms/TransformOps.cpp.inc -gen-op-defs)

find_program(LOOPY_LLVM_TBLGEN llvm-tblgen HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE search)
set(dumps)
foreach(file ${groups})
  set(dump ${CMAKE_CURRENT_BINARY_DIR}/${file}.json)
  add_custom_command(OUTPUT ${dump} DEPENDS ${file} Transforms/PassBase.td VERBATIM
    COMMAND ${LOOPY_LLVM_TBLGEN} --dump-json -I${PROJECT_SOURCE_DIR}/include ${search}
            ${CMAKE_CURRENT_SOURCE_DIR}/${file} -o ${dump})
  list(APPEND dumps ${dump})
endforeach()

set(folder ${CMAKE_CURRENT_BINARY_DIR}/Transforms)
set(table ${folder}/PassOptions.inc ${folder}/Transformations.h.inc ${folder}/PassBases.inc)
set(script ${CMAKE_CURRENT_LIST_DIR}/ListPassOptions.cmake)
list(JOIN dumps | inputs)
add_custom_command(OUTPUT ${table} DEPENDS ${dumps} ${script} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} -DINPUTS=${inputs} -P ${script})
list(APPEND TABLEGEN_OUTPUT ${table})
