// OpenCL-CLHPP, under whatever settings the user has chosen for it.
#pragma once

// Without settings of the user's, the bindings get their own defaults, and the macros are left undefined.
#pragma push_macro("CL_HPP_TARGET_OPENCL_VERSION")
#pragma push_macro("CL_HPP_MINIMUM_OPENCL_VERSION")
#ifndef CL_HPP_TARGET_OPENCL_VERSION
#ifdef CL_TARGET_OPENCL_VERSION
#define CL_HPP_TARGET_OPENCL_VERSION CL_TARGET_OPENCL_VERSION
#else
#define CL_HPP_TARGET_OPENCL_VERSION 300
#endif
#endif
#if !defined(CL_HPP_MINIMUM_OPENCL_VERSION) && CL_HPP_TARGET_OPENCL_VERSION < 200
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#endif
#include <CL/opencl.hpp>
#pragma pop_macro("CL_HPP_MINIMUM_OPENCL_VERSION")
#pragma pop_macro("CL_HPP_TARGET_OPENCL_VERSION")

#ifndef CL_VERSION_1_2
#error "Lathe needs CL_HPP_TARGET_OPENCL_VERSION 120 or later"
#endif
