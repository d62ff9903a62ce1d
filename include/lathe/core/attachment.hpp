#pragma once

#include <memory>
#include <utility>

namespace lathe::detail {

/// What a back end keeps for the networks that it runs, without knowing what that is. A copy starts out empty.
class Attachment {
 public:
  struct Content {
    virtual ~Content() = default;
  };

  Attachment() = default;
  Attachment(const Attachment& /*other*/) {}
  Attachment(Attachment&&) = default;
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it changes nothing
  Attachment& operator=(const Attachment& /*other*/) { return *this; }
  Attachment& operator=(Attachment&&) = default;
  ~Attachment() = default;

  /// `Held` must be the same in every call.
  template <class Held>
  Held& get() {
    if (!content_) content_ = std::make_unique<Held>();
    return static_cast<Held&>(*content_);
  }

  /// While it is set, operators get their memory and their programs ready, and leave out the work.
  bool rehearsing = false;

 private:
  std::unique_ptr<Content> content_;
};

class Rehearsal {
 public:
  explicit Rehearsal(Attachment& attachment, bool on = true)
      : flag_(&attachment.rehearsing), before_(std::exchange(*flag_, *flag_ || on)) {}
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;
  ~Rehearsal() { *flag_ = before_; }

 private:
  bool* flag_;
  bool before_;
};

}  // namespace lathe::detail
