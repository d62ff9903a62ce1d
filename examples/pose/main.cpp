// Draws the pose that MoveNet finds in a photo.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <iostream>
#include <lathe/cpu/convert_frame.hpp>
#include <lathe/model.hpp>
#include <stdexcept>
#include <utility>
#include <vector>

#include "canvas.hpp"

namespace {

using lathe::programs::Photo;

constexpr std::array names{"nose",           "left eye",   "right eye",   "left ear",   "right ear",   "left shoulder",
                           "right shoulder", "left elbow", "right elbow", "left wrist", "right wrist", "left hip",
                           "right hip",      "left knee",  "right knee",  "left ankle", "right ankle"};
constexpr std::array<std::pair<std::size_t, std::size_t>, 16> bones{{{0, 1},
                                                                     {0, 2},
                                                                     {1, 3},
                                                                     {2, 4},
                                                                     {5, 6},
                                                                     {5, 7},
                                                                     {7, 9},
                                                                     {6, 8},
                                                                     {8, 10},
                                                                     {5, 11},
                                                                     {6, 12},
                                                                     {11, 12},
                                                                     {11, 13},
                                                                     {13, 15},
                                                                     {12, 14},
                                                                     {14, 16}}};

struct Joint {
  lathe::Point2d place;
  float score;

  bool seen() const { return score >= 0.3F; }
};

std::vector<Joint> find_pose(const lathe::Model& model, const Photo& photo) {
  std::array<float, 3 * names.size()> found{};  // For each joint y, x and a score, from 0 to 1.
  if (model.inputs().size() != 1 || model.inputs()[0].type != lathe::QASYMM8::name ||
      model.outputs()[0].elements != found.size())
    throw std::runtime_error("the model must be a single-pose MoveNet with an 8-bit input");
  const lathe::Shape<lathe::NHWC> shape = model.inputs()[0].shape;

  lathe::Cpu cpu;
  std::vector<std::uint8_t> input(model.inputs()[0].elements);
  const lathe::ConvertFrameParams params{.fit = lathe::Fit::letterbox};
  const lathe::Frame frame(lathe::PixelFormat::rgb, photo.pixels, photo.size);
  convert_frame(cpu, params, frame, lathe::View<lathe::U8, lathe::NHWC>(input, shape));
  model.load(cpu).run(cpu, {input}, {found});

  std::vector<Joint> joints;
  for (std::size_t i = 0; i < found.size(); i += 3) {
    const lathe::Point2d point{found[i] * static_cast<float>(shape.h), found[i + 1] * static_cast<float>(shape.w)};
    joints.push_back({point_in_frame(params, photo.size, {shape.h, shape.w}, point), found[i + 2]});
  }
  return joints;
}

void draw_pose(Photo& photo, const std::vector<Joint>& joints) {
  const float radius = 1 + static_cast<float>(std::max(photo.size.h, photo.size.w)) / 400;
  for (const auto& [a, b] : bones) {
    if (joints[a].seen() && joints[b].seen()) draw_line(photo, joints[a].place, joints[b].place, radius, {0, 230, 120});
  }
  for (const Joint& joint : joints) {
    if (joint.seen()) draw_line(photo, joint.place, joint.place, 2 * radius, {255, 40, 100});
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: pose NETWORK.safetensors PHOTO PICTURE.png");
  Photo photo = lathe::programs::read_photo(argv[2]);
  const std::vector<Joint> joints = find_pose(lathe::Model::open(argv[1]), photo);
  draw_pose(photo, joints);
  save_png(argv[3], photo);
  for (std::size_t i = 0; i < joints.size(); ++i) {
    const auto [place, score] = joints[i];
    std::printf("%-14s  x %5.0f  y %5.0f  score %.2f\n", names[i], place.x, place.y, score);
  }
} catch (const std::exception& error) {
  std::cerr << "pose: " << error.what() << '\n';
  return 1;
}
