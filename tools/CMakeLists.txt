# Not among the libraries, which never end the process.
add_library(LoopyCommandTemporaries STATIC common/Temporaries.cpp)
target_include_directories(LoopyCommandTemporaries PUBLIC common)
add_library(LoopyCommandLimits STATIC common/Limits.cpp)
loopy_configure_target(LoopyCommandLimits LoopyTools LoopyCommandTemporaries)

file(GLOB commands CONFIGURE_DEPENDS loopy-*)
foreach(command ${commands})
  add_subdirectory(${command})
  get_filename_component(name ${command} NAME)
  loopy_export(${name} ${name})
endforeach()
