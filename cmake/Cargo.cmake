# The `engine` target runs cargo, which makes ENGINE_ARCHIVE and COMMAND_FILE for CARGO_TRIPLE.

find_program(CARGO cargo HINTS $ENV{CARGO_HOME}/bin $ENV{HOME}/.cargo/bin REQUIRED)
find_program(RUSTC rustc HINTS $ENV{CARGO_HOME}/bin $ENV{HOME}/.cargo/bin REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  find_program(NASM NAMES nasm yasm)
  if(NOT NASM)
    message(WARNING "Without NASM, JPEG files decode more slowly. "
      "If you install it after a build, run `cargo clean --release --package turbojpeg-sys`.")
  endif()
endif()

set(default_target_dir ${PROJECT_SOURCE_DIR}/target)
if(DEFINED ENV{CARGO_TARGET_DIR})
  get_filename_component(default_target_dir $ENV{CARGO_TARGET_DIR} ABSOLUTE
    BASE_DIR ${PROJECT_SOURCE_DIR})
endif()
set(CARGO_TARGET_DIR ${default_target_dir} CACHE PATH "Where cargo builds")

execute_process(COMMAND ${RUSTC} --version --verbose OUTPUT_VARIABLE rustc_facts)
string(REGEX REPLACE ".*host: ([^\n]*).*" "\\1" CARGO_TRIPLE "${rustc_facts}")

set(cargo ${CARGO})
set(cargo_arguments)
set(CARGO_OUTPUT ${CARGO_TARGET_DIR})
if(DEFINED ENV{CARGO_BUILD_TARGET})
  # Whoever chose the target has also told cargo of its tools.
  set(CARGO_TRIPLE $ENV{CARGO_BUILD_TARGET})
  list(APPEND cargo_arguments --target ${CARGO_TRIPLE})
  string(APPEND CARGO_OUTPUT /${CARGO_TRIPLE})
elseif(CMAKE_CROSSCOMPILING)
  set(CARGO_TRIPLE ${CMAKE_SYSTEM_PROCESSOR}-unknown-linux-gnu)
  set(cargo ${CMAKE_COMMAND} -E env TARGET_CC=${CMAKE_C_COMPILER} ${CARGO})
  list(APPEND cargo_arguments --target ${CARGO_TRIPLE}
    --config "target.${CARGO_TRIPLE}.linker='${CMAKE_C_COMPILER}'")
  string(APPEND CARGO_OUTPUT /${CARGO_TRIPLE})
endif()

if(CMAKE_BUILD_TYPE STREQUAL "Debug")
  list(APPEND cargo_arguments --profile dev)
  string(APPEND CARGO_OUTPUT /debug)
elseif(CMAKE_BUILD_TYPE STREQUAL "MinSizeRel")
  list(APPEND cargo_arguments --profile dist)
  string(APPEND CARGO_OUTPUT /dist)
else()
  list(APPEND cargo_arguments --profile release)
  string(APPEND CARGO_OUTPUT /release)
endif()
set(ENGINE_ARCHIVE ${CARGO_OUTPUT}/libff_library.a)
set(COMMAND_FILE ${CARGO_OUTPUT}/ferroflow${CMAKE_EXECUTABLE_SUFFIX})

set(CARGO_PACKAGES "" CACHE STRING
  "Cargo's arguments that select what to build, if not just the library and the command")

# One run builds all packages, so that they share every dependency.
if(CARGO_PACKAGES)
  list(APPEND cargo_arguments ${CARGO_PACKAGES})
elseif(NOT FERROFLOW_FEATURES STREQUAL "default")
  if(FERROFLOW_CLI)
    message(FATAL_ERROR "The command has every feature: add -DFERROFLOW_CLI=OFF.")
  endif()
  string(REPLACE ";" "," features "${FERROFLOW_FEATURES}")
  list(APPEND cargo_arguments --package ff-library --no-default-features --features=${features})
elseif(FERROFLOW_CLI)
  list(APPEND cargo_arguments --package ff-library --package ff-cli)
else()
  list(APPEND cargo_arguments --package ff-library)
endif()

add_custom_target(engine ALL
  COMMAND ${cargo} build ${cargo_arguments} --target-dir ${CARGO_TARGET_DIR}
  BYPRODUCTS ${ENGINE_ARCHIVE}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  USES_TERMINAL VERBATIM)
