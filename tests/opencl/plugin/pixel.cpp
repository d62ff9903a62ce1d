// Stands in for a Pixel's libOpenCL-pixel.so: it exports none of OpenCL's functions, and hands out the real loader's
// once it has been switched on.
#include <dlfcn.h>

namespace {
void* loader = nullptr;
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" void enableOpenCL() { loader = dlopen(LATHE_LOADER, RTLD_NOW); }
extern "C" void* loadOpenCLPointer(const char* name) { return loader == nullptr ? nullptr : dlsym(loader, name); }
// NOLINTEND(readability-identifier-naming)
