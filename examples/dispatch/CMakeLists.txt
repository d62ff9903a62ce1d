# One program for old and new processors: sharpen.cpp is compiled for each, and main.cpp chooses.
cmake_minimum_required(VERSION 3.21...3.31)
project(dispatch LANGUAGES CXX)

if(NOT TARGET lathe::lathe)
  find_package(lathe REQUIRED)
endif()

foreach(variant baseline modern)
  add_library(sharpen_${variant} STATIC sharpen.cpp)
  target_link_libraries(sharpen_${variant} PUBLIC lathe::lathe)
  target_compile_definitions(sharpen_${variant} PRIVATE SHARPEN=sharpen_${variant})
  lathe_isolate(sharpen_${variant} ENTRY_POINTS sharpen_${variant})
endforeach()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)")
  target_compile_options(sharpen_modern PRIVATE -march=armv8.2-a+dotprod)
else()
  target_compile_options(sharpen_modern PRIVATE -mavx2 -mfma)
endif()

add_executable(dispatch main.cpp)
target_link_libraries(dispatch PRIVATE sharpen_baseline sharpen_modern)
