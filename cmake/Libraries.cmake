# The two shared libraries. All code is in libtensorflow; the other exists because programs name it.

# CMake links only targets that have a source file.
set(no_code ${PROJECT_BINARY_DIR}/no_code.c)
file(CONFIGURE OUTPUT ${no_code} CONTENT "typedef int no_code;\n")

# The headers as programs see them. c_api.h goes under tensorflow/, where it cannot hide theirs.
set(PUBLIC_HEADERS ${PROJECT_BINARY_DIR}/include)
file(GLOB_RECURSE headers RELATIVE ${PROJECT_SOURCE_DIR}/include CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/include/*.h)
list(REMOVE_ITEM headers c_api.h tensorflow/c_api.h)
foreach(header IN LISTS headers)
  configure_file(include/${header} ${PUBLIC_HEADERS}/${header} COPYONLY)
endforeach()
configure_file(include/c_api.h ${PUBLIC_HEADERS}/tensorflow/c_api.h COPYONLY)

add_library(tensorflow SHARED ${no_code})
add_dependencies(tensorflow engine)
target_include_directories(tensorflow INTERFACE
  $<BUILD_INTERFACE:${PUBLIC_HEADERS}>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
add_library(ferroflow::tensorflow ALIAS tensorflow)
set(LIBRARIES tensorflow)

# It depends on the libtensorflow beside it, so both names lead the loader to one engine. Google's
# archive for Windows has no such file.
if(NOT WIN32)
  add_library(tensorflow_framework SHARED ${no_code})
  add_library(ferroflow::tensorflow_framework ALIAS tensorflow_framework)
  target_link_libraries(tensorflow_framework PUBLIC tensorflow)
  list(APPEND LIBRARIES tensorflow_framework)
  set_target_properties(${LIBRARIES} PROPERTIES VERSION ${TENSORFLOW_VERSION} SOVERSION 2)
endif()

# The functions that the header declares, and those that are exported without a declaration.
set(header ${PROJECT_SOURCE_DIR}/include/c_api.h)
set(undeclared ${PROJECT_SOURCE_DIR}/cmake/link/undeclared_exports.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header} ${undeclared})
file(READ ${header} declarations)
string(REGEX MATCHALL "\nTF_CAPI_EXPORT[^;(]*" DECLARED_FUNCTIONS "${declarations}")
list(TRANSFORM DECLARED_FUNCTIONS REPLACE ".*[^A-Za-z0-9_]([A-Za-z0-9_]+)$" "\\1")
file(STRINGS ${undeclared} EXPORTS)
list(APPEND EXPORTS ${DECLARED_FUNCTIONS})

set(is_optimised $<CONFIG:Release,MinSizeRel>)
if(WIN32)
  include(cmake/link/windows.cmake)
elseif(APPLE)
  include(cmake/link/macos.cmake)
else()
  include(cmake/link/linux.cmake)
endif()
