// Gives ACL and Lathe the same random calls. Fails if they differ in a way that is not known, or if a known difference
// does not show. With a trial's number as the argument, it runs that one alone.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "arm/agree/differences.hpp"

namespace lathe::programs::arm {
namespace {

constexpr unsigned trials = 3600;
constexpr std::array operator_names{"Conv2d", "DepthwiseConv2d", "pool2d", "InstanceNorm", "reduce", "arg_reduce"};

/// How far apart two results are: in steps for integers, and for floats as a share of the largest value.
struct Gap {
  double size = 0, allowed = 0;
  std::size_t worst = 0, unequal = 0;
};

Gap gap_between(const std::vector<double>& ours, const std::vector<double>& theirs, const HostTensor& y) {
  double unit = is_quantized(y.type) ? y.quantization.scale : 1;
  if (y.type == Type::f32) {
    unit = 1e-30;
    for (const double value : ours) unit = std::fmax(unit, std::fabs(value));
  }
  Gap gap{.allowed = y.type == Type::f32 ? 1e-4 : 1.001};
  if (y.type == Type::s32) gap.allowed = 0;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (ours[i] == theirs[i] || (std::isnan(ours[i]) && std::isnan(theirs[i]))) continue;
    const double size = std::isnan(ours[i] - theirs[i]) ? HUGE_VAL : std::fabs(ours[i] - theirs[i]) / unit;
    ++gap.unequal;
    if (size > gap.size) gap = {size, gap.allowed, i, gap.unequal};
  }
  return gap;
}

struct Tally {
  int agree = 0, differ = 0, refused = 0;
  double float_gap = 0;
  std::size_t integers = 0, unequal_integers = 0;  ///< Among the calls that agree.
};

std::vector<double> values_of(const HostTensor& y) {
  if (y.type != Type::s32) return real_values(y);
  return {y.elements<std::int32_t>().begin(), y.elements<std::int32_t>().end()};
}

class Comparison {
 public:
  void add(unsigned index, bool verbose) {
    const Trial trial = draw_trial(index);
    const HostTensor ours = run_lathe(trial);
    HostTensor theirs = ours;
    theirs.allocate(std::byte{0x5a});
    const std::string label =
        fmt::format("trial {}: {} {} {} {}, {}{}", index, operator_names.at(trial.params.index()),
                    name_of(trial.input.type), name_of(trial.order), to_string(trial.input.shape), trial.text,
                    trial.output_quantization == trial.input.quantization ? "" : ", requantised");
    Tally& tally = tallies_.at(trial.params.index());
    if (const std::string refusal = run_acl(trial, theirs); !refusal.empty()) {
      ++tally.refused;
      ++refusals_[fmt::format("{}: {:.90}", operator_names.at(trial.params.index()),
                              refusal.substr(refusal.find(": ") + 2))];
      if (verbose) fmt::print("{}: ACL refuses: {}\n", label, refusal);
      return;
    }

    const std::vector<double> a = values_of(ours);
    const std::vector<double> b = values_of(theirs);
    const Gap gap = gap_between(a, b, ours);
    const bool agree = gap.size <= gap.allowed;
    const auto known =
        std::ranges::find_if(known_differences(), [&](const Difference& d) { return d.concerns(trial); });
    const bool unexplained = !agree && (known == known_differences().end() || gap.size > known->most_steps * 1.001);
    if (unexplained || verbose) {
      fmt::print("{}: {}, {} of {} unequal; element {} is {:.6g} in Lathe and {:.6g} in ACL\n", label,
                 agree ? "agree" : "DIFFER", gap.unequal, a.size(), gap.worst, a[gap.worst], b[gap.worst]);
    }
    unexplained_ += unexplained ? 1 : 0;
    ++(agree ? tally.agree : tally.differ);
    if (known != known_differences().end()) {
      ++(agree ? by_difference_[known->name].agree : by_difference_[known->name].differ);
    } else if (agree && ours.type == Type::f32) {
      tally.float_gap = std::max(tally.float_gap, gap.size);
    } else if (agree) {
      tally.integers += a.size();
      tally.unequal_integers += gap.unequal;
    }
  }

  bool all_explained() const { return unexplained_ == 0; }

  /// Returns whether every operator was compared and every known difference showed.
  bool report() {
    bool complete = true;
    fmt::print("{:16}{:>6}{:>7}{:>12}{:>18}{:>22}\n", "operator", "agree", "differ", "ACL refuses", "largest F32 gap",
               "integers one apart");
    for (std::size_t i = 0; i < tallies_.size(); ++i) {
      const Tally& t = tallies_.at(i);
      const double share =
          static_cast<double>(t.unequal_integers) / static_cast<double>(std::max<std::size_t>(t.integers, 1));
      fmt::print("{:16}{:6}{:7}{:12}{:18.1e}{:21.2f}%\n", operator_names.at(i), t.agree, t.differ, t.refused,
                 t.float_gap, 100 * share);
      complete = complete && t.agree > t.differ + t.refused;
    }
    fmt::print("\nWhy ACL refuses:\n");
    for (const auto& [reason, count] : refusals_) fmt::print("{:5}  {}\n", count, reason);
    fmt::print("\nKnown differences, which docs/moving-from-acl.md explains:\n");
    for (const Difference& difference : known_differences()) {
      const Tally& t = by_difference_[difference.name];
      fmt::print("{:5} of {:3} calls  {}{}\n", t.differ, t.agree + t.differ, difference.name,
                 t.differ > 0 ? "" : ": NOT SEEN");
      complete = complete && t.differ > 0;
    }
    fmt::print("{} of {} calls differ without an explanation\n", unexplained_, trials);
    return complete;
  }

 private:
  std::array<Tally, operator_names.size()> tallies_;
  std::map<std::string_view, Tally> by_difference_;
  std::map<std::string, int> refusals_;
  int unexplained_ = 0;
};

bool compare(std::span<char*> chosen) {
  Comparison comparison;
  for (const char* number : chosen) comparison.add(static_cast<unsigned>(std::stoul(number)), true);
  if (!chosen.empty()) return comparison.all_explained();
  for (unsigned index = 0; index < trials; ++index) comparison.add(index, false);
  return comparison.report() && comparison.all_explained();
}

}  // namespace
}  // namespace lathe::programs::arm

// NOLINTNEXTLINE(bugprone-exception-escape): an exception is a failure, and the runtime prints it.
int main(int argc, char** argv) { return lathe::programs::arm::compare({argv + 1, argv + argc}) ? 0 : 1; }
