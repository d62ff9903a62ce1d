# The libraries behind <lathe/model.hpp>. They are compiled in the tree that uses them, with its compiler and its
# flags, and only if something links them. The installed package includes this file too.
include_guard(GLOBAL)

option(LATHE_MODEL_NCHW "Let a Model keep its activations in NCHW, which doubles its code" ${LATHE_BUILD_PROGRAMS})

# lathe_add_model(FOLDER JSON): FOLDER holds model/, and the target JSON has nlohmann/json.hpp.
function(lathe_add_model folder json)
  function(lathe_add_model_library name)
    list(TRANSFORM ARGN REPLACE ".+" "${folder}/model/\\0.cpp")
    add_library(${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
    target_include_directories(${name} PRIVATE ${folder})
    target_link_libraries(${name} PUBLIC lathe::lathe PRIVATE ${json})
    target_compile_definitions(${name} PRIVATE $<$<BOOL:${LATHE_MODEL_NCHW}>:LATHE_MODEL_NCHW>)
    set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  endfunction()

  # What needs no back end. Reading the headers is most of its cost, so it is one unit.
  lathe_add_model_library(lathe_model_reader builtins builtins/layers builtins/moves builtins/values graph_values
    host_tensor input layer_builder model network_file safetensors)
  set_target_properties(lathe_model_reader PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

  lathe_add_model_library(lathe_model on_cpu on_reference)
  target_link_libraries(lathe_model PUBLIC lathe_model_reader)
  add_library(lathe::model ALIAS lathe_model)

  if(TARGET lathe::opencl)
    lathe_add_model_library(lathe_model_opencl on_opencl)
    target_link_libraries(lathe_model_opencl PUBLIC lathe::opencl lathe_model_reader)
    add_library(lathe::model_opencl ALIAS lathe_model_opencl)
  endif()
endfunction()
