# The operators' tests are compiled once, without a back end, and linked into one program for each: see README.md.
lathe_dependency(catch2)

set(LATHE_TEST_OPERATORS "" CACHE STRING "Build the tests of these operators alone, such as pool2d;reduce")
set(operators ${LATHE_TEST_OPERATORS})
if(NOT operators)
  set(operators ${LATHE_OPERATORS})
endif()

# lathe_test_objects(NAME LEVEL SOURCES...): objects that use Catch2, optimised to LEVEL whatever the build's flags.
function(lathe_test_objects name level)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PUBLIC lathe::lathe lathe_catch2)
  target_compile_options(${name} PRIVATE ${level})
endfunction()

# lathe_find_test(NAME RESULT): NAME_test.cpp, in whichever folder of operators/.
file(GLOB_RECURSE operator_tests CONFIGURE_DEPENDS operators/*_test.cpp)
function(lathe_find_test name result)
  list(FILTER operator_tests INCLUDE REGEX "/${name}_test\\.cpp$")
  if(NOT operator_tests)
    message(FATAL_ERROR "Lathe: tests/operators has no ${name}_test.cpp")
  endif()
  set(${result} ${operator_tests} PARENT_SCOPE)
endfunction()

# lathe_attach(HEADER BACKEND) appends to `attachments` a line for each struct of parameters in ops/HEADER.hpp.
# `FooBarParams` is for the class FooBar, or else for the function foo_bar.
function(lathe_attach header backend)
  file(READ ${PROJECT_SOURCE_DIR}/include/lathe/ops/${header}.hpp text)
  string(REGEX MATCHALL "\nstruct [A-Za-z0-9]+Params " structs "${text}")
  list(TRANSFORM structs REPLACE "\nstruct (.+)Params " "\\1")
  foreach(name IN LISTS structs)
    if(text MATCHES "\nclass ${name} ")
      string(APPEND attachments "    attach_class<${backend}, ${name}Params, ${name}>(result);\n")
    else()
      string(REGEX REPLACE "(.)([A-Z])" "\\1_\\2" function ${name})
      string(TOLOWER ${function} function)
      string(APPEND attachments "    attach_function<${backend}, ${name}Params>(result, LATHE_OVERLOADS(${function}));\n")
    endif()
  endforeach()
  set(attachments "${attachments}" PARENT_SCOPE)
endfunction()

lathe_test_objects(lathe_test_main -O0 harness/main.cpp harness/memory.cpp)
lathe_test_objects(lathe_test_data -O1 harness/array.cpp harness/random.cpp)
lathe_test_objects(lathe_test_trials -O1 harness/trial.cpp)

if(convert IN_LIST operators AND im2col IN_LIST operators)
  set(lowering lowering)
endif()
foreach(name IN LISTS operators lowering ITEMS transfer)
  lathe_find_test(${name} body)
  list(APPEND bodies ${body})
endforeach()
lathe_test_objects(lathe_test_bodies -O1 ${bodies} harness/case.cpp harness/layer_case.cpp harness/run.cpp)
# Reading Catch2 and the library is half of what a body costs.
set_target_properties(lathe_test_bodies PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 9)

# Most of an OpenCL test's time is PoCL's, which optimises, inlines and vectorises a program for a few hundred elements.
# The network files run with all that.
set(LATHE_QUICK_POCL "POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable -Dalways_inline=noinline" POCL_WORK_GROUP_METHOD=loops)

# Defines lathe-test-cpu for Cpu, and so on. Its kernels come from the back end's library of instances; for a few
# operators alone they are compiled here, so that the others need not even exist.
function(lathe_add_suite backend library)
  string(TOLOWER ${backend} folder)
  set(target lathe-test-${folder})
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${folder}_suite.cpp)
  set(calls lathe_test_${folder}_calls)
  add_library(${calls} OBJECT ${source})
  target_include_directories(${calls} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${calls} PUBLIC lathe_catch2 ${library})
  set(root lathe)
  if(NOT LATHE_TEST_OPERATORS)
    set(root instances)
    target_link_libraries(${calls} PUBLIC lathe_${folder}_instances)
    target_compile_options(${calls} PRIVATE -O0)
  elseif(backend STREQUAL Cpu)
    target_compile_options(${calls} PRIVATE ${LATHE_CPU_FLAGS})
  endif()

  configure_file(backends/choice.cpp.in ${folder}_choice.cpp @ONLY)
  add_executable(${target} ${CMAKE_CURRENT_BINARY_DIR}/${folder}_choice.cpp)
  # Of an inline function's copies the linker keeps the first, so what is optimised goes ahead of what is not.
  target_link_libraries(${target} PRIVATE lathe_test_data lathe_test_trials lathe_test_bodies ${calls} lathe_test_main)
  if(NOT backend STREQUAL Reference) # The property test makes each call on Reference too.
    target_link_libraries(${target} PRIVATE lathe_test_reference_calls)
  endif()

  foreach(operator IN LISTS operators)
    string(APPEND includes "#include <${root}/${folder}/${operator}.hpp>\n")
    lathe_attach(${operator} ${backend})
  endforeach()
  if(convert IN_LIST operators) # These have no kernels but convert's.
    foreach(header col2im depthwise_weights_reshape)
      string(APPEND includes "#include <lathe/ops/${header}.hpp>\n")
      lathe_attach(${header} ${backend})
    endforeach()
  endif()
  configure_file(backends/suite.cpp.in ${source} @ONLY)

  set(tags ${operators} transfer)
  if(backend STREQUAL Cpu)
    list(APPEND tags any_arguments)
  elseif(backend STREQUAL OpenCL AND LATHE_THOROUGH)
    list(APPEND tags any_arguments cases)
  endif()
  foreach(tag IN LISTS tags)
    set(filter "[${tag}]")
    if(backend STREQUAL OpenCL AND NOT tag STREQUAL cases) # They need many programs, so they are among the slow tests.
      string(APPEND filter "~[cases]")
    endif()
    add_test(NAME ${folder}.${tag} COMMAND ${target} "${filter}")
    set_tests_properties(${folder}.${tag} PROPERTIES LABELS ${folder} ENVIRONMENT "${LATHE_QUICK_POCL}")
  endforeach()
endfunction()

lathe_add_suite(Reference lathe::lathe)
lathe_add_suite(Cpu lathe::lathe)
if(conv2d IN_LIST operators AND depthwise_conv2d IN_LIST operators)
  lathe_find_test(convolution_paths body)
  lathe_test_objects(lathe_test_cpu_paths -O0 ${body})
  target_link_libraries(lathe-test-cpu PRIVATE lathe_test_cpu_paths)
endif()
if(pool2d IN_LIST operators)
  lathe_find_test(pool_paths body)
  lathe_test_objects(lathe_test_pool_paths -O0 ${body})
  target_link_libraries(lathe-test-cpu PRIVATE lathe_test_pool_paths)
endif()
if(TARGET lathe::opencl)
  lathe_add_suite(OpenCL lathe::opencl)
  add_subdirectory(opencl)
endif()

# lathe_add_test(NAME SOURCES...): the program lathe-test-NAME, from plain Catch2 files.
function(lathe_add_test name)
  add_executable(lathe-test-${name} ${ARGN})
  target_link_libraries(lathe-test-${name} PRIVATE lathe_test_main)
  target_compile_options(lathe-test-${name} PRIVATE -O1)
  add_test(NAME ${name} COMMAND lathe-test-${name})
endfunction()

lathe_add_test(core core/arithmetic_test.cpp core/checking_test.cpp core/concepts_test.cpp core/validation_test.cpp
  core/view_test.cpp)
target_link_libraries(lathe-test-core PRIVATE lathe_test_data lathe_reference_instances)
set_target_properties(lathe-test-core PROPERTIES UNITY_BUILD ON)

lathe_add_test(api api_test.cpp)
target_link_libraries(lathe-test-api PRIVATE lathe_cpu_instances lathe_reference_instances)

lathe_add_test(cpu_backend cpu/backend_test.cpp cpu/transposer_test.cpp cpu/uneven_cores_test.cpp)
target_link_libraries(lathe-test-cpu_backend PRIVATE lathe_cpu_instances)

lathe_add_test(graph cpu/bf16_test.cpp graph/bands_test.cpp graph/cpu_fusion_test.cpp graph/model_test.cpp graph/network_test.cpp)
target_link_libraries(lathe-test-graph PRIVATE lathe_test_data lathe::model)
set_target_properties(lathe-test-graph PROPERTIES UNITY_BUILD ON)
if(LATHE_TEST_OPERATORS) # The same without the libraries of instances.
  lathe_add_test(bf16 cpu/bf16_test.cpp)
  target_link_libraries(lathe-test-bf16 PRIVATE lathe_test_data)
  target_compile_options(lathe-test-bf16 PRIVATE -O2 ${LATHE_CPU_FLAGS})
endif()
if(TARGET lathe::opencl AND LATHE_THOROUGH)
  lathe_add_test(opencl_graph graph/opencl_fusion_test.cpp opencl/pose.cpp)
  target_link_libraries(lathe-test-opencl_graph PRIVATE lathe_test_data lathe_opencl_instances)
  set_tests_properties(opencl_graph PROPERTIES LABELS opencl ENVIRONMENT "${LATHE_QUICK_POCL}")
endif()

set(simd_tests simd/arithmetic_test.cpp simd/dot_test.cpp simd/memory_test.cpp simd/rescale_test.cpp
  simd/shuffle_test.cpp)
lathe_add_test(simd ${simd_tests})
set_target_properties(lathe-test-simd PROPERTIES UNITY_BUILD ON)
target_compile_options(lathe-test-simd PRIVATE ${LATHE_CPU_FLAGS})
if(LATHE_THOROUGH)
  lathe_add_test(simd_portable ${simd_tests})
  set_target_properties(lathe-test-simd_portable PROPERTIES UNITY_BUILD ON)
  target_compile_definitions(lathe-test-simd_portable PRIVATE LATHE_PORTABLE_SIMD)
endif()

# None of these works under an emulator.
if(LATHE_THOROUGH AND CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SIZEOF_VOID_P EQUAL 8 AND NOT CMAKE_CROSSCOMPILING)
  lathe_add_test(races cpu/backend_test.cpp)
  target_compile_options(lathe-test-races PRIVATE -fsanitize=thread)
  target_link_options(lathe-test-races PRIVATE -fsanitize=thread
    $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize-link-c++-runtime>) # The harness has its own operator new.

  # As much as musl gives a thread. The pool's threads get the same.
  add_test(NAME cpu.small_stack COMMAND sh -c "ulimit -s 128 && exec \"$0\"" $<TARGET_FILE:lathe-test-cpu>)
  set_tests_properties(cpu.small_stack PROPERTIES LABELS cpu ENVIRONMENT LATHE_TEST_SCALE=0.1)

  lathe_add_test(huge huge/huge_test.cpp)
  target_link_libraries(lathe-test-huge PRIVATE lathe_test_data lathe_cpu_instances lathe_reference_instances)
  if(TARGET lathe::opencl)
    target_link_libraries(lathe-test-huge PRIVATE lathe_opencl_instances)
    target_compile_definitions(lathe-test-huge PRIVATE LATHE_HAS_OPENCL)
  endif()
endif()

add_subdirectory(onnx)
