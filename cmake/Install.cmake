# Libraries, headers, the command, and the files by which pkg-config and find_package(ferroflow)
# find them.

# Google's archive has its DLL in lib/ too.
install(TARGETS ${LIBRARIES} EXPORT ferroflow DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY ${PUBLIC_HEADERS}/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(FERROFLOW_CLI)
  install(PROGRAMS ${COMMAND_FILE} TYPE BIN)
endif()

# The command writes its own manual pages and completions, where it can be run.
if(FERROFLOW_CLI AND UNIX AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR))
  set(command ${CMAKE_CROSSCOMPILING_EMULATOR} ${COMMAND_FILE})
  set(share ${PROJECT_BINARY_DIR}/share)
  add_custom_command(TARGET engine POST_BUILD COMMAND ${command} manual ${share}/man1 VERBATIM)
  install(DIRECTORY ${share}/man1 TYPE MAN)
  set(shells bash zsh fish)
  set(scripts bash-completion/completions/ferroflow zsh/vendor-completions/_ferroflow
    fish/vendor_completions.d/ferroflow.fish)
  foreach(shell script IN ZIP_LISTS shells scripts)
    add_custom_command(TARGET engine POST_BUILD COMMAND ${command} completions ${shell} >
      ${share}/${shell} VERBATIM)
    install(FILES ${share}/${shell} TYPE DATA RENAME ${script})
  endforeach()
endif()

# The prefix is chosen at install time and the tree may move, so tensorflow.pc locates it from its
# own path.
set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH PKGCONFIG_TO_INCLUDE ${pkgconfig_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tensorflow.pc.in tensorflow.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tensorflow.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ferroflow)
write_basic_package_version_file(ferroflowConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ferroflowConfigVersion.cmake DESTINATION ${package_dir})
install(EXPORT ferroflow NAMESPACE ferroflow:: FILE ferroflowConfig.cmake
  DESTINATION ${package_dir})
