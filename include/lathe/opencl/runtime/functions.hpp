// Defines OpenCL's functions as calls of the driver's, so that neither Lathe, OpenCL-CLHPP nor the app's own code links
// a library for them. They are private to each program or shared library, where no driver can take them for its own.
#pragma once

#include <type_traits>

#include "lathe/opencl/runtime/driver.hpp"

namespace lathe::detail::ocl {

/// `std::tuple_element` would add a second to the compilation of each unit.
template <class R, class T1 = void, class T2 = void, class T3 = void, class T4 = void, class T5 = void, class T6 = void,
          class T7 = void, class T8 = void, class T9 = void, class T10 = void, class T11 = void, class T12 = void,
          class T13 = void, class T14 = void>
struct Types {
  using Result = R;
  using P1 = T1;
  using P2 = T2;
  using P3 = T3;
  using P4 = T4;
  using P5 = T5;
  using P6 = T6;
  using P7 = T7;
  using P8 = T8;
  using P9 = T9;
  using P10 = T10;
  using P11 = T11;
  using P12 = T12;
  using P13 = T13;
  using P14 = T14;
};

template <class Result, class... Parameters>
Types<Result, Parameters...> types_of(Result(CL_API_CALL*)(Parameters...));

/// A function that the driver lacks fails: by its result, or else by its last parameter.
template <class Result, class Last>
[[gnu::cold]] Result fail_call([[maybe_unused]] Last last) {
  constexpr cl_int no_platform = -1001;  // CL_PLATFORM_NOT_FOUND_KHR
  const cl_int status =
      Driver::function(Driver::clGetPlatformIDs_index) == nullptr ? no_platform : CL_INVALID_OPERATION;
  if constexpr (std::is_same_v<Result, cl_int>) {
    return status;
  } else {
    if constexpr (std::is_same_v<Last, cl_int*>) {
      if (last != nullptr) *last = status;
    }
    return Result();
  }
}

}  // namespace lathe::detail::ocl

// `M(name, i)` for each i from 1 to a number.
#define LATHE_DETAIL_EACH_1(M, name) M(name, 1)
#define LATHE_DETAIL_EACH_2(M, name) LATHE_DETAIL_EACH_1(M, name), M(name, 2)
#define LATHE_DETAIL_EACH_3(M, name) LATHE_DETAIL_EACH_2(M, name), M(name, 3)
#define LATHE_DETAIL_EACH_4(M, name) LATHE_DETAIL_EACH_3(M, name), M(name, 4)
#define LATHE_DETAIL_EACH_5(M, name) LATHE_DETAIL_EACH_4(M, name), M(name, 5)
#define LATHE_DETAIL_EACH_6(M, name) LATHE_DETAIL_EACH_5(M, name), M(name, 6)
#define LATHE_DETAIL_EACH_7(M, name) LATHE_DETAIL_EACH_6(M, name), M(name, 7)
#define LATHE_DETAIL_EACH_8(M, name) LATHE_DETAIL_EACH_7(M, name), M(name, 8)
#define LATHE_DETAIL_EACH_9(M, name) LATHE_DETAIL_EACH_8(M, name), M(name, 9)
#define LATHE_DETAIL_EACH_10(M, name) LATHE_DETAIL_EACH_9(M, name), M(name, 10)
#define LATHE_DETAIL_EACH_11(M, name) LATHE_DETAIL_EACH_10(M, name), M(name, 11)
#define LATHE_DETAIL_EACH_12(M, name) LATHE_DETAIL_EACH_11(M, name), M(name, 12)
#define LATHE_DETAIL_EACH_13(M, name) LATHE_DETAIL_EACH_12(M, name), M(name, 13)
#define LATHE_DETAIL_EACH_14(M, name) LATHE_DETAIL_EACH_13(M, name), M(name, 14)

#define LATHE_DETAIL_TYPES(name) decltype(lathe::detail::ocl::types_of(name))
#define LATHE_DETAIL_PARAMETER(name, i) LATHE_DETAIL_TYPES(name)::P##i argument##i
#define LATHE_DETAIL_ARGUMENT(name, i) argument##i

// With `used`, they also serve those of the app's units that include only OpenCL's own headers.
#define LATHE_DETAIL_FORWARD(name, count)                                                                           \
  extern "C" LATHE_DETAIL_PRIVATE __attribute__((used)) inline LATHE_DETAIL_TYPES(name)::Result CL_API_CALL name(   \
      LATHE_DETAIL_EACH_##count(LATHE_DETAIL_PARAMETER, name)) {                                                    \
    using namespace lathe::detail::ocl;                                                                             \
    if (const AnyFunction function = Driver::function(Driver::name##_index))                                        \
      return reinterpret_cast<decltype(&(name))>(function)(LATHE_DETAIL_EACH_##count(LATHE_DETAIL_ARGUMENT, name)); \
    return fail_call<LATHE_DETAIL_TYPES(name)::Result>(argument##count);                                            \
  }

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
LATHE_DETAIL_OPENCL_1_2(LATHE_DETAIL_FORWARD)
#ifdef CL_VERSION_2_0
LATHE_DETAIL_OPENCL_2_0(LATHE_DETAIL_FORWARD)
#endif
#ifdef CL_VERSION_2_1
LATHE_DETAIL_OPENCL_2_1(LATHE_DETAIL_FORWARD)
#endif
#ifdef CL_VERSION_2_2
LATHE_DETAIL_OPENCL_2_2(LATHE_DETAIL_FORWARD)
#endif
#ifdef CL_VERSION_3_0
LATHE_DETAIL_OPENCL_3_0(LATHE_DETAIL_FORWARD)
#endif
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC diagnostic pop
