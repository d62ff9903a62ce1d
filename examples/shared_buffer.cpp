// Lathe inside an app's own OpenCL pipeline: one context, one queue, one buffer, and no copy between the stages.
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS

#include <CL/opencl.hpp>
#include <array>
#include <iostream>
#include <lathe/opencl/pool2d.hpp>

using namespace lathe;

int main() try {
  // The app's objects. Its kernel draws a 4x4 image into the first 16 floats of its buffer.
  const cl::Device device = OpenCL().device().handle;
  const cl::Context context(device);
  cl::CommandQueue queue(context, device);
  const cl::Buffer buffer(context, CL_MEM_READ_WRITE, 20 * sizeof(float));
  const cl::Program program(context, "kernel void draw(global float* x) { x[get_global_id(0)] = get_global_id(0); }");
  program.build();
  cl::KernelFunctor<cl::Buffer> draw(program, "draw");

  // Lathe joins the queue, and sees two parts of the buffer as tensors.
  OpenCL backend = OpenCL::adopt(queue());
  const View<const F32, NHWC, OpenCL::Memory> image(buffer, {.h = 4, .w = 4});
  const View<F32, NHWC, OpenCL::Memory> pooled({buffer, 16}, {.h = 2, .w = 2});

  // The queue keeps the three in order, and only the last waits.
  draw(cl::EnqueueArgs(queue, cl::NDRange(16)), buffer);
  pool2d(backend, {.kind = Pool::max, .window = 2, .stride = 2}, image, pooled);
  std::array<float, 4> result{};
  queue.enqueueReadBuffer(buffer, CL_TRUE, 16 * sizeof(float), sizeof result, result.data());

  for (const float value : result) std::cout << value << ' ';  // 5 7 13 15
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
