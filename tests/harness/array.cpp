#include "harness/array.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace lathe::test {
namespace {

using detail::TypeInfo;

template <class Stored>
Stored load(const std::byte* bytes, int64_t i) {
  Stored stored;
  std::memcpy(&stored, bytes + i * int64_t{sizeof stored}, sizeof stored);
  return stored;
}

template <class Stored>
void store(std::byte* bytes, int64_t i, Stored stored) {
  std::memcpy(bytes + i * int64_t{sizeof stored}, &stored, sizeof stored);
}

template <class Stored>
void store_integer(std::byte* bytes, int64_t i, double value) {
  using Limits = std::numeric_limits<Stored>;
  store(bytes, i, static_cast<Stored>(std::rint(std::clamp<double>(value, Limits::min(), Limits::max()))));
}

}  // namespace

const TypeInfo& info(Type type) {
  static constexpr std::array infos{
      TypeInfo::of<F32>(), TypeInfo::of<F16>(), TypeInfo::of<QASYMM8>(), TypeInfo::of<QASYMM8_SIGNED>(),
      TypeInfo::of<S32>(), TypeInfo::of<U8>(),  TypeInfo::of<S16>(),     TypeInfo::of<QSYMM8>()};
  return infos.at(static_cast<std::size_t>(type));
}

Array::Array(Format array_format, const Sizes& sizes, const Quantization& array_quantization)
    : format(array_format),
      shape(sizes),
      bytes_(static_cast<std::size_t>(sizes.size() * info(array_format.type).bytes)) {
  if (info(format.type).quantized) {
    quantization = array_quantization == Quantization{} ? Quantization{1, 0} : array_quantization;
  }
}

double Array::get(int64_t i) const {
  switch (format.type) {
    case Type::f32: return static_cast<double>(load<float>(bytes(), i));
    case Type::f16: return static_cast<double>(static_cast<float>(load<Half>(bytes(), i)));
    case Type::s32: return load<std::int32_t>(bytes(), i);
    case Type::s16: return load<std::int16_t>(bytes(), i);
    case Type::qasymm8:
    case Type::u8: return load<std::uint8_t>(bytes(), i);
    default: return load<std::int8_t>(bytes(), i);
  }
}

void Array::set(int64_t i, double value) {
  switch (format.type) {
    case Type::f32: store(bytes(), i, static_cast<float>(value)); break;
    case Type::f16: store(bytes(), i, Half(static_cast<float>(value))); break;
    case Type::s32: store_integer<std::int32_t>(bytes(), i, value); break;
    case Type::s16: store_integer<std::int16_t>(bytes(), i, value); break;
    case Type::qasymm8:
    case Type::u8: store_integer<std::uint8_t>(bytes(), i, value); break;
    default: store_integer<std::int8_t>(bytes(), i, value);
  }
}

Array filled(Format format, const Sizes& shape, const Values& values, const Quantization& quantization) {
  Array array(format, shape, quantization);
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, values[static_cast<std::size_t>(i) % values.size()]);
  return array;
}

Array image(Format format, int64_t rows, const Values& pixels, const Quantization& quantization) {
  Array array(format, {1, rows, std::ssize(pixels) / rows, repeats}, quantization);
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, pixels[static_cast<std::size_t>(i / repeats)]);
  return array;
}

Values sequence(double first, double last, double step) {
  Values values;
  for (int i = 0; first + i * step <= last; ++i) values.push_back(first + i * step);
  return values;
}

}  // namespace lathe::test
