file(GLOB commands CONFIGURE_DEPENDS loopy-*)
foreach(command ${commands})
  add_subdirectory(${command})
endforeach()
