foreach(dependency cli11 csv fmt json stb)
  lathe_dependency(${dependency})
endforeach()

# Each of these files becomes a string literal, generated/NAME.inc.
foreach(file workloads.csv workloads_extended.csv common/read_photo.sh)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} text)
  file(CONFIGURE OUTPUT generated/${name}.inc CONTENT "R\"text(@text@)text\"\n" @ONLY)
endforeach()

# bench/operators/NAME.hpp defines the struct operators::NAME.
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} bench/operators/*.hpp)
string(REGEX REPLACE "([^;]+);?" "#include \"\\1\"\n" includes "${headers}")
list(TRANSFORM headers REPLACE ".*/(.+)\\.hpp" "operators::\\1" OUTPUT_VARIABLE structs)
list(JOIN structs ", " structs)
file(CONFIGURE OUTPUT generated/operators.inc CONTENT
  "#pragma once\n${includes}namespace lathe::programs::bench { using Operators = std::tuple<${structs}>; }\n")

add_library(lathe_programs STATIC common/any_network.cpp common/cores.cpp common/device.cpp common/slow_worker.cpp)
target_include_directories(lathe_programs PUBLIC . .. ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(lathe_programs PUBLIC lathe_model_reader lathe_cli11 lathe_fmt lathe_json)

# The readers that lathe-net and the examples share.
add_library(lathe_readers STATIC common/labels.cpp common/photo.cpp)
target_link_libraries(lathe_readers PUBLIC lathe_programs)

add_library(lathe_host_roofline OBJECT bench/roofline.cpp)
target_link_libraries(lathe_host_roofline PRIVATE lathe_programs)
target_compile_options(lathe_host_roofline PRIVATE ${LATHE_CPU_FLAGS})
set_source_files_properties(common/build_features.cpp common/cores.cpp common/slow_worker.cpp PROPERTIES COMPILE_OPTIONS -O0)

# Each program is a unit for the CPU back end, and a library with the rest, main() included. Little of the rest is
# timed, so it is compiled in one piece and without optimisation. It must be linked last: of an inline function's
# copies the linker keeps the first.
add_library(lathe_bench_core STATIC
  bench/check.cpp bench/csv.cpp bench/main.cpp bench/measure.cpp bench/networks/recipe.cpp bench/networks/suite.cpp
  bench/on_reference.cpp bench/problem.cpp bench/report.cpp bench/workloads.cpp)
target_link_libraries(lathe_bench_core PRIVATE lathe_csv)
add_library(lathe_net_core STATIC
  net/main.cpp net/on_reference.cpp net/picture.cpp net/report.cpp net/runner.cpp net/stb.cpp net/verify.cpp)
target_link_libraries(lathe_net_core PRIVATE lathe_readers lathe_stb lathe::model)
foreach(core lathe_bench_core lathe_net_core)
  target_link_libraries(${core} PUBLIC lathe_reference_instances lathe_programs)
endforeach()
foreach(library lathe_bench_core lathe_net_core lathe_readers)
  target_compile_options(${library} PRIVATE -O0)
  set_target_properties(${library} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endforeach()
set_source_files_properties(bench/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # A test has its own.
set_source_files_properties(bench/networks/recipe.cpp bench/problem.cpp common/any_network.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(net/stb.cpp PROPERTIES COMPILE_OPTIONS "-O1;-w")

add_executable(lathe-bench bench/on_cpu.cpp common/build_features.cpp)
target_link_libraries(lathe-bench PRIVATE lathe_cpu_instances lathe_host_roofline lathe_bench_core)

add_executable(lathe-net net/on_cpu.cpp common/build_features.cpp)
target_link_libraries(lathe-net PRIVATE lathe::model lathe_net_core)
target_sources(lathe-net PRIVATE $<TARGET_OBJECTS:lathe_cpu_instances> $<TARGET_OBJECTS:lathe_model>
  $<TARGET_OBJECTS:lathe_model_reader>) # Ahead of the rest.
set_source_files_properties(bench/on_cpu.cpp net/on_cpu.cpp PROPERTIES COMPILE_OPTIONS -O1) # They only forward calls.

if(TARGET lathe::opencl)
  target_compile_definitions(lathe_programs PUBLIC LATHE_HAS_OPENCL)
  target_sources(lathe_bench_core PRIVATE bench/opencl_roofline.cpp)
  target_link_libraries(lathe_net_core PRIVATE lathe::model_opencl)
  foreach(program bench net)
    target_sources(lathe_${program}_core PRIVATE ${program}/on_opencl.cpp common/opencl_device.cpp)
    target_link_libraries(lathe_${program}_core PUBLIC lathe_opencl_instances)
    target_sources(lathe-${program} PRIVATE $<TARGET_OBJECTS:lathe_opencl_instances>) # Ahead of the rest.
  endforeach()
endif()

add_executable(lathe-frames EXCLUDE_FROM_ALL frames/main.cpp) # For `./dev compare --only frames`.
target_link_libraries(lathe-frames PRIVATE lathe::lathe)
target_compile_options(lathe-frames PRIVATE ${LATHE_CPU_FLAGS})

add_subdirectory(gpu EXCLUDE_FROM_ALL)
if(LATHE_BUILD_TESTS AND NOT LATHE_THOROUGH) # No quick test needs it. `./dev bench` and `./dev build` name it.
  set_target_properties(lathe-bench lathe_bench_core lathe_host_roofline PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

set(LATHE_ONEDNN_PREFIX "" CACHE PATH "Where oneDNN 3 is installed; it enables the target lathe-peers")
if(LATHE_ONEDNN_PREFIX)
  add_subdirectory(peers EXCLUDE_FROM_ALL)
endif()

if(LATHE_BUILD_TESTS)
  add_subdirectory(tests)
endif()
