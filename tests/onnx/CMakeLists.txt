# ONNX's conformance data, as one more test in each back end's program.
find_path(LATHE_ONNX_DATA node/test_abs/model.onnx PATHS /usr/share/libonnx-testdata/data NO_CMAKE_FIND_ROOT_PATH
  DOC "ONNX 1.12's onnx/backend/test/data")
if(NOT LATHE_ONNX_DATA)
  message(STATUS "Lathe: without libonnx-testdata or LATHE_ONNX_DATA, ONNX's conformance cases are not run")
  return()
elseif(EXISTS ${LATHE_ONNX_DATA}/node/test_mish) # Later versions have attributes that the rules here do not know.
  message(STATUS "Lathe: ${LATHE_ONNX_DATA} is newer than ONNX 1.12, so its conformance cases are not run")
  return()
elseif(LATHE_TEST_OPERATORS)
  return()
endif()

lathe_find_headers(protozero HEADER protozero/pbf_reader.hpp GITHUB mapbox/protozero VERSION v1.7.1 FOLDER include)
lathe_test_objects(lathe_test_onnx -O0 conformance_test.cpp model.cpp nodes.cpp
  copying_nodes.cpp elementwise_nodes.cpp indexing_nodes.cpp matrix_nodes.cpp reduction_nodes.cpp window_nodes.cpp)
target_link_libraries(lathe_test_onnx PRIVATE lathe_protozero)
target_compile_definitions(lathe_test_onnx PRIVATE LATHE_ONNX_DATA="${LATHE_ONNX_DATA}")
set_target_properties(lathe_test_onnx PROPERTIES UNITY_BUILD ON)

set(backends reference cpu)
if(LATHE_THOROUGH)
  list(APPEND backends opencl) # PoCL compiles for half a minute.
endif()
foreach(backend IN LISTS backends)
  if(TARGET lathe-test-${backend})
    target_link_libraries(lathe-test-${backend} PRIVATE lathe_test_onnx)
    add_test(NAME ${backend}.onnx COMMAND lathe-test-${backend} "[onnx]")
    set_tests_properties(${backend}.onnx PROPERTIES LABELS ${backend} ENVIRONMENT "${LATHE_QUICK_POCL}")
  endif()
endforeach()
