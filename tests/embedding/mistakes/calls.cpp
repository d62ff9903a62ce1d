// Wrong calls. `check` holds each one's error against the words beside it.
#include <cstdint>
#include <lathe/graph.hpp>
#include <lathe/reference.hpp>
#include <span>

using namespace lathe;

namespace {

struct Elsewhere : Host {};

[[maybe_unused]] void call(Reference& backend, View<F32, NHWC> x, View<F32, NCHW> planes, View<F16, NHWC> halves,
                           View<U8, NHWC> bytes, View<const F32, NHWC> constant, View<F32, NHWC, Elsewhere> far_away,
                           View<QASYMM8, NHWC> steps, View<S32, NHWC> indices, const Frame<Host>& frame,
                           const Filter<QSYMM8>& filter, std::span<const std::int32_t> sums,
                           const Conv2d<F32, NHWC, Reference>& conv, const LayerNorm<F32, NHWC, Reference>& norm) {
  Graph<Reference> graph;
  const auto value = graph.input<F32, NHWC>({});
#ifdef MISTAKES
  pool2d(backend, {}, x, halves);                                        // does_not_take_these_types<
  pool2d(backend, {}, x, planes);                                        // does_not_take_these_layouts<
  pool2d(backend, {}, x, constant);                                      // the_output_is_read_only
  pool2d(backend, {}, far_away, x);                                      // not_in_the_memory
  softmax(backend, {}, bytes, bytes);                                    // does_not_take_these_types<
  add(backend, {}, x, planes, x);                                        // does_not_take_these_layouts<
  elementwise(backend, Elementwise::add, {}, x, halves, x);              // does_not_take_these_types<
  power(backend, {}, steps, steps, steps);                               // does_not_take_these_types<
  floor_divide(backend, {}, x, planes, x);                               // does_not_take_these_layouts<
  convert_frame(backend, {}, frame, indices);                            // does_not_take_these_types<
  convert_frame(backend, {}, frame, constant);                           // the_output_is_read_only
  attention(backend, {}, planes, planes, planes, planes);                // does_not_take_these_layouts<
  gather(backend, {}, x, bytes, x);                                      // does_not_take_these_types<
  concatenate(backend, {}, x, planes, x);                                // does_not_take_these_layouts<
  convert(backend, bytes, planes);                                       // does_not_take_these_types<
  upload(backend, x, planes);                                            // takes_only_the_layout<
  download(backend, x, halves);                                          // takes_only_the_type<
  validate(Pool2dParams{}, x, planes);                                   // these_types_or_layouts
  conv(backend, halves, x);                                              // takes_only_the_type<
  conv(backend, x, x, planes);                                           // takes_only_the_layout<
  norm(backend, x, constant);                                            // the_output_is_read_only
  Conv2d<F32, NHWC, Reference>(backend, {}, filter, sums, {});           // a_filter_of_that_type<
  graph.add(Conv2dParams{}, value, filter, sums);                        // a_filter_of_that_type<
  graph.add(MatmulParams{}, value, graph.input<F16, NHWC>({}));          // these_types_or_layouts
  graph.add(SoftmaxParams{}, graph.input<S32, NHWC>({}), {1, 0});        // these_types_or_layouts
  graph.add(MatmulParams{}, value, graph.input<F16, NHWC>({}), {1, 0});  // these_types_or_layouts
  graph.add(SelectParams{}, value, value, value, {1, 0});                // these_types_or_layouts
  graph.add(Elementwise::add, {}, value, graph.input<F32, NCHW>({}));    // does_not_take_these_layouts<
#else
  static_cast<void>(std::tie(backend, x, planes, halves, bytes, constant, far_away, steps, indices, frame, filter, sums,
                             conv, norm, value));
#endif
}

}  // namespace
