#pragma once

#include <string_view>

#include "lathe/core/attachment.hpp"
#include "lathe/core/host.hpp"
#include "lathe/core/tensor.hpp"
#include "lathe/ops/transfer.hpp"

namespace lathe {

/// Computes each operator's definition one element at a time, in double precision or in exact integers. It is for
/// reading and for checking the other back ends, and makes no attempt at speed.
class Reference {
 public:
  using Memory = Host;

  // Generic code calls these on an object, as it must for the other back ends.
  // NOLINTBEGIN(readability-convert-member-functions-to-static)
  void finish() const {}
  std::string_view last_kernel() const { return "reference"; }
  // NOLINTEND(readability-convert-member-functions-to-static)

 private:
  friend struct detail::Access;
  detail::Attachment& attachment() { return attachment_; }

  detail::Attachment attachment_;
};

template <>
inline constexpr bool detail::is_oracle<Reference> = true;

}  // namespace lathe
