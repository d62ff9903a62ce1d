# What only OpenCL has. The operators' own tests are in ../operators, and run in the same program, lathe-test-opencl.
if(LATHE_TEST_OPERATORS OR NOT LATHE_THOROUGH)
  target_sources(lathe-test-opencl PRIVATE pose.cpp rehearsal.cpp)
  return()
endif()

function(lathe_add_opencl_test name)
  add_test(NAME opencl.${name} COMMAND ${ARGN})
  set_tests_properties(opencl.${name} PROPERTIES LABELS opencl ENVIRONMENT "${LATHE_QUICK_POCL}")
endfunction()

# One unit, as reading the headers is most of the cost. It links after the instances, whose inline functions are faster.
add_library(lathe_test_opencl OBJECT
  files_test.cpp large_layers_test.cpp mobile_test.cpp pose.cpp rehearsal.cpp runtime_test.cpp variants_test.cpp)
target_include_directories(lathe_test_opencl PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(lathe_test_opencl PRIVATE lathe_opencl_instances lathe_catch2)
target_compile_options(lathe_test_opencl PRIVATE -O0)
set_target_properties(lathe_test_opencl PROPERTIES UNITY_BUILD ON)
target_sources(lathe-test-opencl PRIVATE $<TARGET_OBJECTS:lathe_test_opencl>)

foreach(tag runtime mobile cache tuning gemm_variants mma_variants window_variants reduction_variants large_layers)
  lathe_add_opencl_test(${tag} lathe-test-opencl "[${tag}]")
endforeach()

# The tuner compiles a program for each size of group.
set_property(TEST opencl.tuning opencl.mobile APPEND PROPERTY ENVIRONMENT POCL_MAX_WORK_GROUP_SIZE=64)

foreach(gpu mali adreno)
  lathe_add_opencl_test(as_${gpu} lathe-test-opencl "*Conv2d matches*,matmul matches*")
  set_property(TEST opencl.as_${gpu} APPEND PROPERTY ENVIRONMENT LATHE_TEST_OPENCL=${gpu} LATHE_TEST_SCALE=0.3)
endforeach()

add_executable(lathe-test-opencl-process process/main.cpp)
target_link_libraries(lathe-test-opencl-process PRIVATE lathe::opencl)
target_compile_options(lathe-test-opencl-process PRIVATE -O0)

# Without hidden symbols gcc marks inline variables as unique, and the library would never be unloaded.
add_library(lathe_test_plugin MODULE plugin/plugin.cpp)
target_link_libraries(lathe_test_plugin PRIVATE lathe::opencl)
target_compile_options(lathe_test_plugin PRIVATE -O0 -fno-exceptions -fno-rtti -fvisibility=hidden
  $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)

set(process $<TARGET_FILE:lathe-test-opencl-process>)
lathe_add_opencl_test(exit ${CMAKE_COMMAND} -E env POCL_KERNEL_CACHE=0 ${process} exit)
lathe_add_opencl_test(closed_library ${process} library $<TARGET_FILE:lathe_test_plugin>)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/no_vendors)
lathe_add_opencl_test(no_platform ${CMAKE_COMMAND} -E env --unset=OCL_ICD_FILENAMES
  OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR}/no_vendors ${process} no-platform)

# Empty files hide the system's libraries: at first all, and then all but one like a Pixel's.
foreach(folder no_library pixel)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${folder}/libOpenCL.so.1 "")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${folder}/libOpenCL.so "")
endforeach()
set(in_folder ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR})
lathe_add_opencl_test(no_library ${in_folder}/no_library ${process} no-platform)
find_library(LATHE_OPENCL_LOADER libOpenCL.so.1)
if(LATHE_OPENCL_LOADER)
  add_library(OpenCL-pixel MODULE plugin/pixel.cpp)
  set_target_properties(OpenCL-pixel PROPERTIES LIBRARY_OUTPUT_DIRECTORY pixel)
  target_compile_definitions(OpenCL-pixel PRIVATE LATHE_LOADER="${LATHE_OPENCL_LOADER}")
  target_compile_features(OpenCL-pixel PRIVATE cxx_std_20)
  target_link_libraries(OpenCL-pixel PRIVATE ${CMAKE_DL_LIBS})
  lathe_add_opencl_test(pixel ${in_folder}/pixel ${process} sum)
endif()

foreach(limit 1 48 64)
  lathe_add_opencl_test(group_limit_${limit} ${CMAKE_COMMAND} -E env POCL_MAX_WORK_GROUP_SIZE=${limit} ${process} sum)
endforeach()

# Few systems have a German locale, so a numeric one is compiled here. Without localedef, C++ streams alone are German.
set(locales ${CMAKE_CURRENT_BINARY_DIR}/locales)
if(NOT EXISTS ${locales}/de/LC_NUMERIC)
  file(WRITE ${locales}/de.txt "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC\n")
  execute_process(COMMAND localedef -c -i ${locales}/de.txt ${locales}/de OUTPUT_QUIET ERROR_QUIET)
endif()
if(EXISTS ${locales}/de/LC_NUMERIC)
  lathe_add_opencl_test(locale ${CMAKE_COMMAND} -E env LOCPATH=${locales} ${process} locale de)
else()
  lathe_add_opencl_test(locale ${process} locale)
endif()
