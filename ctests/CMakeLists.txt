enable_language(CXX)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)

# Test code gains nothing from optimisation, which would triple its build time.
add_compile_options(-O0 -Wall -Wextra)

# One binary holds every *_test.cc. It finds the library by RUNPATH, which LD_LIBRARY_PATH
# overrides, so the same binary runs on Google's library.
file(GLOB suites CONFIGURE_DEPENDS *_test.cc)
set(system_support ${CMAKE_CURRENT_SOURCE_DIR}/support/unix.cc)
if(WIN32)
  set(system_support support/windows.cc)
  link_libraries(ws2_32)
  list(FILTER suites EXCLUDE REGEX "/fork_test")
endif()
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # It needs seccomp.
  list(FILTER suites EXCLUDE REGEX "/saving_test")
else()
  # This makes it a RUNPATH.
  add_link_options(LINKER:--enable-new-dtags)
endif()
add_executable(ctests ${suites} ${system_support})
target_include_directories(ctests PRIVATE . ../examples)
target_compile_definitions(ctests PRIVATE
  FERROFLOW_VERSION="${PROJECT_VERSION}" CLUSTER_WORKER="$<TARGET_FILE:cluster_worker>")
target_precompile_headers(ctests PRIVATE <gtest/gtest.h>)
target_link_libraries(ctests PRIVATE tensorflow GTest::gtest_main ${CMAKE_DL_LIBS})
add_test(NAME c_api COMMAND ctests --gtest_brief=1)
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # A task cannot tell its own user's connections from another's, and so would refuse them all.
  set_tests_properties(c_api PROPERTIES ENVIRONMENT FERROFLOW_ALLOW=127.0.0.0/8,::1)
endif()

function(add_cluster_program role)
  add_executable(cluster_${role} cluster/${role}.c)
  target_include_directories(cluster_${role} PRIVATE ../examples)
  target_link_libraries(cluster_${role} PRIVATE tensorflow)
endfunction()
add_cluster_program(worker)
add_dependencies(ctests cluster_worker)

# The rest runs Linux's tools and programs.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()
add_subdirectory(plugins)
add_subdirectory(misuse)
if(CMAKE_CROSSCOMPILING)
  return()
endif()

add_cluster_program(caller)
add_test(NAME cluster_admission COMMAND
  ${CMAKE_CURRENT_SOURCE_DIR}/cluster/check-admission $<TARGET_FILE:cluster_worker>
  $<TARGET_FILE:cluster_caller>)
set_tests_properties(cluster_admission PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)

set(strict -fsyntax-only -Wall -Wextra -pedantic -Werror -I${PROJECT_SOURCE_DIR}/include)
set(all_headers ${CMAKE_CURRENT_SOURCE_DIR}/headers/all_headers.c)
add_test(NAME headers_c99 COMMAND ${CMAKE_C_COMPILER} -std=c99 ${strict} ${all_headers})
# As in Google's headers, enums end with a comma, which C++98 has only as an extension.
add_test(NAME headers_cxx98 COMMAND ${CMAKE_CXX_COMPILER} -std=c++98 -x c++ ${strict} -Wno-pedantic
  ${all_headers})
add_test(NAME headers_cxx17 COMMAND ${CMAKE_CXX_COMPILER} -std=c++17 -x c++ ${strict}
  ${all_headers})

add_test(NAME installed_tree
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed/check ${PROJECT_BINARY_DIR}
  $<BOOL:${FERROFLOW_CLI}>)
add_test(NAME packages COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed/check-packages
  ${PROJECT_BINARY_DIR})
add_test(NAME rust_crate
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed/check-crate ${CARGO}
  ${CARGO_TARGET_DIR}/crate-client)
set_tests_properties(rust_crate PROPERTIES TIMEOUT 1800)

add_executable(train_convnet ../examples/train_convnet.c)
target_link_libraries(train_convnet PRIVATE tensorflow)
add_test(NAME training_example COMMAND train_convnet ${CMAKE_CURRENT_BINARY_DIR}/convnet)
set_tests_properties(training_example PROPERTIES
  PASS_REGULAR_EXPRESSION "step 60: loss 0\\.0.*gets 32 of 32")

add_executable(train_data_parallel ../examples/train_data_parallel.c)
target_link_libraries(train_data_parallel PRIVATE tensorflow)
add_test(NAME data_parallel_example COMMAND train_data_parallel)
set_tests_properties(data_parallel_example PROPERTIES TIMEOUT 120)

add_subdirectory(gpu-double)
