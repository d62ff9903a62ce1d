# lathe-clblast is built on request alone, and exists if CLBlast does (Debian: libclblast-dev).
find_package(CLBlast QUIET)
if(NOT CLBlast_FOUND OR NOT TARGET lathe::opencl)
  return()
endif()
add_executable(lathe-clblast clblast.cpp)
target_link_libraries(lathe-clblast PRIVATE lathe_opencl_instances lathe_host_roofline lathe_bench_core clblast)
target_compile_options(lathe-clblast PRIVATE -O0)
