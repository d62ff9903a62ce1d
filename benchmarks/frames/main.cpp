// lathe-frames HEIGHT WIDTH SIDE stretch|letterbox U8|F32: Lathe's side of peers/frames.py.
// It reads an NV12 frame, and writes a line with the microseconds of the fastest call, and then the output's bytes.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <iostream>
#include <iterator>
#include <lathe/cpu/convert_frame.hpp>
#include <string>
#include <vector>

namespace {

using namespace lathe;
using Clock = std::chrono::steady_clock;

template <class T, class Layout>
void measure(const ConvertFrameParams& params, const Frame<>& frame, std::int64_t side) {
  Cpu cpu;
  Tensor<T, Layout, Cpu> y(cpu, to_layout<Layout>(Shape<NHWC>{1, side, side, 3}));
  auto fastest = Clock::duration::max();
  for (const auto end = Clock::now() + std::chrono::milliseconds(100); Clock::now() < end;) {
    const auto start = Clock::now();
    convert_frame(cpu, params, frame, y);
    fastest = std::min(fastest, Clock::now() - start);
  }
  std::cout << std::chrono::duration<double, std::micro>(fastest).count() << '\n';
  std::cout.write(reinterpret_cast<const char*>(y.view().data()),
                  static_cast<std::streamsize>(y.shape().size() * std::int64_t{sizeof(typename T::storage)}));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 5) throw Error("usage: lathe-frames HEIGHT WIDTH SIDE stretch|letterbox U8|F32 <NV12");
  const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(std::cin), {});
  const Frame frame(PixelFormat::nv12, bytes, {std::stoll(words[0]), std::stoll(words[1])});
  ConvertFrameParams params{.fit = words[3] == "letterbox" ? Fit::letterbox : Fit::stretch, .fill = 114};
  if (words[4] == "U8") {
    measure<U8, NHWC>(params, frame, std::stoll(words[2]));
  } else {
    params.mean = {123.675F, 116.28F, 103.53F};
    params.deviation = {58.395F, 57.12F, 57.375F};
    measure<F32, NCHW>(params, frame, std::stoll(words[2]));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
