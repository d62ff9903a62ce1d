#include "common/slow_worker.hpp"

#ifdef __linux__

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <ctime>

namespace lathe::programs {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::nanoseconds turn = std::chrono::microseconds(15);

timer_t timer;
std::atomic<Clock::rep> pause_ticks;

void start_turn() {
  const itimerspec once{{}, {0, turn.count()}};
  timer_settime(timer, 0, &once, nullptr);
}

void pause_thread(int /*signal*/) {
  const Clock::time_point end = Clock::now() + Clock::duration(pause_ticks);
  while (Clock::now() < end) {
  }
  start_turn();
}

double readings_of_the_clock() {
  double count = 0;
  for (const auto end = Clock::now() + std::chrono::milliseconds(30); Clock::now() < end;) ++count;
  return count;
}

}  // namespace

double slow_down_this_thread(double factor) {
  const double full_speed = readings_of_the_clock();
  struct sigaction action{};
  action.sa_handler = pause_thread;
  action.sa_flags = SA_RESTART;
  sigaction(SIGRTMIN, &action, nullptr);
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGRTMIN);
  pthread_sigmask(SIG_UNBLOCK, &wanted, nullptr);

  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGRTMIN;
  event._sigev_un._tid = static_cast<pid_t>(syscall(SYS_gettid));
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) return 1;
  start_turn();

  // What a signal itself costs differs between machines.
  double share = readings_of_the_clock() / full_speed;
  for (int round = 0; round < 8; ++round) {
    const double missing = (factor - 1 / share) * static_cast<double>(Clock::duration(turn).count()) / 2;
    pause_ticks += static_cast<Clock::rep>(missing);
    share = readings_of_the_clock() / full_speed;
  }
  return share;
}

}  // namespace lathe::programs

#else

double lathe::programs::slow_down_this_thread(double /*factor*/) { return 1; }

#endif
