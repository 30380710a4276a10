# A separate project, which `check-packages` builds with ferroflow fetched from a git URL.
cmake_minimum_required(VERSION 3.20)
project(client LANGUAGES C)

include(FetchContent)
FetchContent_Declare(ferroflow GIT_REPOSITORY ${URL} GIT_TAG main)
FetchContent_MakeAvailable(ferroflow)

add_executable(run_signature ../../../examples/run_signature.c)
target_link_libraries(run_signature PRIVATE ferroflow::tensorflow)
