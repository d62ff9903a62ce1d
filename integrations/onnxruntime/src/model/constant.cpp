#include "model/constant.hpp"

#include <algorithm>
#include <utility>

namespace lathe::provider {
namespace {

template <class Visit>
auto with_elements(Element type, const Visit& visit) {
  switch (type) {
    case Element::u8: return visit(std::uint8_t{});
    case Element::i8: return visit(std::int8_t{});
    case Element::i32: return visit(std::int32_t{});
    case Element::i64: return visit(std::int64_t{});
    default: return visit(float{});
  }
}

template <class To>
std::vector<To> stored_as(const Constant& x) {
  return with_elements(x.type, [&]<class T>(T) { return std::vector<To>(x.as<T>().begin(), x.as<T>().end()); });
}

template <class Real>
std::vector<Real> real_values(const Constant& x) {
  std::vector<Real> values = stored_as<Real>(x);
  if (x.scales.empty()) return values;
  const std::size_t run =
      x.scales.size() == 1 ? values.size() : static_cast<std::size_t>(product(std::span(x.dims).subspan(x.axis + 1)));
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t channel = i / run % x.scales.size();
    values[i] = (values[i] - static_cast<Real>(x.zero_points[channel])) * static_cast<Real>(x.scales[channel]);
  }
  return values;
}

template <class Integers>
std::vector<std::uint8_t> made_unsigned(const Integers& values, Element type) {
  std::vector<std::uint8_t> codes(values.size());
  std::ranges::transform(values, codes.begin(), [=](auto value) {
    return static_cast<std::uint8_t>(value + (type == Element::i8 ? 128 : 0));
  });
  return codes;
}

}  // namespace

SharedConstant Constant::copy_of(Element type, Ints dims, const void* data) {
  const auto* const first = static_cast<const std::byte*>(data);
  const std::size_t count = static_cast<std::size_t>(product(dims)) * size_of(type);
  return std::make_shared<const Constant>(Constant{type, std::move(dims), {first, first + count}});
}

SharedConstant Constant::of(Element type, Ints dims, std::span<const double> values) {
  return with_elements(type, [&]<class T>(T) {
    return copy_of(type, std::move(dims), std::vector<T>(values.begin(), values.end()).data());
  });
}

Ints Constant::integers() const { return stored_as<std::int64_t>(*this); }
std::vector<double> Constant::numbers() const { return real_values<double>(*this); }
std::vector<float> Constant::floats() const { return real_values<float>(*this); }
std::vector<std::uint8_t> Constant::unsigned_codes() const { return made_unsigned(as<std::uint8_t>(), type); }
std::vector<std::uint8_t> Constant::unsigned_zero_points() const { return made_unsigned(zero_points, type); }

}  // namespace lathe::provider
