// The border to the kernels. backend.cpp is compiled once for each instruction set.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/crew.hpp"
#include "runtime/steps.hpp"
#include "runtime/weaknesses.hpp"

namespace lathe::provider {

/// Packed weights and a plan. It is immutable, and any back end of its instruction set can run it.
class Program {
 public:
  virtual ~Program() = default;

  /// Those that fusion has left, for people to read.
  virtual std::vector<std::string_view> operations() const = 0;
};

/// Working memory, for one run at a time.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::shared_ptr<const Program> build(const Steps& steps) = 0;

  /// With the same packed weights. The steps must `share_a_network` with those that it was built for.
  virtual std::shared_ptr<const Program> resized(const Program& program, const Steps& steps) = 0;

  /// `steps` are those of its plan. The others are the subgraph's arguments, dense and of the right size.
  virtual void run(const Program& program, const Steps& steps, std::span<const void* const> inputs,
                   std::span<void* const> outputs) = 0;
};

using MakeBackend = Backend*(Crew& crew, int threads);

struct InstructionSet {
  std::string_view name;
  MakeBackend* make;
  Weaknesses weak;
};

/// The best one that this processor has, or else the one of this name if it has that. Null if there is none.
const InstructionSet* find_instruction_set(std::string_view name);

}  // namespace lathe::provider
