# The two shared libraries. All code is in libtensorflow; the other exists because programs name it.

# CMake links only targets that have a source file.
set(no_code ${PROJECT_BINARY_DIR}/no_code.c)
file(CONFIGURE OUTPUT ${no_code} CONTENT "typedef int no_code;\n")
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)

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
set_target_properties(tensorflow PROPERTIES VERSION ${TENSORFLOW_VERSION} SOVERSION 2
  LINK_DEPENDS ${exports})
target_link_libraries(tensorflow PRIVATE -Wl,--whole-archive ${ENGINE_ARCHIVE}
  -Wl,--no-whole-archive pthread dl m)
target_link_options(tensorflow PRIVATE
  -static-libgcc
  LINKER:--version-script=${exports},--gc-sections,--as-needed,--no-undefined
  # Calls between the library's own functions skip the PLT and cannot be interposed.
  LINKER:-Bsymbolic
  # Worker threads and thread-local destructors outlive dlclose, so their code has to stay mapped.
  LINKER:-z,nodelete
  LINKER:-z,relro,-z,now,-z,noexecstack
  $<$<CONFIG:Release,MinSizeRel>:LINKER:--strip-all>)

# Rust toolchains carry lld, which links the large archive many times faster than GNU ld.
execute_process(COMMAND ${RUSTC} --print target-libdir OUTPUT_VARIABLE rust_libdir
  OUTPUT_STRIP_TRAILING_WHITESPACE)
if(EXISTS ${rust_libdir}/../bin/gcc-ld/ld.lld)
  target_link_options(tensorflow PRIVATE -B${rust_libdir}/../bin/gcc-ld -fuse-ld=lld)
endif()

# It depends on the libtensorflow beside it, so both names lead the loader to one engine.
add_library(tensorflow_framework SHARED ${no_code})
target_link_libraries(tensorflow_framework PUBLIC tensorflow)
target_link_options(tensorflow_framework PRIVATE
  LINKER:--no-as-needed,--enable-new-dtags,--strip-all)
set_target_properties(tensorflow_framework PROPERTIES
  VERSION ${TENSORFLOW_VERSION} SOVERSION 2 INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)

# The names that find_package gives them.
add_library(ferroflow::tensorflow ALIAS tensorflow)
add_library(ferroflow::tensorflow_framework ALIAS tensorflow_framework)
