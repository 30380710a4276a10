# Run by CPack on the staged files. Adds the licences of the crates that are compiled in.

set(docs ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/${CPACK_FERROFLOW_DOCDIR})
execute_process(
  COMMAND python3 tools/third_party_licences.py ${CPACK_FERROFLOW_CARGO} ${CPACK_FERROFLOW_TRIPLE}
  WORKING_DIRECTORY ${CPACK_FERROFLOW_SOURCE_DIR} OUTPUT_FILE ${docs}/THIRD_PARTY_LICENSES
  COMMAND_ERROR_IS_FATAL ANY)

# Google's archive has them at its top.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  file(COPY ${docs}/LICENSE ${docs}/THIRD_PARTY_LICENSES DESTINATION ${CPACK_TEMPORARY_DIRECTORY})
endif()
