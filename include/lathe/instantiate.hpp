// Compiling an operator's kernels once for a whole program.
//
//     LATHE_EXTERN(conv2d, F32, NHWC, Cpu);       // In a header, after the back end's.
//     LATHE_INSTANTIATE(conv2d, F32, NHWC, Cpu);  // In one source file.
//
// Both stand at global scope. The first argument is the operator's file name; `reduce` takes (type, output type,
// layout, back end), `convert` takes (type, layout, output type, output layout, back end), and the others take (type,
// layout, back end). `im2col` covers `depthwise_im2col`, and `convert` covers `col2im` and `depthwise_weights_reshape`.
#pragma once

// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming)
#define LATHE_EXTERN(operation, ...) extern template LATHE_DETAIL_##operation(__VA_ARGS__)
#define LATHE_INSTANTIATE(operation, ...) template LATHE_DETAIL_##operation(__VA_ARGS__)

#define LATHE_DETAIL_IN(T, L, B) const lathe::detail::ViewOn<const T, L, B>&
#define LATHE_DETAIL_OUT(T, L, B) const lathe::detail::ViewOn<T, L, B>&

#define LATHE_DETAIL_conv2d(T, L, B) \
  class lathe::detail::Convolution<T, L, B, lathe::Conv2dParams, lathe::detail::Conv2dImpl<T, L, B>>
#define LATHE_DETAIL_depthwise_conv2d(T, L, B) \
  class lathe::detail::Convolution<T, L, B, lathe::DepthwiseConv2dParams, lathe::detail::DepthwiseConv2dImpl<T, L, B>>
#define LATHE_DETAIL_fully_connected(T, L, B) class lathe::FullyConnected<T, L, B>
#define LATHE_DETAIL_instance_norm(T, L, B) class lathe::InstanceNorm<T, L, B>
#define LATHE_DETAIL_pool2d(T, L, B)                                                                \
  void lathe::detail::run_pool2d<T, L, B>(B&, const lathe::Pool2dParams&, LATHE_DETAIL_IN(T, L, B), \
                                          LATHE_DETAIL_OUT(T, L, B),                                \
                                          const std::optional<lathe::detail::ViewOn<lathe::S32, L, B>>&)
#define LATHE_DETAIL_reduce(T, U, L, B)                                                                \
  void lathe::detail::run_reduce<T, U, L, B>(B&, const lathe::ReduceParams&, LATHE_DETAIL_IN(T, L, B), \
                                             LATHE_DETAIL_OUT(U, L, B))
#define LATHE_DETAIL_arg_reduce(T, L, B)                                                                   \
  void lathe::detail::run_arg_reduce<T, L, B>(B&, const lathe::ArgReduceParams&, LATHE_DETAIL_IN(T, L, B), \
                                              LATHE_DETAIL_OUT(lathe::S32, L, B))
#define LATHE_DETAIL_elementwise(T, L, B)                                                             \
  void lathe::detail::run_add<T, L, B>(B&, const lathe::ElementwiseParams&, LATHE_DETAIL_IN(T, L, B), \
                                       LATHE_DETAIL_IN(T, L, B), LATHE_DETAIL_OUT(T, L, B))
#define LATHE_DETAIL_softmax(T, L, B)                                                                 \
  void lathe::detail::run_softmax<T, L, B>(B&, const lathe::SoftmaxParams&, LATHE_DETAIL_IN(T, L, B), \
                                           LATHE_DETAIL_OUT(T, L, B))
#define LATHE_DETAIL_convert(T, L, U, M, B)                                                                 \
  void lathe::detail::run_convert<T, L, U, M, B>(B&, const lathe::ConvertParams&, LATHE_DETAIL_IN(T, L, B), \
                                                 LATHE_DETAIL_OUT(U, M, B))
#define LATHE_DETAIL_fill_border(T, L, B) \
  void lathe::detail::run_fill_border<T, L, B>(B&, const lathe::FillBorderParams&, LATHE_DETAIL_OUT(T, L, B))
#define LATHE_DETAIL_im2col(T, L, B)                                                                    \
  void lathe::detail::run_im2col<T, L, B>(B&, const lathe::detail::Lowering&, LATHE_DETAIL_IN(T, L, B), \
                                          LATHE_DETAIL_OUT(T, lathe::NHWC, B))
// NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)
