// One tiny call whose arguments may be anything, made on the back end under test and on `Reference`.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "harness/case.hpp"

namespace lathe::test {

/// Draws a call's arguments. Each is a sensible one, or by a chance that differs from case to case, a wild one.
class Trial {
 public:
  /// Builds the operator on a back end. It may refuse.
  using Bind = std::function<Call(const Suite&)>;

  /// The first output's definition, from all the tensors. Without one, the output must be `Reference`'s exactly.
  using Define = std::function<reference::Definition(std::span<const Array>)>;

  /// What `run` needs of the two back ends. Their memory serves all the trials of a test.
  struct Bench;

  Trial(Case& case_to_draw, Bench& bench);

  Case& test;
  Format format;           ///< The case's.
  Data data;               ///< What the inputs will hold.
  bool nonfinite;          ///< Whether they get NaNs and infinities too.
  Algorithm algorithm{};   ///< What the back end under test reports, for the audit.
  bool overflows = false;  ///< Whether a value on the way may leave F32's range, so that no bound holds for the result.

  bool wild() { return wildness_ > 0 && test.chance(wildness_); }

  /// Keeps a value, under a name, for what a failure prints. The functions below do so too.
  template <class Value>
  Value note(const char* name, Value value) {
    notes_.emplace_back(name, static_cast<long double>(value));
    return value;
  }

  int64_t number(const char* name, int64_t usual);
  int64_t number(const char* name, int64_t lower, int64_t upper) { return number(name, test.between(lower, upper)); }
  float real(const char* name, float usual);
  bool flag(const char* name, double chance = 0.5) { return note(name, test.chance(chance)); }

  template <class Enum>
  Enum choice(const char* name, Enum last) {
    const auto count = static_cast<int64_t>(last) + 1;
    return static_cast<Enum>(note(name, wild() ? test.pick<int64_t>({count, 255}) : test.between(0, count - 1)));
  }

  Axes axes();
  Activation activation(bool with_functions);
  Padding padding(int64_t most = 2);

  /// Now and then with strides, dilations and padding of up to 2^31 that still give a small output. `size` is that of
  /// a filter, or 0 to draw it too.
  WindowParams window(Size2d size = 0);

  Quantization quantization(Type type, const Quantization& usual);

  /// A few pixels, with a few channels or more than a vector of them.
  Sizes image();

  /// Each adds the call's next tensor argument, and returns it as it turned out: its sizes, its quantisation, its
  /// strides and its place may all be wild. An 8-bit one gets a quantisation if it is given none.
  Slot input(Format tensor_format, const Sizes& shape, const Quantization& usual = {});
  Slot output(Format tensor_format, const Sizes& shape, const Quantization& usual = {});
  Slot in_out(Format tensor_format, const Sizes& shape);

  /// Fails unless both back ends refuse the call in the same words and write nothing, or both give the same result and
  /// write nothing else. On the host, some calls are first made to fail for want of memory.
  void run(const Bind& bind, const Define& define = {});

 private:
  struct Tensor {
    Slot slot;
    bool read, written;
  };
  class Run;

  Slot add(Format tensor_format, const Sizes& shape, const Quantization& usual, bool read, bool written);
  Sizes sizes(Sizes usual);
  Position strides(Format tensor_format, const Sizes& shape);
  std::string describe() const;

  Bench* bench_;
  double wildness_;
  std::vector<std::pair<const char*, long double>> notes_;
  std::vector<Tensor> tensors_;
  int64_t bytes_ = 0;  ///< Of the one buffer that holds them all.
};

/// Runs `count` trials for each of the types in each layout. Fails too unless a fair share are accepted, and refused.
void random_trials(int count, const Types& types, const Suite& oracle, const std::function<void(Trial&)>& body);

}  // namespace lathe::test
