#include "harness/trial.hpp"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <limits>
#include <memory>
#include <new>

#include "harness/activations.hpp"

namespace lathe::test {
namespace {

constexpr int64_t most_elements = 1200;
constexpr int64_t margin = 64;
constexpr int64_t bench_bytes = 1 << 20;

// No call on tensors this small has a reason to need more, whatever its parameters.
constexpr std::size_t most_scratch = std::size_t{16} << 20U;

const std::array<Axis, 4>& order_of(Format format) { return format.order == Order::nhwc ? NHWC::order : NCHW::order; }

/// The number of elements, or -1 for sizes that no view can have.
int64_t count_of(const Sizes& shape) {
  detail::Check check("");
  return check.sizes("", shape) ? shape.size() : -1;
}

/// The elements from the first to the last. 0 for a tensor that every operator refuses, or that is empty.
int64_t reach_of(const Slot& slot) {
  if (count_of(slot.shape) <= 0) return 0;
  int64_t last = 0;
  for (const Axis axis : NHWC::order) {
    if (slot.strides[axis] < 0 || slot.strides[axis] > detail::max_elements / slot.shape[axis]) return 0;
    last += (slot.shape[axis] - 1) * slot.strides[axis];
  }
  return last + 1;
}

/// Calls `visit(offset in a dense NHWC array, offset in the buffer, bytes)` for each element, or each run of them.
void for_each_part(const Slot& slot, const auto& visit) {
  if (reach_of(slot) == 0) return;
  const int64_t size = info(slot.format.type).bytes;
  const int64_t run = slot.strides.c == 1 ? slot.shape.c : 1;
  int64_t dense = 0;
  for (int64_t n = 0; n < slot.shape.n; ++n) {
    for (int64_t h = 0; h < slot.shape.h; ++h) {
      for (int64_t w = 0; w < slot.shape.w; ++w) {
        const int64_t pixel = slot.offset + n * slot.strides.n + h * slot.strides.h + w * slot.strides.w;
        for (int64_t c = 0; c < slot.shape.c; c += run, dense += run * size) {
          visit(dense, (pixel + c * slot.strides.c) * size, static_cast<std::size_t>(run * size));
        }
      }
    }
  }
}

}  // namespace

struct Trial::Bench {
  struct Side {
    const Suite* suite;
    const Device* device;
    std::unique_ptr<Buffer> buffer;

    /// Prefers a device that starts afresh for each call, so that its scratch memory is no larger than the call's.
    explicit Side(const Suite& on) : suite(&on), device(&on.devices.front()) {
      for (const Device& other : on.devices) device = other.prepare ? &other : device;
      buffer = device->allocate(bench_bytes, Fence::before);
    }
  };

  Side tested, oracle;
  int64_t accepted = 0, refused = 0;
};

Trial::Trial(Case& case_to_draw, Bench& bench)
    : test(case_to_draw),
      format(test.format),
      data(test.data()),
      nonfinite(test.chance(0.1)),
      bench_(&bench),
      wildness_(test.pick({0.0, 0.01, 0.03, 0.1})) {}

int64_t Trial::number(const char* name, int64_t usual) {
  if (!wild()) return note(name, usual);
  using Limits = std::numeric_limits<int64_t>;
  if (test.chance(0.5) && usual > Limits::min() && usual < Limits::max()) {
    return note(name, test.pick<int64_t>({0, 0, 1, -1, usual - 1, usual + 1}));
  }
  const int64_t power = int64_t{1} << test.pick({8, 15, 16, 31, 31, 32, 46, 62});
  return note(name, test.pick({power - 1, power - 1, power, power + 1, -power, Limits::min(), Limits::max()}));
}

float Trial::real(const char* name, float usual) {
  if (!wild()) return note(name, usual);
  const auto magnitude = test.pick<float>({0, 1e-42F, FLT_MIN, 1e-12F, 1e-6F, 1e6F, 1e12F, FLT_MAX, INFINITY, NAN});
  return note(name, test.chance(0.75) ? magnitude : -magnitude);
}

Axes Trial::axes() {
  Axes result;
  if (wild()) return result;
  do {
    result = result | choice("axes", Axis::c);
  } while (test.chance(0.4));
  return result;
}

Activation Trial::activation(bool with_functions) {
  if (!(with_functions && test.chance(0.3)) && !wild()) {
    const Activation usual = test.pick({Activation::none(), Activation::relu(), Activation::clamp(-1, 2)});
    const float lower = real("activation.lower", usual.lower());
    return Activation::clamp(lower, real("activation.upper", usual.upper()));
  }
  const Activation usual = draw_function(test);
  note("activation.kind", static_cast<int>(usual.kind()));
  const float alpha = real("activation.alpha", usual.alpha());
  const float beta = real("activation.beta", usual.beta());
  switch (usual.kind()) {
    case Activation::Kind::linear: return Activation::linear(alpha, beta);
    case Activation::Kind::leaky_relu: return Activation::leaky_relu(alpha);
    case Activation::Kind::elu: return Activation::elu(alpha);
    case Activation::Kind::hard_sigmoid: return Activation::hard_sigmoid(alpha, beta);
    case Activation::Kind::tanh: return Activation::tanh(alpha, beta);
    case Activation::Kind::swish: return Activation::swish(beta);
    default: return usual;
  }
}

Padding Trial::padding(int64_t most) {
  Padding result{wild() ? choice("padding.mode", Padding::Mode::same) : Padding::Mode::sides};
  result.top = number("top", 0, most);
  result.bottom = number("bottom", 0, most);
  result.left = number("left", 0, most);
  result.right = number("right", 0, most);
  return result;
}

WindowParams Trial::window(Size2d size) {
  const int64_t vast = test.chance(0.75) ? 0 : test.pick<int64_t>({40, 256, 1 << 16, 1 << 24, 1 << 30, INT32_MAX});
  const auto draw = [&](const char* name, int64_t lower, int64_t upper) {
    if (vast == 0 || test.chance(0.5)) return number(name, test.chance(0.4) ? lower : test.between(lower, upper));
    return number(name, vast / test.pick({1, 1, 2}) - test.pick({0, 0, 1, 2}));
  };
  WindowParams params;
  params.size = size != 0 ? size : Size2d{draw("window.h", 1, 4), draw("window.w", 1, 4)};
  params.stride = {draw("stride.h", 1, 3), draw("stride.w", 1, 3)};
  params.dilation = {draw("dilation.h", 1, 3), draw("dilation.w", 1, 3)};
  if (flag("same", 0.4)) {
    params.padding = Padding::same();
    if (wild()) params.padding.left = note("left", 1);
  } else {
    params.padding = {.mode = wild() ? choice("padding.mode", Padding::Mode::same) : Padding::Mode::sides,
                      .top = draw("top", 0, 2),
                      .bottom = draw("bottom", 0, 2),
                      .left = draw("left", 0, 2),
                      .right = draw("right", 0, 2)};
  }
  return params;
}

Quantization Trial::quantization(Type type, const Quantization& usual) {
  Quantization result = usual == Quantization{} ? test.quantization(type) : usual;
  if (!info(type).quantized && test.chance(0.9)) return result;
  result.scale = real("scale", result.scale);
  if (wild()) result.zero_point = test.pick({-129, -128, -1, 0, 127, 128, 255, 256, INT32_MIN, INT32_MAX});
  return {result.scale, note("zero_point", result.zero_point)};
}

Sizes Trial::image() {
  Sizes shape{test.pick({1, 1, 2}), test.between(1, 5), test.between(1, 5), test.between(1, 4)};
  if (test.chance(0.25)) shape[test.pick({Axis::c, Axis::w})] = test.between(5, 20);
  return shape;
}

Sizes Trial::sizes(Sizes usual) {
  for (const Axis axis : NHWC::order) usual[axis] = wild() && test.chance(0.5) ? 0 : usual[axis];
  if (wild()) {
    const Axis axis = test.pick({Axis::n, Axis::h, Axis::w, Axis::c});
    const double wildness = std::exchange(wildness_, 1);
    usual[axis] = number("size", usual[axis]);
    wildness_ = wildness;
  }
  // What would be valid but large stays as long, and is empty.
  if (count_of(usual) > most_elements) usual[test.pick({Axis::n, Axis::n, Axis::h, Axis::w, Axis::c})] = 0;
  return usual;
}

Position Trial::strides(Format tensor_format, const Sizes& shape) {
  const std::array<Axis, 4>& order = order_of(tensor_format);
  const bool gaps = test.chance(0.3);
  const bool has_elements = count_of(shape) > 0;
  Position result;
  result[order[3]] = 1;
  int64_t next = has_elements ? shape[order[3]] : 0;
  for (const Axis axis : {order[2], order[1], order[0]}) {
    result[axis] = next + (gaps ? test.between(0, 2) : 0);
    next = has_elements ? result[axis] * shape[axis] : 0;
    // The last is within the limit for an axis of size 1 alone.
    if (wild()) result[axis] = test.pick<int64_t>({0, 0, 0, 1, 2, -1, INT64_MAX, INT64_MIN, int64_t{1} << 46});
  }
  return result;
}

Slot Trial::add(Format tensor_format, const Sizes& shape, const Quantization& usual, bool read, bool written) {
  const int64_t size = info(tensor_format.type).bytes;
  Slot slot{tensor_format, sizes(shape), quantization(tensor_format.type, usual), {}};
  slot.strides = strides(tensor_format, slot.shape);
  slot.offset = (bytes_ + margin) / size + test.between(0, 3);
  if (!tensors_.empty() && (wild() || test.chance(0.08))) {
    const Slot& other = tensors_.at(static_cast<std::size_t>(test.between(0, std::ssize(tensors_) - 1))).slot;
    slot.offset = other.offset * info(other.format.type).bytes / size;
    if (other.shape == slot.shape && other.format.order == slot.format.order) slot.strides = other.strides;
    if (test.chance(0.4)) slot.offset += test.between(-2, std::max<int64_t>(reach_of(other), 2));
  }
  bytes_ = std::max(bytes_, (slot.offset + reach_of(slot)) * size);
  tensors_.push_back({slot, read, written});
  return slot;
}

Slot Trial::input(Format tensor_format, const Sizes& shape, const Quantization& usual) {
  return add(tensor_format, shape, usual, true, false);
}

Slot Trial::output(Format tensor_format, const Sizes& shape, const Quantization& usual) {
  return add(tensor_format, shape, usual, false, true);
}

Slot Trial::in_out(Format tensor_format, const Sizes& shape) { return add(tensor_format, shape, {}, true, true); }

std::string Trial::describe() const {
  std::string words;
  for (const auto& [name, value] : notes_) {
    const bool whole = std::fabs(value) <= 0x1p62L && value == std::trunc(value);
    words += whole ? text(name, ' ', static_cast<int64_t>(value), "; ") : text(name, ' ', value, "; ");
  }
  for (const auto& [slot, read, written] : tensors_) {
    words += text(written ? "\n  out " : "\n  in  ", info(slot.format.type).name,
                  slot.format.order == Order::nhwc ? " NHWC " : " NCHW ", slot.shape, ", strides ", slot.strides,
                  ", offset ", slot.offset, ", ", slot.quantization);
  }
  return words;
}

class Trial::Run {
 public:
  Run(Trial& trial, const Bind& bind)
      : trial_(&trial), bind_(&bind), before_(static_cast<std::size_t>(trial.bytes_ + margin), std::byte{0xff}) {
    for (const Tensor& tensor : trial.tensors_) {
      const Slot& slot = slots_.emplace_back(tensor.slot);
      if (!tensor.read || reach_of(slot) == 0) continue;
      const Quantization centre{1, std::clamp(slot.quantization.zero_point, -128, 255)};
      Array values = trial.test.array(slot.format, slot.shape, centre, trial.data);
      if (trial.nonfinite) trial.test.sprinkle(values);
      for_each_part(slot, [&](int64_t from, int64_t to, std::size_t size) {
        std::memcpy(before_.data() + to, values.bytes() + from, size);
      });
    }
  }

  void judge(const Define& define) {
    Bench& bench = *trial_->bench_;
    const Outcome expected = perform(bench.oracle, [&](const Device& device) { call(bench.oracle)(device, slots_); });
    if (bench.tested.device->prepare) bench.tested.device->prepare(false);
    if (bench.tested.suite->on_host && trial_->test.chance(0.1)) starve(bench.tested);
    const Outcome actual = attempt(bench.tested);

    if (actual.refusal != expected.refusal) {
      fail(text("Reference says \"", expected.refusal, "\", and the back end \"", actual.refusal, '"'));
    }
    ++(actual.refusal.empty() ? bench.accepted : bench.refused);
    if (!actual.refusal.empty()) {
      if (!unchanged(actual.after)) fail("the call wrote before it was refused: " + actual.refusal);
    } else if (std::memcmp(actual.after.data(), expected.after.data(), before_.size()) != 0) {
      compare(actual.after, expected.after, define);
    }
  }

 private:
  using Memory = std::vector<std::byte>;

  struct Outcome {
    std::string refusal;
    Memory after;
  };

  Call call(const Bench::Side& side) const { return (*bind_)(*side.suite); }
  bool unchanged(const Memory& after) const { return std::memcmp(after.data(), before_.data(), before_.size()) == 0; }

  /// Under AddressSanitizer, any access outside the tensors' elements is an error meanwhile.
  Outcome perform(const Bench::Side& side, const std::function<void(const Device&)>& action) {
    Buffer& buffer = *side.buffer;
    buffer.write(0, before_);
    const std::byte* const first = buffer.address();
    if (first != nullptr) forbid(first, before_.size());
    for (Slot& slot : slots_) {
      slot.buffer = &buffer;
      if (first != nullptr)
        for_each_part(slot, [&](int64_t, int64_t at, std::size_t size) { allow(first + at, size); });
    }
    Outcome outcome{{}, Memory(before_.size())};
    try {
      action(*side.device);
      side.device->finish();
    } catch (const Error& error) {
      outcome.refusal = error.what();
    } catch (const std::bad_alloc&) {
      outcome.refusal = "std::bad_alloc";
    }
    if (first != nullptr) allow(first, before_.size());
    buffer.read(0, outcome.after);
    return outcome;
  }

  /// An OpenCL driver compiles during the call, so the limit on memory holds on the host alone.
  Outcome attempt(const Bench::Side& side) {
    return perform(side, [&](const Device& device) {
      const AllocationFault failing(AllocationFault::never, side.suite->on_host ? most_scratch : SIZE_MAX);
      call(side)(device, slots_);
    });
  }

  /// Fails one allocation, of the constructor's or of the call's. The back end must then make the call as if it had
  /// not.
  void starve(const Bench::Side& side) {
    const bool while_packing = trial_->test.chance(0.5);
    const int64_t successes = trial_->test.between(0, while_packing ? 24 : 1);
    const Outcome outcome = perform(side, [&](const Device& device) {
      const Call packed = while_packing ? Call() : call(side);
      const AllocationFault failing(successes, most_scratch);
      (while_packing ? call(side) : packed)(device, slots_);
    });
    if (!outcome.refusal.empty() && !unchanged(outcome.after)) fail("the call wrote, and then: " + outcome.refusal);
  }

  static Array extract(const Slot& slot, const Memory& memory) {
    Array array(slot.format, slot.shape, slot.quantization);
    for_each_part(slot, [&](int64_t to, int64_t from, std::size_t size) {
      std::memcpy(array.bytes() + to, memory.data() + from, size);
    });
    return array;
  }

  void compare(const Memory& actual, const Memory& expected, const Define& define) const {
    std::vector<Array> arrays;
    arrays.reserve(trial_->tensors_.size());
    for (const auto& [slot, read, written] : trial_->tensors_) arrays.push_back(extract(slot, read ? before_ : actual));
    Memory rest = actual;
    bool first = true;
    for (const auto& [slot, read, written] : trial_->tensors_) {
      if (!written) continue;
      if (std::exchange(first, false) && define) {
        if (!trial_->overflows) expect(extract(slot, actual), define(arrays), trial_->algorithm);
      } else {
        expect_equal(extract(slot, actual), extract(slot, expected));
      }
      for_each_part(slot, [&](int64_t, int64_t at, std::size_t size) {
        std::memcpy(rest.data() + at, before_.data() + at, size);
      });
    }
    if (!unchanged(rest)) fail("a stray write");
  }

  Trial* trial_;
  const Bind* bind_;
  Memory before_;
  std::vector<Slot> slots_;
};

void Trial::run(const Bind& bind, const Define& define) {
  // A case that crashes is run again by its name, and then says beforehand what it is.
  static const char* const only = std::getenv("LATHE_TEST_ONLY");
  if (only != nullptr && std::ranges::count(std::string_view(only), '/') == 2) std::cerr << describe() << '\n';
  try {
    Run(*this, bind).judge(define);
  } catch (const std::exception&) {
    test.note(describe());
    throw;
  }
}

void random_trials(int count, const Types& types, const Suite& oracle, const std::function<void(Trial&)>& body) {
  Trial::Bench bench{Trial::Bench::Side(suite()), Trial::Bench::Side(oracle)};
  random_cases(count, types, [&](Case& test) {
    Trial trial(test, bench);
    body(trial);
  });
  const int64_t total = bench.accepted + bench.refused;
  INFO(bench.accepted << " calls were accepted and " << bench.refused << " refused");
  CHECK((total < 100 || std::min(bench.accepted, bench.refused) >= total / 10));
  if (total >= 20'000) std::cout << bench.accepted << " calls accepted, " << bench.refused << " refused\n";
}

}  // namespace lathe::test
