# Sets LATHE_ONNXRUNTIME_INCLUDE_DIR to a folder with the headers of ONNX Runtime 1.23 or later: installed ones, else
# conda-forge's, else those of its release. Nothing is linked, so they serve every processor.
set(LATHE_ONNXRUNTIME_URL https://github.com/microsoft/onnxruntime/releases/download/v1.23.2/onnxruntime-linux-x64-1.23.2.tgz
  CACHE STRING "An archive with ONNX Runtime's headers")

macro(lathe_find_onnxruntime)
  find_path(LATHE_ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h ${ARGN} NO_CMAKE_FIND_ROOT_PATH
    PATH_SUFFIXES onnxruntime onnxruntime/core/session DOC "The folder that holds onnxruntime_ep_c_api.h")
endmacro()

lathe_find_onnxruntime()

find_program(LATHE_CONDA NAMES micromamba mamba conda)
if(NOT LATHE_ONNXRUNTIME_INCLUDE_DIR AND LATHE_CONDA)
  message(STATUS "Lathe: fetching ONNX Runtime's headers from conda-forge")
  set(prefix ${CMAKE_CURRENT_BINARY_DIR}/onnxruntime)
  execute_process(COMMAND ${LATHE_CONDA} create --yes --quiet --no-deps --prefix ${prefix} --override-channels
    --channel conda-forge onnxruntime-cpp=1.24.2=*cpu*)
  lathe_find_onnxruntime(HINTS ${prefix}/include)
endif()

if(NOT LATHE_ONNXRUNTIME_INCLUDE_DIR)
  message(STATUS "Lathe: fetching ${LATHE_ONNXRUNTIME_URL}")
  include(FetchContent)
  FetchContent_Declare(onnxruntime URL ${LATHE_ONNXRUNTIME_URL})
  FetchContent_MakeAvailable(onnxruntime)
  lathe_find_onnxruntime(HINTS ${onnxruntime_SOURCE_DIR}/include REQUIRED)
endif()
