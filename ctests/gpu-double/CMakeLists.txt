# The GPU's tests, on a double of NVIDIA's libraries. They say nothing of a real card.

# The device needs glibc.
include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ stdlib.h HAS_GLIBC)
if(NOT HAS_GLIBC)
  return()
endif()

set(here ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${here})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${here})

add_library(gpu_double SHARED blas.cc dnn.cc driver.cc kernels.cc memory.cc streams.cc threads.cc)
target_compile_definitions(gpu_double PRIVATE SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(gpu_double PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(blas.cc dnn.cc threads.cc PROPERTIES COMPILE_OPTIONS -O2)
# Kernels are compiled when they are first used, and kept until the double changes.
set_source_files_properties(kernels.cc PROPERTIES
  OBJECT_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/kernel.h)
add_custom_command(TARGET gpu_double POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${here}/kernels
  COMMAND ${CMAKE_COMMAND} -E make_directory ${here}/kernels)

file(GLOB suites CONFIGURE_DEPENDS *_test.cc)
add_executable(gpu_ctests ../gpu_test.cc ../support/unix.cc ${suites})
target_include_directories(gpu_ctests PRIVATE .. ../../examples)
target_compile_definitions(gpu_ctests PRIVATE CLUSTER_WORKER="$<TARGET_FILE:cluster_worker>")
target_precompile_headers(gpu_ctests PRIVATE <gtest/gtest.h>)
target_link_libraries(gpu_ctests PRIVATE tensorflow gpu_double GTest::gtest_main ${CMAKE_DL_LIBS})

# Makes `file` in `directory`, from front.c with the remaining arguments as definitions.
function(add_front directory file)
  string(MAKE_C_IDENTIFIER ${file} target)
  add_library(${target} MODULE front.c)
  set_target_properties(${target} PROPERTIES
    PREFIX "" SUFFIX "" OUTPUT_NAME ${file} LIBRARY_OUTPUT_DIRECTORY ${here}/${directory})
  target_compile_definitions(${target} PRIVATE ${ARGN})
  target_link_options(${target} PRIVATE LINKER:--no-as-needed,-soname,${file})
  target_link_libraries(${target} PRIVATE gpu_double ${CMAKE_DL_LIBS})
  add_dependencies(gpu_ctests ${target})
endfunction()

add_front(driver libcuda.so.1)
add_front(cuda11 libnvrtc.so NVRTC CUDA=11)
foreach(cuda 12 13)
  add_front(cuda${cuda} libnvrtc.so.${cuda} NVRTC CUDA=${cuda})
  add_front(cuda${cuda} libnvrtc-builtins.so.${cuda}.99)
  add_front(cuda${cuda} libcublasLt.so.${cuda} CUBLAS CUDA=${cuda})
endforeach()
add_front(cudnn libcudnn.so.9 CUDNN)
add_front(cudnn libcudnn_graph.so.9 CUDNN_GRAPH)
add_front(cudnn libcudnn_ops.so.9)
add_front(cudnn libcudnn_cnn.so.9)

set(environment FERROFLOW_GPU= FERROFLOW_DEVICE= FERROFLOW_GPU_CACHE=
  LD_LIBRARY_PATH=${here}/driver:${here}/cuda13:${here}/cudnn)
add_test(NAME gpu_double_c_api COMMAND gpu_ctests --gtest_brief=1)
set_tests_properties(gpu_double_c_api PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 600)

# The Rust tests that need a GPU. With these arguments, they are the ones that scripts/test built.
if("--all-targets" IN_LIST CARGO_PACKAGES)
  add_test(NAME gpu_double_rust
    COMMAND ${CARGO} test --workspace --features=abi --lib --quiet --target-dir ${CARGO_TARGET_DIR}
    --no-fail-fast -- --ignored
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(gpu_double_rust PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 1800)
endif()
