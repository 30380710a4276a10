# A separate project, which `check` builds against the installed tree.
cmake_minimum_required(VERSION 3.20)
project(client LANGUAGES C)
find_package(ferroflow 0.1 REQUIRED)

add_executable(load load.c)
target_link_libraries(load PRIVATE ${CMAKE_DL_LIBS})

add_executable(logging_device ../../examples/logging_device.c)
target_link_libraries(logging_device PRIVATE ferroflow::tensorflow_framework)

add_library(skewed MODULE skewed.c)
target_link_libraries(skewed PRIVATE ferroflow::tensorflow ${CMAKE_DL_LIBS})
