// Compiling an operator's kernels once for a whole program.
//
//     LATHE_EXTERN(conv2d, F32, NHWC, Cpu);       // In a header, after the back end's.
//     LATHE_INSTANTIATE(conv2d, F32, NHWC, Cpu);  // In one source file.
//
// Both stand at global scope. The first argument is the operator's file name; `reduce` takes (type, output type,
// layout, back end), `convert` takes (type, layout, output type, output layout, back end), and the others take (type,
// layout, back end). `im2col` covers `depthwise_im2col`, and `convert` covers `col2im` and `depthwise_weights_reshape`.
#pragma once

// Each file of ops/ ends in a LATHE_INSTANCE_ macro, which names the one entity that pulls in its kernels.
#define LATHE_EXTERN(operation, ...) extern template LATHE_INSTANCE_##operation(__VA_ARGS__)
#define LATHE_INSTANTIATE(operation, ...) template LATHE_INSTANCE_##operation(__VA_ARGS__)

#define LATHE_DETAIL_IN(T, L, B) const lathe::detail::ViewOn<const T, L, B>&
#define LATHE_DETAIL_OUT(T, L, B) const lathe::detail::ViewOn<T, L, B>&
