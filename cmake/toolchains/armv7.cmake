# 32-bit Arm Linux with NEON, with Debian's g++-arm-linux-gnueabihf. Programs are static, so they run on any board and
# under qemu as they are.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR armv7)
set(CMAKE_CXX_COMPILER arm-linux-gnueabihf-g++)
set(CMAKE_CXX_FLAGS_INIT "-march=armv7-a -mfpu=neon-vfpv4")
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-arm)
set(LATHE_OPENCL OFF CACHE BOOL "A static program cannot load an OpenCL driver")
