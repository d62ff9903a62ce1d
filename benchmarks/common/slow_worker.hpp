// Imitates a little core, to show on any machine what one does to a network.
#pragma once

namespace lathe::programs {

/// From now on a timer takes the processor from the calling thread, many times in a layer, until about `1 / factor` of
/// its speed is left. Returns the share that it then measures. One thread of a process may call it, on Linux.
double slow_down_this_thread(double factor);

}  // namespace lathe::programs
