#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/transfer.hpp"
#include "lathe/reference/backend.hpp"

namespace lathe::test {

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
