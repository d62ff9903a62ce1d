cmake_minimum_required(VERSION 3.21...3.31)

file(STRINGS include/lathe/version.hpp lathe_version REGEX "^#define LATHE_VERSION_")
list(TRANSFORM lathe_version REPLACE "[^0-9]" "")
list(JOIN lathe_version . lathe_version)
project(lathe VERSION ${lathe_version} DESCRIPTION "Header-only neural-network kernels for CPUs and OpenCL GPUs" LANGUAGES CXX)

option(LATHE_BUILD_TESTS "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})
option(LATHE_THOROUGH "Also build the slow tests: of lathe-bench, and of OpenCL's run time, variants and networks" OFF)
option(LATHE_BUILD_PROGRAMS "Build lathe-bench and lathe-net" ${PROJECT_IS_TOP_LEVEL})
option(LATHE_INSTALL "Generate the install rules" ${PROJECT_IS_TOP_LEVEL})
option(LATHE_NATIVE "Build the tests and programs for this machine's instruction set" OFF)
option(LATHE_WERROR "Treat warnings in the tests and programs as errors" OFF)
set(LATHE_CPU_FLAGS "" CACHE STRING "Flags for those units of the tests and programs that hold CPU kernels")
option(LATHE_OPENCL "Offer lathe::opencl if OpenCL is found" ON)

if(LATHE_INSTALL) # Its variables go in the cache, where they would steer a parent project's install().
  include(GNUInstallDirs)
endif()

include(cmake/LatheDependencies.cmake)
include(cmake/LatheIsolate.cmake)
lathe_dependency(xsimd)
lathe_dependency(fp16)
find_package(Threads REQUIRED)

add_library(lathe INTERFACE)
add_library(lathe::lathe ALIAS lathe)
target_compile_features(lathe INTERFACE cxx_std_20)
target_include_directories(lathe INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(lathe INTERFACE $<BUILD_INTERFACE:lathe_xsimd> $<BUILD_INTERFACE:lathe_fp16> Threads::Threads)

if(LATHE_OPENCL)
  find_package(OpenCL QUIET)
  if(OpenCL_FOUND)
    include(cmake/LatheOpenCL.cmake)
  else()
    message(STATUS "Lathe: OpenCL was not found, so there is no lathe::opencl")
  endif()
endif()

if(LATHE_BUILD_TESTS OR LATHE_BUILD_PROGRAMS)
  include(cmake/LatheOwnBuild.cmake)
  include(cmake/LatheInstances.cmake)
  lathe_add_instances(Cpu lathe::lathe)
  target_compile_options(lathe_cpu_instances PUBLIC ${LATHE_CPU_FLAGS})
  lathe_add_instances(Reference lathe::lathe)
  if(TARGET lathe::opencl)
    lathe_add_instances(OpenCL lathe::opencl)
  endif()
endif()

if(LATHE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()

if(LATHE_BUILD_PROGRAMS)
  add_subdirectory(benchmarks)
endif()

if(LATHE_INSTALL)
  include(cmake/LatheInstall.cmake)
endif()
