cmake_minimum_required(VERSION 3.20)

# A project that adds this one, as FetchContent does, gets just the library and keeps its own
# settings.
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}" is_top_level)

if(is_top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING
    "Debug uses cargo's profile dev, MinSizeRel dist, and any other type release")
endif()

# Cargo.toml holds the product's version.
file(STRINGS Cargo.toml version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(ferroflow VERSION ${version} LANGUAGES C)
set(TENSORFLOW_VERSION 2.19.1)

option(FERROFLOW_CLI "Build and install the ferroflow command" ${is_top_level})
option(FERROFLOW_TESTS "Build the C API tests, if GoogleTest is installed" ${is_top_level})
set(FERROFLOW_FEATURES default CACHE STRING
  "The library's optional parts, as cargo's features. With none, it has what inference needs.")
set(GOOGLETEST_SOURCE "" CACHE PATH "GoogleTest's source, for a target that has no build of it")

if(is_top_level)
  set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where libraries go, under the prefix")
endif()
include(GNUInstallDirs)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Cargo.cmake)
include(cmake/Libraries.cmake)
include(cmake/Install.cmake)
if(is_top_level)
  include(cmake/Package.cmake)
endif()

if(FERROFLOW_TESTS)
  if(GOOGLETEST_SOURCE)
    set(BUILD_GMOCK OFF CACHE BOOL "")
    set(INSTALL_GTEST OFF CACHE BOOL "")
    enable_language(CXX)
    add_subdirectory(${GOOGLETEST_SOURCE} googletest)
    target_compile_options(gtest PRIVATE -O0 -w)
  else()
    find_package(GTest)
  endif()
  if(TARGET GTest::gtest_main)
    enable_testing()
    add_subdirectory(ctests)
  endif()
endif()
