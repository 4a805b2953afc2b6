# Defines LoopyMLIR::isl, for this project and for those that find it installed.

if(NOT TARGET LoopyMLIR::isl)
  find_library(LOOPY_ISL_LIBRARY isl REQUIRED)
  find_path(LOOPY_ISL_INCLUDE_DIR isl/set.h REQUIRED)
  add_library(LoopyMLIR::isl SHARED IMPORTED GLOBAL)
  set_target_properties(LoopyMLIR::isl PROPERTIES
    IMPORTED_LOCATION ${LOOPY_ISL_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${LOOPY_ISL_INCLUDE_DIR})
endif()
