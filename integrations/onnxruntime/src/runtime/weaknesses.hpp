#pragma once

namespace lathe::provider {

/// The kinds of work at which the kernels of some instruction sets are slower than ONNX Runtime's.
struct Weaknesses {
  /// Products of signed bytes that cannot take Winograd's algorithm. On x86 without VNNI the runtime lets their pairs
  /// saturate, which is a quarter faster than exact sums.
  bool signed_bytes = false;

  /// Float windows over groups of a few channels, for which AVX-512 has no kernel of its own.
  bool small_groups = false;
};

}  // namespace lathe::provider
