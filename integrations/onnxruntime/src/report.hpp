// The file that says which nodes the provider took. It has a line for each: the operator, the name, and the reason why
// it stays with the runtime if it does, with tabs between them.
#pragma once

#include <algorithm>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "ort.hpp"

namespace lathe::provider {

class Report {
 public:
  /// Without a path it does nothing.
  explicit Report(std::string path) : path_(std::move(path)) { write(); }

  /// A graph replaces what earlier ones left. Its branches and loops come before it.
  void offer(const std::vector<Ort::ConstNode>& nodes, const std::vector<std::string>& reasons, bool nested) {
    if (path_.empty()) return;
    if (!nested) {
      left_ = std::exchange(inner_, {});
      claimed_.clear();
    }
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (nodes[i].GetEpName() == provider_name) continue;
      std::string name = nodes[i].GetName();
      std::ranges::replace_if(name, [](char letter) { return letter == '\t' || letter == '\n'; }, ' ');
      (nested               ? inner_
       : reasons[i].empty() ? claimed_
                            : left_) += nodes[i].GetOperatorType() + '\t' + name + '\t' + reasons[i] + '\n';
    }
    write();
  }

  /// The runtime has granted the last claims.
  void confirm() {
    taken_ += std::exchange(claimed_, {});
    write();
  }

 private:
  void write() const {
    require(path_.empty() || (std::ofstream(path_) << taken_ << left_ << std::flush).good(),
            "Lathe: cannot write " + path_);
  }

  std::string path_, taken_, claimed_, left_, inner_;
};

}  // namespace lathe::provider
