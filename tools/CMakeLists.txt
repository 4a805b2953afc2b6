# Not among the libraries, which never end the process.
add_library(LoopyCommandLimits STATIC common/Limits.cpp)
loopy_configure_target(LoopyCommandLimits LoopyTools)
target_include_directories(LoopyCommandLimits PUBLIC common)

file(GLOB commands CONFIGURE_DEPENDS loopy-*)
foreach(command ${commands})
  add_subdirectory(${command})
  get_filename_component(name ${command} NAME)
  loopy_export(${name} ${name})
endforeach()
