# The functions come from the header, so that a new one is swept without anyone listing it.
list(TRANSFORM DECLARED_FUNCTIONS REPLACE ".+" "SWEPT(\\0)" OUTPUT_VARIABLE functions)
list(JOIN functions "," functions)

add_executable(misuse_ctests misuse_test.cc ${system_support})
target_include_directories(misuse_ctests PRIVATE .. ../../examples)
file(CONFIGURE OUTPUT functions.h CONTENT "#define EVERY_FUNCTION ${functions}\n")
target_compile_options(misuse_ctests PRIVATE -include ${CMAKE_CURRENT_BINARY_DIR}/functions.h)
target_compile_definitions(misuse_ctests PRIVATE
  PLUGIN_DIR="${PROJECT_BINARY_DIR}/ctests/plugins" SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  CLUSTER_WORKER="$<TARGET_FILE:cluster_worker>")
target_link_libraries(misuse_ctests PRIVATE tensorflow GTest::gtest_main ${CMAKE_DL_LIBS})
add_dependencies(misuse_ctests device)
add_test(NAME misuse COMMAND misuse_ctests)
