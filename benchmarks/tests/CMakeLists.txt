find_package(Python3 3.9 COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  message(WARNING "Lathe: without Python, lathe-bench and lathe-net are not tested")
  return()
endif()

# lathe_add_program_test(NAME PROGRAM TEST [BACKEND]) runs the unittest class or method TEST on the target PROGRAM.
# Python is named by its path: CMake would run a target under the emulator.
function(lathe_add_program_test name program test)
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -B -m unittest -v ${test}
    WORKING_DIRECTORY ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
  set(variables LATHE_PROGRAM=$<TARGET_FILE:${program}> "LATHE_EMULATOR=${emulator}" LATHE_BACKEND=${ARGN}
    LATHE_MODEL_NCHW=$<BOOL:${LATHE_MODEL_NCHW}>)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${variables}" SKIP_REGULAR_EXPRESSION "OK \\(skipped")
endfunction()

lathe_add_program_test(net.small_networks lathe-net test_net.SmallNetworks)
lathe_add_program_test(net.photos lathe-net test_net.Photos)
lathe_add_program_test(net.rounding lathe-net test_net.Rounding)
lathe_add_program_test(net.altered_files lathe-net test_net.AlteredFiles)
lathe_add_program_test(net.unusable_files lathe-net test_net.UnusableFiles)
foreach(network mobilenet_v2_u8 vww_i8 resnet8_i8 resnet8_f32 corners_u8 corners_i8 starry_night photo)
  lathe_add_program_test(net.${network} lathe-net test_net.RealNetworks.test_${network})
endforeach()

if(NOT LATHE_THOROUGH)
  return()
endif()

add_executable(lathe-bench-faults bench_faults.cpp)
target_link_libraries(lathe-bench-faults PRIVATE lathe_host_roofline lathe_bench_core)
target_compile_options(lathe-bench-faults PRIVATE -O0)
add_test(NAME bench.faults COMMAND lathe-bench-faults)

lathe_add_program_test(bench.reports lathe-bench test_bench.Reports)
lathe_add_program_test(bench.options lathe-bench test_bench.Options)
lathe_add_program_test(bench.workload_files lathe-bench test_bench.WorkloadFiles)
if(NOT CMAKE_CROSSCOMPILING)
  lathe_add_program_test(bench.networks lathe-bench test_bench.Networks)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  lathe_add_program_test(bench.pinning lathe-bench test_board.Pinning)
endif()
if(CMAKE_CROSSCOMPILING_EMULATOR STREQUAL qemu-aarch64 AND LATHE_CPU_FLAGS MATCHES "dotprod")
  lathe_add_program_test(net.missing_features lathe-net test_board.LaterAarch64)
elseif(CMAKE_CROSSCOMPILING_EMULATOR STREQUAL qemu-aarch64 AND NOT LATHE_CPU_FLAGS AND NOT CMAKE_CXX_FLAGS)
  lathe_add_program_test(bench.board lathe-bench test_board.BaselineAarch64)
endif()

if(TARGET lathe::opencl)
  function(lathe_add_opencl_program_test name program test)
    lathe_add_program_test(opencl.${name} ${program} ${test} opencl)
    set_tests_properties(opencl.${name} PROPERTIES LABELS opencl)
  endfunction()

  lathe_add_opencl_program_test(bench lathe-bench test_opencl.Bench)
  lathe_add_opencl_program_test(net.shared_cache lathe-net test_opencl.Net.test_two_processes_share_a_cache)
  lathe_add_opencl_program_test(net.mobilenet_v2_u8 lathe-net test_opencl.Net.test_mobilenet_v2_needs_few_programs)
  foreach(network vww_i8 resnet8_i8 resnet8_f32 corners_u8 corners_i8 starry_night)
    lathe_add_opencl_program_test(net.${network} lathe-net test_net.RealNetworks.test_${network})
  endforeach()
endif()
