# Links the libraries on macOS.

set(exports ${PROJECT_BINARY_DIR}/exports.txt)
list(JOIN EXPORTS "\n_" names)
file(CONFIGURE OUTPUT ${exports} CONTENT "_${names}\n")

set_target_properties(tensorflow PROPERTIES LINK_DEPENDS ${exports})
target_link_libraries(tensorflow PRIVATE -Wl,-force_load ${ENGINE_ARCHIVE})
target_link_options(tensorflow PRIVATE LINKER:-exported_symbols_list,${exports},-dead_strip
  $<${is_optimised}:LINKER:-S,-x>)

# A symbol is bound to the library that the linker found it in, so this one has to offer them too.
target_link_options(tensorflow_framework PRIVATE
  LINKER:-reexport_library,$<TARGET_FILE:tensorflow>)
# On another system, CMake does not know that the linker has rpaths.
set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG -Wl,-rpath,)
set_target_properties(${LIBRARIES} PROPERTIES
  INSTALL_NAME_DIR @rpath BUILD_WITH_INSTALL_NAME_DIR ON
  INSTALL_RPATH @loader_path BUILD_WITH_INSTALL_RPATH ON)
