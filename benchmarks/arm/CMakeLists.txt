# The programs behind `./dev compare-arm`. workshop.py configures this project once for the host and once for each
# instruction set, and builds the targets that it needs.
cmake_minimum_required(VERSION 3.21...3.31)
project(lathe_arm_comparison LANGUAGES CXX)

set(LATHE_ACL_HEADERS "" CACHE PATH "The folder that holds arm_compute/")
set(LATHE_ACL_LIBRARIES "" CACHE PATH "The folder that holds libarm_compute.so")

add_subdirectory(../.. lathe EXCLUDE_FROM_ALL)
include(../../cmake/LatheOwnBuild.cmake)

# These programs compile the few operators that they call, and not the libraries of all instances.
set(reference conv2d depthwise_conv2d elementwise instance_norm pool2d reduce)
set(cpu arg_reduce conv2d depthwise_conv2d instance_norm pool2d reduce)
foreach(backend reference cpu)
  list(TRANSFORM ${backend} REPLACE ".+" "#include <lathe/${backend}/\\0.hpp>\n" OUTPUT_VARIABLE includes)
  list(JOIN includes "" includes)
  file(CONFIGURE OUTPUT generated/instances/${backend}.hpp CONTENT "${includes}")
endforeach()

add_library(case_file STATIC case_file.cpp ../../model/host_tensor.cpp)
set_target_properties(case_file PROPERTIES UNITY_BUILD ON)
target_include_directories(case_file PUBLIC .. ../.. ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(case_file PUBLIC lathe::lathe)

if(NOT CMAKE_CROSSCOMPILING)
  add_library(counter MODULE counter_plugin.cpp)
  set_target_properties(counter PROPERTIES LIBRARY_OUTPUT_DIRECTORY bin)
  target_compile_features(counter PRIVATE cxx_std_20)
  add_executable(check-lathe check_lathe.cpp)
  target_compile_options(check-lathe PRIVATE -O1)
  target_link_libraries(check-lathe PRIVATE case_file)
  return()
endif()

# An object and a program for each operator and type, so that a change to one kernel compiles that one alone.
add_library(count_main OBJECT count_lathe.cpp)
target_link_libraries(count_main PUBLIC case_file)
foreach(type F32 F16 QASYMM8 QASYMM8_SIGNED)
  foreach(operator conv2d depthwise_conv2d elementwise instance_norm pool2d reduce)
    add_library(${operator}-${type} OBJECT lathe_step.cpp)
    target_compile_definitions(${operator}-${type} PRIVATE COUNTED_HEADER=<lathe/cpu/${operator}.hpp>
      COUNTED_OPERATOR=${operator} COUNTED_TYPE=${type})
    target_link_libraries(${operator}-${type} PUBLIC case_file)
    add_executable(count-${operator}-${type})
    target_link_libraries(count-${operator}-${type} PRIVATE ${operator}-${type} count_main -static)
  endforeach()
  add_executable(count-network-${type})
  target_link_libraries(count-network-${type} PRIVATE conv2d-${type} depthwise_conv2d-${type} elementwise-${type}
    pool2d-${type} count_main -static)
endforeach()

add_library(acl_tensor STATIC acl_tensor.cpp)
target_compile_options(acl_tensor PUBLIC "SHELL:-idirafter ${LATHE_ACL_HEADERS}" -O1)
target_link_directories(acl_tensor PUBLIC ${LATHE_ACL_LIBRARIES})
target_link_libraries(acl_tensor PUBLIC case_file arm_compute -Wl,--allow-shlib-undefined)

add_executable(count-acl count_acl.cpp)
target_link_libraries(count-acl PRIVATE acl_tensor)

lathe_dependency(fmt)
add_executable(agree-with-acl agree/differences.cpp agree/draw.cpp agree/main.cpp agree/on_acl.cpp
  agree/on_lathe.cpp)
target_link_libraries(agree-with-acl PRIVATE acl_tensor lathe_fmt)
