# AArch64 Linux with SME2, which Debian 12's gcc cannot compile and its qemu cannot run. LATHE_SME2_TOOLS is the prefix
# of conda-forge's gcc 15 and qemu 10, as `./dev` installs them.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES LATHE_SME2_TOOLS)
set(CMAKE_CXX_COMPILER ${LATHE_SME2_TOOLS}/bin/aarch64-conda-linux-gnu-g++)
set(CMAKE_CXX_FLAGS_INIT "-idirafter /usr/include") # For the libraries that are headers alone.
# Its C++ library names the functions for threads weakly, so a wholly static program would lack some.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc")
set(CMAKE_CROSSCOMPILING_EMULATOR
  ${LATHE_SME2_TOOLS}/bin/qemu-execve-aarch64 -L ${LATHE_SME2_TOOLS}/aarch64-conda-linux-gnu/sysroot)
set(LATHE_OPENCL OFF CACHE BOOL "Programs that can load an OpenCL driver")
