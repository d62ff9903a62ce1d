# The programs behind `./dev compare-arm`. workshop.py configures this project and builds the targets that it needs.
cmake_minimum_required(VERSION 3.21...3.31)
project(lathe_arm_comparison LANGUAGES CXX)

set(LATHE_ARM_PEERS "" CACHE PATH "The folder into which Debian's arm64 packages of ACL and XNNPACK are unpacked")

set(LATHE_BUILD_PROGRAMS ON)
add_subdirectory(../.. lathe EXCLUDE_FROM_ALL)
include(../../cmake/LatheOwnBuild.cmake)

# lathe-bench's layers, data and check. They need Reference's definitions, and not its library of instances.
file(CONFIGURE OUTPUT generated/instances/reference.hpp CONTENT "#include <lathe/reference.hpp>\n")
add_library(harness STATIC harness.cpp ../bench/check.cpp ../bench/csv.cpp ../bench/problem.cpp
  ../bench/workloads.cpp)
set_target_properties(harness PROPERTIES UNITY_BUILD ON)
target_compile_options(harness PRIVATE -O1)
target_include_directories(harness PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(harness PUBLIC lathe_programs PRIVATE lathe_csv)

# A program for each kernel, so that a change to one compiles in seconds.
set(flags_baseline -march=armv8-a)
set(flags_dotprod -march=armv8.2-a+dotprod)
set(flags_i8mm -march=armv8.2-a+dotprod+i8mm)
foreach(isa baseline dotprod i8mm)
  foreach(operator conv2d depthwise_conv2d pool2d reduce instance_norm)
    foreach(type F32 F16 QASYMM8 QASYMM8_SIGNED)
      foreach(layout NHWC NCHW)
        set(target count-${isa}-${operator}-${type}-${layout})
        add_executable(${target} count_lathe.cpp)
        target_compile_definitions(${target} PRIVATE COUNTED_HEADER=<lathe/cpu/${operator}.hpp>
          COUNTED_BENCH=<bench/operators/${operator}.hpp>
          COUNTED_OPERATOR=${operator} COUNTED_TYPE=${type} COUNTED_LAYOUT=${layout})
        target_compile_options(${target} PRIVATE ${flags_${isa}})
        target_link_libraries(${target} PRIVATE harness -static)
      endforeach()
    endforeach()
  endforeach()
endforeach()

# Debian puts copies of other projects' headers beside ACL's, so its folder is searched last.
add_library(peers INTERFACE)
target_compile_options(peers INTERFACE "SHELL:-idirafter ${LATHE_ARM_PEERS}/usr/include"
  "SHELL:-idirafter ${LATHE_ARM_PEERS}/usr/include/aarch64-linux-gnu" -O1)
target_link_directories(peers INTERFACE ${LATHE_ARM_PEERS}/usr/lib/aarch64-linux-gnu)
target_link_libraries(peers INTERFACE lathe_programs arm_compute arm_compute_core -Wl,--allow-shlib-undefined)

add_library(acl_tensor OBJECT acl_tensor.cpp)
target_link_libraries(acl_tensor PUBLIC peers)

add_executable(count-peers count_peers.cpp acl_routes.cpp ../peers/xnnpack_operators.cpp)
target_link_libraries(count-peers PRIVATE acl_tensor harness XNNPACK)

add_executable(agree-with-acl agree/differences.cpp agree/draw.cpp agree/main.cpp agree/on_acl.cpp
  agree/on_lathe.cpp)
target_link_libraries(agree-with-acl PRIVATE acl_tensor lathe_cpu_instances)
