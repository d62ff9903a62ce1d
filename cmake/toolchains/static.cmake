# Programs are static, so they run on any board and under qemu as they are. One that loads an OpenCL driver needs the
# board's C library, so with LATHE_OPENCL it holds the C++ library alone.
set(LATHE_OPENCL OFF CACHE BOOL "Programs that can load an OpenCL driver, and so are not wholly static")
if(LATHE_OPENCL)
  add_link_options(-static-libstdc++ -static-libgcc)
  string(REPLACE "-g++" "" lathe_triple ${CMAKE_CXX_COMPILER})
  list(APPEND CMAKE_CROSSCOMPILING_EMULATOR -L /usr/${lathe_triple})
else()
  add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-static>)
endif()
