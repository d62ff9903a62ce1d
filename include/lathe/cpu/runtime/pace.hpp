// When a slow worker should leave the last tasks of a call to the others.
//
// A little core takes about three times as long as a big one. If it starts a task near the end, all wait for it. Which
// thread is on which core is up to the system and changes, so each worker's pace is measured, call by call.
#pragma once

#include <algorithm>
#include <cstdint>

namespace lathe::detail {

class Pace {
 public:
  /// After a call in which this worker's tasks took `ratio` times as long as the quickest one's. A single call says
  /// little, as the thread may have been interrupted.
  void observe(float ratio) { slowness_ += (std::min(ratio, slowness_ + 1) - slowness_) / 8; }

  /// After one in which it had none. It may have moved to a better core, and would never find out.
  void rest() { slowness_ -= (slowness_ - 1) / 1024; }

  bool outruns(const Pace& other) const { return 1.5F * slowness_ < other.slowness_; }

  /// Whether it would finish a task before `faster` workers had done all that are `unclaimed`. At its `first` they have
  /// just begun one each, and later they are half way through.
  bool may_claim(std::int64_t unclaimed, int faster, bool first) const {
    return static_cast<float>(unclaimed) >= (slowness_ - (first ? 1 : 0.5F)) * static_cast<float>(faster);
  }

 private:
  float slowness_ = 1;
};

}  // namespace lathe::detail
