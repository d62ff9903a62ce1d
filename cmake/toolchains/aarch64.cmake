# Baseline AArch64 Linux, with Debian's g++-aarch64-linux-gnu. Programs are static, so they run on any board and under
# qemu as they are. For one core, set LATHE_CPU_FLAGS to -mcpu=cortex-a76 or the like.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
set(LATHE_OPENCL OFF CACHE BOOL "A static program cannot load an OpenCL driver")
