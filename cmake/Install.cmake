# Libraries, headers, the command, and the files by which pkg-config and find_package(ferroflow) find them.

install(TARGETS tensorflow tensorflow_framework EXPORT ferroflow)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(FERROFLOW_CLI)
  install(PROGRAMS ${CARGO_OUTPUT}/ferroflow TYPE BIN)
endif()

# The prefix is chosen at install time and the tree may move, so tensorflow.pc locates it from its own path.
set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH PKGCONFIG_TO_INCLUDE ${pkgconfig_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tensorflow.pc.in tensorflow.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tensorflow.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(EXPORT ferroflow NAMESPACE ferroflow:: FILE ferroflowConfig.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/ferroflow)
