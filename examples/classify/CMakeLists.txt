# The network is built as a user would build it, from the headers alone. Files are read as lathe-net reads them.
# `./dev classify` sets these.
set(CLASSIFY_TYPE F32 CACHE STRING "The classify example's type: F32 or F16")
set(CLASSIFY_LAYOUT NHWC CACHE STRING "The classify example's layout: NHWC or NCHW")
set(CLASSIFY_BACKEND Cpu CACHE STRING "The classify example's back end: Cpu, OpenCL or Reference")
string(TOLOWER ${CLASSIFY_BACKEND} header)

add_executable(classify EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(classify PRIVATE lathe::lathe lathe_readers)
if(CLASSIFY_BACKEND STREQUAL OpenCL AND TARGET lathe::opencl)
  target_link_libraries(classify PRIVATE lathe::opencl)
endif()
target_compile_options(classify PRIVATE ${LATHE_CPU_FLAGS})
target_compile_definitions(classify PRIVATE CLASSIFY_TYPE=${CLASSIFY_TYPE} CLASSIFY_LAYOUT=${CLASSIFY_LAYOUT}
  CLASSIFY_BACKEND=${CLASSIFY_BACKEND} "CLASSIFY_HEADER=<lathe/${header}.hpp>")
