# The `package` target: an archive laid out and named as Google's is, and a Debian package where
# dpkg's tools are installed.

set(CPACK_GENERATOR TGZ)
if(WIN32)
  set(CPACK_GENERATOR ZIP)
  set(platform windows-x86_64)
elseif(APPLE)
  set(platform darwin-${CMAKE_SYSTEM_PROCESSOR})
elseif(CARGO_TRIPLE MATCHES "-musl$")
  set(platform linux-musl-${CMAKE_SYSTEM_PROCESSOR})
else()
  set(platform linux-${CMAKE_SYSTEM_PROCESSOR})
  find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
  if(DEFINED ENV{GLIBC_VERSION})
    # This machine's libraries say nothing of the ones that were linked to.
    list(APPEND CPACK_GENERATOR DEB)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= $ENV{GLIBC_VERSION}), libgcc-s1 | libgcc1")
    string(REPLACE x86_64 amd64 architecture ${CMAKE_SYSTEM_PROCESSOR})
    string(REPLACE aarch64 arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${architecture})
  elseif(DPKG_SHLIBDEPS AND NOT CMAKE_CROSSCOMPILING)
    list(APPEND CPACK_GENERATOR DEB)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  endif()
endif()

set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "TensorFlow's C library, rewritten in Rust")
set(CPACK_PACKAGE_DESCRIPTION
  "A replacement for libtensorflow ${TENSORFLOW_VERSION}, with its headers.")
set(CPACK_PACKAGE_CONTACT "The ferroflow project")
set(CPACK_PACKAGE_FILE_NAME ferroflow-${PROJECT_VERSION}-${platform})
set(CPACK_INCLUDE_TOPLEVEL_DIRECTORY OFF)
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/PackageLicences.cmake)
set(CPACK_FERROFLOW_SOURCE_DIR ${PROJECT_SOURCE_DIR})
set(CPACK_FERROFLOW_CARGO ${CARGO})
set(CPACK_FERROFLOW_TRIPLE ${CARGO_TRIPLE})
set(CPACK_FERROFLOW_DOCDIR ${CMAKE_INSTALL_DOCDIR})

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
# This also makes dpkg refresh the loader's cache.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

include(CPack)
