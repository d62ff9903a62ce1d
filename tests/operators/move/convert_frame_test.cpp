#include "lathe/reference/convert_frame.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

constexpr Format plane_format{Type::u8};

Types pixel_types() { return {Type::f32, Type::f16, Type::qasymm8, Type::qasymm8_signed, Type::u8}; }

struct Picture {
  PixelFormat format;
  std::vector<Array> planes;

  Size2d size() const { return {planes[0].shape.h, planes[0].shape.w}; }

  Frame<> frame() const {
    const auto plane = [&](std::size_t i) { return planes[i].view<U8>(); };
    if (planes.size() == 1) return {format, plane(0)};
    return planes.size() == 2 ? Frame(format, plane(0), plane(1)) : Frame(format, plane(0), plane(1), plane(2));
  }

  Arguments arguments(Array& y) const {
    Arguments all;
    for (const Array& plane : planes) all.push_back(in(plane));
    all.push_back(out(y));
    return all;
  }
};

Picture draw_picture(Case& t, PixelFormat format, Size2d size) {
  Picture picture{format, {}};
  for (std::size_t i = 0; i < detail::count_planes(format); ++i) {
    const Data data = t.pick({Data::spread, Data::spread, Data::extreme, Data::constant});
    picture.planes.push_back(t.array(plane_format, detail::plane_shape(format, size, i), {}, data));
  }
  return picture;
}

/// Y, or the same value in all three colours.
Picture grey(int64_t rows, const Values& pixels, PixelFormat format = PixelFormat::rgb) {
  Picture picture{format, {}};
  for (std::size_t i = 0; i < detail::count_planes(format); ++i)
    picture.planes.push_back(
        filled(plane_format, detail::plane_shape(format, {rows, std::ssize(pixels) / rows}, i), {128}));
  Array& first = picture.planes[0];
  for (int64_t i = 0; i < first.size(); ++i) first.set(i, pixels[static_cast<std::size_t>(i / first.shape.c)]);
  return picture;
}

/// Converts, and checks the result against its definition.
Array converted(Case& t, const ConvertFrameParams& params, const Picture& picture, Size2d size,
                const Quantization& quantization = {}) {
  const Crop crop = params.crop.value_or(Crop{});
  t.note(text("convert_frame: format ", static_cast<int>(picture.format), ", crop ", Size2d{crop.height, crop.width},
              " at ", Size2d{crop.top, crop.left}, ", turns ", params.quarter_turns, ", mirror ", params.mirror,
              ", fit ", static_cast<int>(params.fit)));
  Array y(t.format, {1, size.h, size.w, 3}, quantization);
  t.run(suite().bind(params, picture.format), picture.arguments(y));
  dispatch<F32, F16, QASYMM8, QASYMM8_SIGNED, U8>(
      t.format.type, [&]<class T>(T) { expect(y, reference::definition(params, picture.frame(), y.view<T>())); });
  return y;
}

PixelFormat draw_format(Case& t) { return PixelFormat{static_cast<std::uint8_t>(t.between(0, 5))}; }

ConvertFrameParams draw_frame_params(Case& t, Size2d size) {
  ConvertFrameParams params{.quarter_turns = static_cast<int>(t.between(-4, 4)),
                            .mirror = t.chance(0.5),
                            .fit = t.pick({Fit::stretch, Fit::letterbox}),
                            .matrix = t.pick({ColorMatrix::bt601, ColorMatrix::bt709}),
                            .range = t.pick({ColorRange::limited, ColorRange::full}),
                            .order = t.pick({ChannelOrder::rgb, ChannelOrder::bgr})};
  for (int& fill : params.fill.values) fill = static_cast<int>(t.between(0, 255));
  if (t.chance(0.5)) {
    const int64_t height = t.between(1, size.h);
    const int64_t width = t.between(1, size.w);
    params.crop = Crop{t.between(0, size.h - height), t.between(0, size.w - width), height, width};
  }
  return params;
}

TEST_CASE("convert_frame matches its definition", "[convert_frame]") {
  random_cases(40, pixel_types(), [](Case& t) {
    const auto draw_size = [&](int64_t pixels) {
      const int64_t one = t.size(std::min<int64_t>(pixels, t.pick({100, 300, 5000})));
      const int64_t other = t.size(std::min<int64_t>(pixels / one, 5000));
      return t.chance(0.7) == (one < other) ? Size2d{one, other} : Size2d{other, one};
    };
    const Picture picture = draw_picture(t, draw_format(t), draw_size(t.budget(10'000, 200'000)));
    ConvertFrameParams params = draw_frame_params(t, picture.size());
    Quantization quantization;
    if (t.chance(0.8)) {
      quantization = t.quantization(t.format.type);
      const double steps = t.quantized() ? static_cast<double>(quantization.scale) : t.magnitude(0.01, 1);
      for (float& mean : params.mean.values) mean = static_cast<float>(t.real(-20, 200));
      for (float& deviation : params.deviation.values)
        deviation = static_cast<float>(std::clamp(t.real(0.5, 2) / steps, 1e-5, 1e5));
    }
    converted(t, params, picture, draw_size(t.budget(3'000, 40'000)), quantization);
  });
}

TEST_CASE("convert_frame: frames of several strips and bands", "[convert_frame]") {
  random_cases(3, {Type::f16, Type::u8}, [](Case& t) {
    const Picture picture = draw_picture(t, draw_format(t), {t.between(33, 50), t.between(2100, 2500)});
    ConvertFrameParams params = draw_frame_params(t, picture.size());
    params.crop = {};
    const Size2d size{t.between(33, 40), t.pick({90, 700, 2600})};
    converted(t, params, picture, params.quarter_turns % 2 == 0 ? size : Size2d{size.w, size.h});
  });
}

/// The mean of a plane's channel over the box between two corners, or over one cell if the box is smaller.
double box_mean(const Array& plane, int64_t channel, const Crop& crop, int64_t subsampling, Point2d a, Point2d b) {
  const auto weights = [&](double from, double to, int64_t begin, int64_t count) {
    const auto cell = static_cast<double>(subsampling);
    const double width = std::max(std::fabs(to - from) / cell, 1.0);
    const double low = (from + to) / 2 / cell - width / 2;
    std::vector<std::pair<int64_t, double>> list;
    for (auto k = static_cast<int64_t>(std::floor(low)); static_cast<double>(k) < low + width; ++k) {
      const auto edge = static_cast<double>(k);
      list.emplace_back(std::clamp(k, begin / subsampling, (begin + count - 1) / subsampling),
                        (std::min(edge + 1, low + width) - std::max(edge, low)) / width);
    }
    return list;
  };
  double mean = 0;
  for (const auto& [h, down] : weights(a.y, b.y, crop.top, crop.height)) {
    for (const auto& [w, across] : weights(a.x, b.x, crop.left, crop.width))
      mean += down * across * plane.get({0, h, w, channel});
  }
  return mean;
}

TEST_CASE("convert_frame is within 0.65 steps of real arithmetic, where point_in_frame says", "[convert_frame]") {
  random_cases(30, {Type::u8}, [](Case& t) {
    const Picture x = draw_picture(t, PixelFormat::i420, {t.between(1, 60), t.between(1, 60)});
    ConvertFrameParams params = draw_frame_params(t, x.size());
    const Crop crop = params.crop.value_or(Crop{0, 0, x.size().h, x.size().w});
    const Size2d size{t.between(4, 30), t.between(4, 30)};
    const auto exact = [&](const Position& p) -> reference::Expected {
      const auto place = [&](float inset) {
        return point_in_frame(params, x.size(), size,
                              {static_cast<float>(p.h) + inset, static_cast<float>(p.w) + inset});
      };
      const auto [row, column] = place(0.5F);
      if (!detail::Range{crop.top, crop.top + crop.height}.contains(std::lround(std::floor(row))) ||
          !detail::Range{crop.left, crop.left + crop.width}.contains(std::lround(std::floor(column))))
        return {static_cast<double>(params.fill[static_cast<std::size_t>(p.c)])};
      const auto mean = [&](std::size_t i) {
        return box_mean(x.planes[i], 0, crop, i == 0 ? 1 : 2, place(0), place(1));
      };
      const bool full = params.range == ColorRange::full;
      const double luma = full ? mean(0) : (mean(0) - 16) * 255 / 219;
      const double kr = params.matrix == ColorMatrix::bt601 ? 0.299 : 0.2126;
      const double kb = params.matrix == ColorMatrix::bt601 ? 0.114 : 0.0722;
      const double red = luma + 2 * (1 - kr) * (mean(2) - 128) * (full ? 1 : 255.0 / 224);
      const double blue = luma + 2 * (1 - kb) * (mean(1) - 128) * (full ? 1 : 255.0 / 224);
      const std::array colors{red, (luma - kr * red - kb * blue) / (1 - kr - kb), blue};
      const auto color = static_cast<std::size_t>(params.order == ChannelOrder::rgb ? p.c : 2 - p.c);
      return {std::clamp(colors[color], 0.0, 255.0), 0.65};
    };
    const Array y = converted(t, params, x, size);
    expect(y, {y.shape, exact});
  });
}

TEST_CASE("convert_frame: colour bars", "[convert_frame]") {
  // White, yellow, cyan, green, magenta, red, blue and black, as the standards code them in 8 bits.
  struct Bars {
    ColorMatrix matrix;
    ColorRange range;
    Values y, u, v;
  };
  using enum ColorMatrix;
  using enum ColorRange;
  const std::array all{Bars{bt601,
                            limited,
                            {235, 210, 170, 145, 106, 81, 41, 16},
                            {128, 16, 166, 54, 202, 90, 240, 128},
                            {128, 146, 16, 34, 222, 240, 110, 128}},
                       Bars{bt709,
                            limited,
                            {235, 219, 188, 173, 78, 63, 32, 16},
                            {128, 16, 154, 42, 214, 102, 240, 128},
                            {128, 138, 16, 26, 230, 240, 118, 128}},
                       Bars{bt601,
                            full,
                            {255, 226, 179, 150, 105, 76, 29, 0},
                            {128, 0, 171, 44, 212, 85, 255, 128},
                            {128, 149, 0, 21, 235, 255, 107, 128}},
                       Bars{bt709,
                            full,
                            {255, 237, 201, 182, 73, 54, 18, 0},
                            {128, 0, 157, 30, 226, 99, 255, 128},
                            {128, 140, 0, 12, 244, 255, 116, 128}}};
  const Values colors{255, 255, 255, 255, 255, 0, 0, 255, 255, 0, 255, 0, 255, 0, 255, 255, 0, 0, 0, 0, 255, 0, 0, 0};

  fixed_cases({Type::f32, Type::u8}, [&](Case& t) {
    // A bar is two rows of two pixels.
    const auto plane = [](int64_t side, const std::vector<Values>& channels) {
      Array array(plane_format, {1, 8 * side, side, std::ssize(channels)});
      detail::for_each_position(array.shape, [&](const Position& p) {
        array.set(p, channels[static_cast<std::size_t>(p.c)][static_cast<std::size_t>(p.h / side)]);
      });
      return array;
    };
    for (const auto& [matrix, range, y, u, v] : all) {
      for (const Picture& picture : {Picture{PixelFormat::nv12, {plane(2, {y}), plane(1, {u, v})}},
                                     Picture{PixelFormat::nv21, {plane(2, {y}), plane(1, {v, u})}},
                                     Picture{PixelFormat::i420, {plane(2, {y}), plane(1, {u}), plane(1, {v})}}}) {
        expect_values(converted(t, {.matrix = matrix, .range = range}, picture, {8, 1}), colors, 1);
      }
    }
  });
}

TEST_CASE("convert_frame: channels, and their normalisation", "[convert_frame]") {
  const auto pixel = [](PixelFormat format, const Values& bytes) {
    return Picture{format, {filled(plane_format, {.c = std::ssize(bytes)}, bytes)}};
  };
  fixed_cases(pixel_types(), [&](Case& t) {
    const Picture rgb = pixel(PixelFormat::rgb, {10, 20, 30});
    expect_values(converted(t, {}, rgb, 1), {10, 20, 30});
    expect_values(converted(t, {}, pixel(PixelFormat::bgr, {10, 20, 30}), 1), {30, 20, 10});
    expect_values(converted(t, {}, pixel(PixelFormat::rgba, {10, 20, 30, 40}), 1), {10, 20, 30});
    expect_values(converted(t, {.order = ChannelOrder::bgr, .mean = {2, 4, 6}, .deviation = {4, 2, 0.5}}, rgb, 1),
                  {7, 8, 8});
  });
  const Picture ends = grey(1, {0, 255});
  fixed_cases(float_types(), [&](Case& t) {
    expect_pixels(converted(t, {.deviation = 255}, ends, {1, 2}), {0, 1});
    expect_pixels(converted(t, {.mean = 127.5, .deviation = 127.5}, ends, {1, 2}), {-1, 1});
  });
  fixed_cases({Type::qasymm8_signed}, [&](Case& t) {
    expect_pixels(converted(t, {.deviation = 255}, ends, {1, 2}, {1.0F / 255, -128}), {-128, 127});
    expect_pixels(converted(t, {}, ends, {1, 2}), {0, 127});
  });
}

TEST_CASE("convert_frame: crops, turns, mirrors and letterboxes", "[convert_frame]") {
  fixed_cases(pixel_types(), [](Case& t) {
    const Picture picture =
        grey(3, {9, 9, 9, 9, 9, 1, 2, 3, 9, 4, 5, 6}, t.pick({PixelFormat::nv12, PixelFormat::rgb}));
    const auto turned = [&](int turns, bool mirror, const Values& pixels) {
      const ConvertFrameParams params{Crop{1, 1, 2, 3}, turns, mirror, Fit::stretch, {}, ColorRange::full};
      expect_pixels(converted(t, params, picture, turns % 2 == 0 ? Size2d{2, 3} : Size2d{3, 2}), pixels);
    };
    turned(0, false, {1, 2, 3, 4, 5, 6});
    turned(1, false, {4, 1, 5, 2, 6, 3});
    turned(2, false, {6, 5, 4, 3, 2, 1});
    turned(3, false, {3, 6, 2, 5, 1, 4});
    turned(-1, false, {3, 6, 2, 5, 1, 4});
    turned(0, true, {3, 2, 1, 6, 5, 4});
    turned(1, true, {1, 4, 2, 5, 3, 6});
    turned(2, true, {4, 5, 6, 1, 2, 3});
    turned(3, true, {6, 3, 5, 2, 4, 1});

    ConvertFrameParams boxed{.fit = Fit::letterbox, .fill = 114, .mean = 4};
    const Picture wide = grey(2, {10, 20, 50, 60, 30, 40, 70, 80});
    expect_pixels(converted(t, boxed, wide, {4, 2}), {110, 110, 21, 61, 110, 110, 110, 110});
    boxed.quarter_turns = 1;
    expect_pixels(converted(t, boxed, wide, {2, 3}), {110, 21, 110, 110, 61, 110});
  });
}

TEST_CASE("convert_frame interpolates as it grows, and does not alias as it shrinks", "[convert_frame]") {
  fixed_cases({Type::u8}, [](Case& t) {
    expect_pixels(converted(t, {}, grey(1, {0, 80}), {1, 4}), {0, 20, 60, 80});
    expect_pixels(converted(t, {}, grey(1, {0, 30, 90}), {1, 2}), {10, 70});

    // Picking pixels would give black or white, and bilinear sampling anything between them.
    Values board;
    for (int i = 0; i < 75 * 75; ++i) board.push_back(i % 2 * 254);
    for (const int64_t side : {5, 7, 9, 13})
      expect_pixels(converted(t, {}, grey(75, board), side), Values(static_cast<std::size_t>(side * side), 127), 3);

    // Each pixel of the longest side still counts.
    Values line(16384, 0);
    std::fill_n(line.begin() + 5000, 4096, 200);
    expect_pixels(converted(t, {}, grey(1, line), 1), {50});
    expect_pixels(converted(t, {}, grey(16384, line), 1), {50});
    expect_pixels(
        converted(t, {.mirror = true, .range = ColorRange::full}, grey(1, line, PixelFormat::nv12), {1, 16384}),
        {line.rbegin(), line.rend()});
  });
}

TEST_CASE("point_in_frame undoes the geometry", "[convert_frame]") {
  const ConvertFrameParams params{.crop = Crop{100, 200, 400, 800}, .quarter_turns = 1, .fit = Fit::letterbox};
  const Point2d corner = point_in_frame(params, {1080, 1920}, 200, {.y = 0, .x = 50});
  CHECK((corner.y == 500 && corner.x == 200));
  const Point2d inner = point_in_frame(params, {1080, 1920}, 200, {.y = 150, .x = 125});
  CHECK((inner.y == 200 && inner.x == 800));
  expect_error("point_in_frame: crop.height must be from 1 to 380",
               [&] { point_in_frame(params, {480, 1920}, 200, {}); });
}

TEST_CASE("a Frame finds its planes in one buffer", "[convert_frame]") {
  const std::vector<std::uint8_t> bytes(39);
  const auto places = [&](const Frame<>& frame) {
    std::vector<int64_t> found;
    for (const auto& plane : frame.planes())
      found.insert(found.end(), {plane.data() - bytes.data(), plane.strides().h});
    return found;
  };
  CHECK(places(Frame(PixelFormat::nv12, bytes, {3, 5})) == std::vector<int64_t>{0, 5, 15, 6});
  CHECK(places(Frame(PixelFormat::nv21, bytes, {3, 5}, 8)) == std::vector<int64_t>{0, 8, 24, 8});
  CHECK(places(Frame(PixelFormat::i420, bytes, {3, 5}, 8)) == std::vector<int64_t>{0, 8, 24, 4, 32, 4});
  CHECK(places(Frame(PixelFormat::rgba, bytes.data(), {2, 3}, 16)) == std::vector<int64_t>{0, 16});
  expect_error("Frame: plane 1 ends at byte 42, the memory holds 39",
               [&] { Frame(PixelFormat::nv12, bytes, {3, 5}, 9); });
  expect_error("Frame: the pitch, in bytes, must be from 9", [&] { Frame(PixelFormat::rgb, bytes, {2, 3}, 3); });
  expect_error("Frame: the size must be from 1 to 16384, got 0x3", [&] { Frame(PixelFormat::rgb, bytes, {0, 3}); });
}

TEST_CASE("convert_frame refuses bad arguments and writes nothing", "[convert_frame]") {
  fixed_cases({Type::f32}, [](Case& t) {
    Picture picture = draw_picture(t, PixelFormat::nv12, {5, 7});
    Array y(t.format, {1, 4, 4, 3});
    const auto refuses = [&](std::string_view reason, const ConvertFrameParams& params) {
      t.expect_refusal(reason, suite().bind(params, picture.format), picture.arguments(y));
    };
    refuses("convert_frame: crop.width must be from 1 to 4, got 5", {.crop = Crop{0, 3, 5, 5}});
    refuses("crop.height must be from 1 to 5, got 0", {.crop = Crop{}});
    refuses("crop.top must be from 0 to 4, got -1", {.crop = Crop{-1, 0, 2, 2}});
    refuses("fill must be from 0 to 255, got 256", {.fill = {0, 0, 256}});
    refuses("mean must be from -1e6 to 1e6", {.mean = static_cast<float>(nan)});
    refuses("deviation must be from 1e-6 to 1e6, got 0", {.deviation = {1, 0, 1}});
    picture.format = PixelFormat::i420;
    refuses("the frame's format has 3 planes, got 2", {});
    picture = {PixelFormat::nv12, {picture.planes[0], Array(plane_format, {1, 2, 3, 2})}};
    refuses("plane 1 must have the shape {n 1, h 3, w 4, c 2}", {});
    picture = grey(1, Values(16385));
    refuses("the frame's size must be from 1 to 16384, got 1x16385", {});
    picture = grey(1, {0});
    y = Array(t.format, {2, 4, 4, 3});
    refuses("output must have the shape {n 1,", {});
  });
}

TEST_CASE("convert_frame with any arguments", "[any_arguments]") {
  trials(pixel_types(), [](Trial& t) {
    const PixelFormat format = t.choice("format", PixelFormat::rgba);
    const Size2d size{t.test.between(3, 9), t.test.between(3, 9)};
    ConvertFrameParams params{.quarter_turns = static_cast<int>(t.number("quarter_turns", -1, 4)),
                              .mirror = t.flag("mirror"),
                              .fit = t.choice("fit", Fit::letterbox),
                              .matrix = t.choice("matrix", ColorMatrix::bt709),
                              .range = t.choice("range", ColorRange::full),
                              .order = t.choice("order", ChannelOrder::bgr),
                              .fill = static_cast<int>(t.number("fill", 0, 255)),
                              .mean = {0, t.real("mean", 100), 127.5},
                              .deviation = {t.real("deviation", 58), 1, 255}};
    if (t.flag("crop"))
      params.crop =
          Crop{t.number("top", 0, 1), t.number("left", 0, 1), t.number("height", 1, 2), t.number("width", 1, 2)};
    const std::size_t planes = t.wild() ? t.test.pick({1U, 2U, 3U}) : detail::count_planes(format);
    for (std::size_t i = 0; i < planes; ++i) t.input(plane_format, detail::plane_shape(format, size, i));
    t.output(t.format, {1, t.test.between(1, 7), t.test.between(1, 9), 3});
    t.run([&](const Suite& on) { return on.bind(params, format); });
  });
}

}  // namespace
}  // namespace lathe::test
