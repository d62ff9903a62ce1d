#pragma once

#include "backends/adapters.hpp"
#include "lathe/ops/fill_border.hpp"

namespace lathe::test {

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

}  // namespace lathe::test
