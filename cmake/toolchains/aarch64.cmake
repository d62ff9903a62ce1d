# Baseline AArch64 Linux, with Debian's g++-aarch64-linux-gnu. For one core, set LATHE_CPU_FLAGS to
# -mcpu=cortex-a76 or the like.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
include(${CMAKE_CURRENT_LIST_DIR}/static.cmake)
