# Somebody else's project. It gets Lathe from the folder or the git repository that it is given, or else finds it.
cmake_minimum_required(VERSION 3.21...3.31)
project(app LANGUAGES CXX)
enable_testing()

if(CHECKOUT)
  add_subdirectory(${CHECKOUT} lathe)
elseif(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(lathe GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(lathe)
else()
  find_package(lathe 0.1 REQUIRED COMPONENTS opencl model)
  add_executable(run_model run_model.cpp)
  target_link_libraries(run_model PRIVATE lathe::model)
endif()

add_executable(app main.cpp)
target_link_libraries(app PRIVATE lathe::lathe lathe::opencl)

if(NOT COMMAND lathe_isolate)
  message(FATAL_ERROR "Lathe did not bring lathe_isolate")
endif()
