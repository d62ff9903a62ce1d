// Lays a call's arrays out in a back end's memory, makes the call, and checks every byte that comes back.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/callers_mode.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

using Bytes = std::vector<std::byte>;

constexpr int64_t far_pitch = int64_t{1} << 30;

/// One buffer's contents on the host. A far buffer is sparse, and the image holds its rows without what lies between.
struct Image {
  Bytes bytes;
  Position strides;
  int64_t offset = 0;
  int64_t far_rows = 0;
  bool has_gaps = false;

  int64_t buffer_bytes() const { return far_rows == 0 ? std::ssize(bytes) : (far_rows - 1) * far_pitch + strides.h; }

  /// Calls `copy(offset in the buffer, part of contents)`.
  void for_each_part(Bytes& contents, const auto& copy) const {
    const int64_t parts = std::max<int64_t>(far_rows, 1);
    const auto length = static_cast<std::size_t>(std::ssize(contents) / parts);
    for (int64_t i = 0; i < parts; ++i) {
      copy(i * far_pitch, std::span(contents).subspan(static_cast<std::size_t>(i) * length, length));
    }
  }

  /// Calls `copy(offset in the array, offset in the image, bytes)` for each element, or for each run of them.
  void for_each_run(const Array& array, const auto& copy) const {
    const int64_t size = info(array.format.type).bytes;
    const int64_t run = strides.c == 1 ? array.shape.c : 1;
    int64_t from = 0;
    for (int64_t n = 0; n < array.shape.n; ++n) {
      for (int64_t h = 0; h < array.shape.h; ++h) {
        for (int64_t w = 0; w < array.shape.w; ++w) {
          const int64_t pixel = offset + n * strides.n + h * strides.h + w * strides.w;
          for (int64_t c = 0; c < array.shape.c; c += run, from += run * size) {
            copy(from, (pixel + c * strides.c) * size, static_cast<std::size_t>(run * size));
          }
        }
      }
    }
  }
};

/// Floats get NaNs, which spoil any result that they reach; their payloads differ, so that a copied one is noticed.
void poison(Random& random, Bytes& bytes, bool floating) {
  const std::uint64_t nans = floating ? 0x7fc07fc07fc07fc0U : 0;
  for (std::size_t i = 0; i < bytes.size(); i += sizeof nans) {
    const std::uint64_t word = random.bits() | nans;
    std::memcpy(&bytes[i], &word, std::min(sizeof word, bytes.size() - i));
  }
}

Placement draw_placement(Case& test, const Array& array, bool all_dense) {
  const bool can_be_far = suite().on_host && sizeof(void*) == 8 && info(array.format.type).bytes == 1 &&
                          array.shape.h >= 3 && array.shape.h <= 4 && array.size() > 0;
  if (test.placement == Placement::far) return can_be_far ? Placement::far : Placement::strided;
  if (test.placement != Placement::any) return test.placement;
  if (all_dense || test.chance(0.3)) return Placement::dense;
  return test.chance(0.2) && can_be_far ? Placement::far : Placement::strided;
}

Image lay_out(Case& test, const Array& array, Placement placement) {
  std::array order = array.format.order == Order::nhwc ? NHWC::order : NCHW::order;
  const bool strided = placement == Placement::strided;
  const auto gap = [&] { return strided && test.chance(0.6) ? test.pick<int64_t>({1, 1, 2, 3, 5, 16, 33}) : 0; };
  // The outer axes of a view may be in any order, as in a transposed image.
  if (strided && test.chance(0.1)) std::swap(order.at(static_cast<std::size_t>(test.between(0, 1))), order[2]);
  if (placement == Placement::far) std::swap(order[0], *std::ranges::find(order, Axis::h));

  Image image;
  int64_t stride = 1;
  int64_t last = 0;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    // Nothing may depend on the stride of an axis of size 1.
    const bool arbitrary = strided && array.shape[*axis] == 1 && axis != order.rbegin() && test.chance(0.3);
    image.strides[*axis] = arbitrary ? test.between(0, 2) : stride;
    last += (array.shape[*axis] - 1) * stride;
    stride = stride * array.shape[*axis] + gap();
  }
  image.offset = gap();
  image.has_gaps = strided;
  image.far_rows = placement == Placement::far ? array.shape.h : 0;
  const int64_t elements = image.offset + std::max<int64_t>(last, 0) + 1 + (test.chance(0.3) ? gap() : 0);
  image.bytes.resize(static_cast<std::size_t>(elements * info(array.format.type).bytes));
  poison(test, image.bytes, info(array.format.type).floating);
  return image;
}

/// A call's arguments, laid out once for all devices.
class Stage {
 public:
  Stage(Case& test, const Arguments& arguments) : arguments_(arguments) {
    const bool all_dense = test.chance(0.45);
    for (const Argument& argument : arguments) {
      const Array& array = array_of(argument);
      homes_.push_back(argument.place ? homes_.at(*argument.place) : images_.size());
      if (!argument.place) images_.push_back(lay_out(test, array, draw_placement(test, array, all_dense)));
      Image& image = images_[homes_.back()];
      if (argument.before != nullptr) {
        image.for_each_run(array, [&](int64_t from, int64_t to, std::size_t size) {
          std::memcpy(image.bytes.data() + to, array.bytes() + from, size);
        });
      }
      Slot slot{array.format, array.shape, array.quantization, image.strides, image.offset};
      if (image.far_rows > 0) slot.strides.h = far_pitch;
      slots_.push_back(slot);
      test.note(text(argument.after != nullptr ? "  out " : "  in  ", info(array.format.type).name,
                     array.format.order == Order::nhwc ? " NHWC " : " NCHW ", array.shape, ", strides ", slot.strides,
                     info(array.format.type).quantized ? text(", ", array.quantization) : "",
                     argument.place ? text(", in place of argument ", *argument.place) : ""));
    }
  }

  /// Returns what each buffer holds after `action`.
  std::vector<Bytes> perform(const Device& device, Fence fence, const std::function<void(Slots)>& action) {
    std::vector<std::unique_ptr<Buffer>> buffers;
    for (Image& image : images_) {
      Buffer& buffer = *buffers.emplace_back(device.allocate(image.buffer_bytes(), fence));
      image.for_each_part(image.bytes, [&](int64_t offset, auto part) { buffer.write(offset, part); });
    }
    for (std::size_t i = 0; i < slots_.size(); ++i) slots_[i].buffer = buffers[homes_[i]].get();
    {
      const ForbiddenGaps gaps(*this);
      action(slots_);
    }
    std::vector<Bytes> results;
    for (std::size_t i = 0; i < images_.size(); ++i) {
      Bytes& result = results.emplace_back(images_[i].bytes.size());
      images_[i].for_each_part(result, [&](int64_t offset, auto part) { buffers[i]->read(offset, part); });
    }
    return results;
  }

  /// Moves the outputs out of `results`, and puts back what was there before, so that the rest can be compared.
  std::vector<Array> take_outputs(std::vector<Bytes>& results) const {
    std::vector<Array> outputs(arguments_.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (arguments_[i].after == nullptr) continue;
      outputs[i] = *arguments_[i].after;
      const Image& image = images_[homes_[i]];
      std::byte* const result = results[homes_[i]].data();
      image.for_each_run(outputs[i], [&](int64_t to, int64_t from, std::size_t size) {
        std::memcpy(outputs[i].bytes() + to, result + from, size);
        std::memcpy(result + from, image.bytes.data() + from, size);
      });
    }
    return outputs;
  }

  void expect_unchanged(const std::vector<Bytes>& results) const {
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      const Image& image = images_[homes_[i]];
      if (same(image.bytes, results[homes_[i]])) continue;
      const auto byte = std::ranges::mismatch(image.bytes, results[homes_[i]]).in1 - image.bytes.begin();
      fail(text("a stray write to the memory of argument ", i, ", ",
                byte / info(slots_[i].format.type).bytes - image.offset, " elements from its first"));
    }
  }

  static bool same(const Bytes& a, const Bytes& b) { return std::memcmp(a.data(), b.data(), a.size()) == 0; }

 private:
  /// Lets AddressSanitizer see a read between a view's elements, even one that does not reach a result.
  class ForbiddenGaps {
   public:
    explicit ForbiddenGaps(const Stage& stage) : stage_(&stage) {
      for_each_buffer(
          [](const Image& image, const Array&, const std::byte* first) { forbid(first, image.bytes.size()); });
      for_each_buffer([](const Image& image, const Array& array, const std::byte* first) {
        image.for_each_run(array, [&](int64_t, int64_t offset, std::size_t size) { allow(first + offset, size); });
      });
    }
    ForbiddenGaps(const ForbiddenGaps&) = delete;
    ForbiddenGaps& operator=(const ForbiddenGaps&) = delete;
    ~ForbiddenGaps() {
      for_each_buffer(
          [](const Image& image, const Array&, const std::byte* first) { allow(first, image.bytes.size()); });
    }

   private:
    void for_each_buffer(void (*visit)(const Image&, const Array&, const std::byte*)) const {
      for (std::size_t i = 0; i < stage_->slots_.size(); ++i) {
        const Image& image = stage_->images_[stage_->homes_[i]];
        const std::byte* const first = stage_->slots_[i].buffer->address();
        if (first != nullptr && image.has_gaps) visit(image, array_of(stage_->arguments_[i]), first);
      }
    }

    const Stage* stage_;
  };

  static const Array& array_of(const Argument& argument) {
    return argument.before != nullptr ? *argument.before : *argument.after;
  }

  Arguments arguments_;
  std::vector<std::size_t> homes_;  ///< The image of each argument.
  std::vector<Image> images_;
  std::vector<Slot> slots_;
};

}  // namespace

void Case::run(const Call& call, const Arguments& arguments, bool may_allocate) {
  Stage stage(*this, arguments);
  std::vector<Bytes> first;
  Fence fence = pick({Fence::after, Fence::before});
  for (const Device& device : suite().devices) {
    for (int round = 0; round < (suite().repeats_calls ? 2 : 1); ++round) {
      fence = fence == Fence::after ? Fence::before : Fence::after;
      if (device.prepare) device.prepare(round > 0);
      std::size_t allocated = 0;
      std::vector<Bytes> results = stage.perform(device, fence, [&](Slots slots) {
        // Printed if the call hits the fence.
        INFO(notes_ << "on " << device.name << ", fenced " << (fence == Fence::after ? "after" : "before"));
        const std::size_t start = allocations();
        {
          const CallersMode mode(fence == Fence::after ? FE_UPWARD : FE_TOWARDZERO);
          call(device, slots);
        }
        allocated = allocations() - start;
        if (!device.rehearse || may_allocate) return;
        const std::string deeds = device.rehearse([&] { call(device, slots); });
        if (!deeds.empty()) fail(text("a repeated call on ", device.name, deeds));
      });
      if (round > 0 && allocated > 0 && !may_allocate) {
        fail(text("a repeated call on ", device.name, " allocated ", allocated, " times"));
      }
      if (!first.empty() && std::ranges::equal(first, results, Stage::same)) continue;

      const bool is_first = first.empty();
      if (is_first) first = results;
      note(text(is_first ? "  by " : "  other bytes, compared below with the first, by ", device.last_kernel(), " on ",
                device.name));
      std::vector<Array> outputs = stage.take_outputs(results);
      stage.expect_unchanged(results);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        if (arguments[i].after == nullptr) continue;
        // Only the bits of a NaN may differ.
        if (!is_first) expect_equal(outputs[i], *arguments[i].after);
        *arguments[i].after = std::move(outputs[i]);
      }
    }
  }
}

void Case::expect_refusal(std::string_view reason, const Call& call, const Arguments& arguments) {
  Stage stage(*this, arguments);
  const Device& device = suite().devices.back();
  stage.expect_unchanged(stage.perform(device, Fence::after, [&](Slots slots) {
    expect_error(reason, [&] {
      call(device, slots);
      device.finish();
    });
  }));
}

}  // namespace lathe::test
