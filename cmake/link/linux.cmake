# Links the libraries on Linux, with glibc or musl.

set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
set_target_properties(tensorflow PROPERTIES LINK_DEPENDS ${exports})
target_link_libraries(tensorflow PRIVATE -Wl,--whole-archive ${ENGINE_ARCHIVE}
  -Wl,--no-whole-archive)
target_link_options(tensorflow PRIVATE
  LINKER:--version-script=${exports},--gc-sections,--as-needed,--no-undefined
  # Calls between the library's own functions skip the PLT and cannot be interposed.
  LINKER:-Bsymbolic
  # Worker threads and thread-local destructors outlive dlclose, so their code has to stay mapped.
  LINKER:-z,nodelete
  LINKER:-z,relro,-z,now,-z,noexecstack
  # Without this table, the first panic would abort the process.
  LINKER:--eh-frame-hdr
  $<${is_optimised}:LINKER:--strip-all>)

if(CARGO_TRIPLE MATCHES "-musl$")
  target_link_libraries(tensorflow PRIVATE unwind)
else()
  target_link_libraries(tensorflow PRIVATE pthread dl m)
  target_link_options(tensorflow PRIVATE -static-libgcc)
  # Rust toolchains carry lld, which links the large archive many times faster than GNU ld, and
  # can merge functions that are the same.
  execute_process(COMMAND ${RUSTC} --print target-libdir OUTPUT_VARIABLE rust_libdir
    OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(EXISTS ${rust_libdir}/../bin/gcc-ld/ld.lld)
    target_link_options(tensorflow PRIVATE -B${rust_libdir}/../bin/gcc-ld -fuse-ld=lld
      $<${is_optimised}:LINKER:--icf=all,-O2>)
  endif()
endif()

target_link_options(tensorflow_framework PRIVATE
  LINKER:--no-as-needed,--enable-new-dtags,--strip-all)
set_target_properties(tensorflow_framework PROPERTIES
  INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
