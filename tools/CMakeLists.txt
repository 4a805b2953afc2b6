# Not among the libraries, which never end the process.
add_library(LoopyCommandTemporaries STATIC common/Temporaries.cpp)
target_include_directories(LoopyCommandTemporaries PUBLIC common)
add_library(LoopyCommandLimits STATIC common/Limits.cpp)
loopy_configure_target(LoopyCommandLimits LoopyTools LoopyCommandTemporaries)

add_subdirectory(loopy-run)
loopy_export(loopy-run loopy-run)

# loopy-opt holds the code of the other commands too, which only start it.
set(forwarded loopy-compile loopy-lsp-server loopy-translate)
list(TRANSFORM forwarded APPEND /*.cpp OUTPUT_VARIABLE patterns)
file(GLOB sources CONFIGURE_DEPENDS loopy-opt/*.cpp ${patterns})
loopy_add_command(loopy-opt LoopyCommandLimits)
target_sources(loopy-opt PRIVATE common/Main.cpp ${sources})
loopy_export(loopy-opt loopy-opt)
if(LOOPY_STATIC_COMMANDS)
  loopy_link_statically(loopy-opt)
  set_source_files_properties(loopy-opt/main.cpp PROPERTIES COMPILE_DEFINITIONS LOOPY_STATIC_COMMANDS)
endif()

foreach(name ${forwarded})
  loopy_add_forwarder(${name})
  loopy_export(${name} ${name})
endforeach()
