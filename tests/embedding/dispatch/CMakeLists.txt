# examples/dispatch, and two more ways to link its parts.
cmake_minimum_required(VERSION 3.21...3.31)
project(dispatch_orders LANGUAGES CXX)

set(root ${PROJECT_SOURCE_DIR}/../../..)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_subdirectory(${root} lathe)
add_subdirectory(${root}/examples/dispatch example)

# Of an inline function's copies the linker keeps the first, so this is the dangerous order: the modern unit, the
# baseline one, and main() last.
add_library(main STATIC ${root}/examples/dispatch/main.cpp)
target_link_libraries(main PRIVATE lathe::lathe)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
if(APPLE) # Its linker has other flags, and nothing here can run the programs.
  return()
endif()
add_executable(reversed ${PROJECT_BINARY_DIR}/empty.cpp)
target_link_libraries(reversed PRIVATE -Wl,--whole-archive sharpen_modern sharpen_baseline main -Wl,--no-whole-archive)

# The same order, with the objects as they were before lathe_isolate.
add_executable(unisolated ${PROJECT_BINARY_DIR}/empty.cpp)
target_link_libraries(unisolated PRIVATE $<TARGET_OBJECTS:sharpen_modern> $<TARGET_OBJECTS:sharpen_baseline> main)
add_dependencies(unisolated sharpen_modern sharpen_baseline)
