// Each `attach_` function puts one operator of one back end into the suite. Only those that are called are compiled.
#pragma once

#include <memory>
#include <type_traits>

#include "backends/device.hpp"
#include "harness/layer.hpp"
#include "lathe/ops/arg_reduce.hpp"
#include "lathe/ops/col2im.hpp"
#include "lathe/ops/conv2d.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"
#include "lathe/ops/depthwise_weights_reshape.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/ops/fill_border.hpp"
#include "lathe/ops/fully_connected.hpp"
#include "lathe/ops/im2col.hpp"
#include "lathe/ops/instance_norm.hpp"
#include "lathe/ops/pool2d.hpp"
#include "lathe/ops/softmax.hpp"
#include "lathe/reference/backend.hpp"

namespace lathe::test {

/// Calls `visit(T{}, Layout{})`.
auto with_format(Format format, const auto& visit) {
  return with_compute_type(format.type, [&](auto type) {
    return with_layout(format.order, [&](auto layout) { return visit(type, layout); });
  });
}

/// Makes a call of `run(backend, slots, T{}, Layout{})`, in the format of the first slot.
template <class B>
Call typed_call(auto run) {
  return [run](const Device& device, Slots slots) {
    with_format(slots[0].format, [&](auto type, auto layout) { run(backend_of<B>(device), slots, type, layout); });
  };
}

template <class T, class L, class B>
Call operator_call(const auto& op) {
  return [op](const Device& device, Slots s) {
    B& backend = backend_of<B>(device);
    const auto x = view_of<const T, L, B>(s.front());
    const auto y = view_of<T, L, B>(s.back());
    if constexpr (requires { (*op)(backend, x, x, y); }) {
      if (s.size() == 3) return (*op)(backend, x, view_of<const T, L, B>(s[1]), y);
    }
    return (*op)(backend, x, y);
  };
}

template <template <class, class, class> class Operator, class B, class Params>
Packed pack(const Params& params, const Layer& layer) {
  return with_format(layer.format, [&]<class T, class L>(T, L) {
    const auto op = make_operator<Operator<T, L, B>, T>(backend_of<B>(suite().devices.front()), params, layer);
    Packed packed{operator_call<T, L, B>(op), Algorithm::direct};
    if constexpr (requires { op->algorithm(); }) packed.algorithm = op->algorithm();
    return packed;
  });
}

template <class B>
void attach_conv2d(Suite& to) {
  to.conv2d = pack<Conv2d, B, Conv2dParams>;
}

template <class B>
void attach_depthwise_conv2d(Suite& to) {
  to.depthwise_conv2d = pack<DepthwiseConv2d, B, DepthwiseConv2dParams>;
}

template <class B>
void attach_fully_connected(Suite& to) {
  to.fully_connected = pack<FullyConnected, B, FullyConnectedParams>;
}

template <class B>
void attach_instance_norm(Suite& to) {
  to.instance_norm = [](Format format, const InstanceNormParams& params, std::span<const float> gamma,
                        std::span<const float> beta, const LayerQuantization& quantization) {
    return with_format(format, [&]<class T, class L>(T, L) {
      return operator_call<T, L, B>(std::make_shared<const InstanceNorm<T, L, B>>(
          backend_of<B>(suite().devices.front()), params, gamma, beta, quantization));
    });
  };
}

template <class B>
void attach_pool2d(Suite& to) {
  to.pool2d = [](const Pool2dParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      if (s.size() == 2) {
        pool2d(backend, params, view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]));
      } else {
        pool2d(backend, params, view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]), view_of<S32, L, B>(s[2]));
      }
    });
  };
}

template <class B>
void attach_reduce(Suite& to) {
  to.reduce = [](const ReduceParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      dispatch<T, std::conditional_t<QuantizedType<T>, S32, T>>(s[1].format.type, [&]<class U>(U) {
        reduce(backend, params, view_of<const T, L, B>(s[0]), view_of<U, L, B>(s[1]));
      });
    });
  };
}

template <class B>
void attach_arg_reduce(Suite& to) {
  to.arg_reduce = [](const ArgReduceParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      arg_reduce(backend, params, view_of<const T, L, B>(s[0]), view_of<S32, L, B>(s[1]));
    });
  };
}

template <class B>
void attach_elementwise(Suite& to) {
  to.add = [](const ElementwiseParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      add(backend, params, view_of<const T, L, B>(s[0]), view_of<const T, L, B>(s[1]), view_of<T, L, B>(s[2]));
    });
  };
}

template <class B>
void attach_softmax(Suite& to) {
  to.softmax = [](const SoftmaxParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      softmax(backend, params, view_of<const T, L, B>(s[0]), view_of<T, L, B>(s[1]));
    });
  };
}

template <class T, class L, class B>
void convert_from(B& backend, const ConvertParams& params, Slots s) {
  with_layout(s[1].format.order, [&]<class M>(M) {
    const auto to = [&]<class U>(U) { convert(backend, params, view_of<const T, L, B>(s[0]), view_of<U, M, B>(s[1])); };
    if constexpr (ComputeType<T>) {
      with_compute_type(s[1].format.type, to);
    } else {
      to(T{});
    }
  });
}

/// With the two operators that are built on it.
template <class B>
void attach_convert(Suite& to) {
  to.convert = [](const ConvertParams& params) -> Call {
    return [params](const Device& device, Slots s) {
      with_element_type(s[0].format.type, [&]<class T>(T) {
        with_layout(s[0].format.order, [&]<class L>(L) { convert_from<T, L>(backend_of<B>(device), params, s); });
      });
    };
  };
  to.col2im = [](const Device& device, Slots s) {
    with_format(s[1].format, [&]<class T, class L>(T, L) {
      col2im(backend_of<B>(device), {}, view_of<const T, NHWC, B>(s[0]), view_of<T, L, B>(s[1]));
    });
  };
  to.depthwise_weights_reshape = typed_call<B>([]<class T, class L>(B& backend, Slots s, T, L) {
    const auto filter = view_of<const T, L, B>(s.front());
    const auto rows = view_of<T, NHWC, B>(s.back());
    if constexpr (FloatType<T>) {
      if (s.size() == 3) return depthwise_weights_reshape(backend, {}, filter, view_of<const T, L, B>(s[1]), rows);
    }
    return depthwise_weights_reshape(backend, {}, filter, rows);
  });
}

template <class B>
void attach_fill_border(Suite& to) {
  to.fill_border = [](const FillBorderParams& params) -> Call {
    return [params](const Device& device, Slots s) {
      with_element_type(s[0].format.type, [&]<class T>(T) {
        with_layout(s[0].format.order,
                    [&]<class L>(L) { fill_border(backend_of<B>(device), params, view_of<T, L, B>(s[0])); });
      });
    };
  };
}

template <class B>
void attach_im2col(Suite& to) {
  to.im2col = [](const Im2colParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      im2col(backend, params, view_of<const T, L, B>(s[0]), view_of<T, NHWC, B>(s[1]));
    });
  };
  to.depthwise_im2col = [](const DepthwiseIm2colParams& params) {
    return typed_call<B>([params]<class T, class L>(B& backend, Slots s, T, L) {
      depthwise_im2col(backend, params, view_of<const T, L, B>(s[0]), view_of<T, NHWC, B>(s[1]));
    });
  };
}

template <class B>
void attach_transfer(Suite& to) {
  to.round_trip = typed_call<B>([]<class T, class L>(B& backend, Slots s, T, L) {
    // An odd width gets a crop of a wider image on the host, and an even one a dense image.
    const int64_t margin = s[0].shape.w % 2;
    Shape<L> wider = to_layout<L>(s[0].shape);
    wider.w += 3 * margin;
    Reference host;
    Tensor<T, L, Reference> memory(host, wider, s[0].quantization);
    const View<T, L> crop = memory.view().slice(Axis::w, margin, s[0].shape.w);
    download(backend, view_of<const T, L, B>(s[0]), crop);
    upload(backend, crop, view_of<T, L, B>(s[1]));
  });
}

}  // namespace lathe::test
