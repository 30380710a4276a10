# What a plugin registers stays for the life of a process, so these suites have a binary of their
# own.
file(GLOB suites CONFIGURE_DEPENDS *_test.cc)
add_executable(plugin_ctests ${suites})
target_include_directories(plugin_ctests PRIVATE ..)
target_compile_definitions(plugin_ctests PRIVATE PLUGIN_DIR="${CMAKE_CURRENT_BINARY_DIR}")
target_precompile_headers(plugin_ctests PRIVATE <gtest/gtest.h>)
target_link_libraries(plugin_ctests PRIVATE tensorflow GTest::gtest_main ${CMAKE_DL_LIBS})
add_test(NAME plugins COMMAND plugin_ctests --gtest_brief=1)

# Each is linked as plugins for Google's library are: to libtensorflow_framework.so.2, with no path
# to find it by.
file(GLOB plugins CONFIGURE_DEPENDS libraries/*.c ${PROJECT_SOURCE_DIR}/examples/plugins/*.c)
foreach(source ${plugins})
  get_filename_component(name ${source} NAME_WE)
  add_library(${name} MODULE ${source})
  set_target_properties(${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} SKIP_BUILD_RPATH ON)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_options(${name} PRIVATE LINKER:--no-as-needed
    $<TARGET_LINKER_FILE:tensorflow_framework>)
  add_dependencies(${name} tensorflow_framework)
  add_dependencies(plugin_ctests ${name})
endforeach()
