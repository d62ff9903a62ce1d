// The options and the exit statuses that both programs have.
#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <iostream>
#include <map>
#include <new>
#include <stdexcept>
#include <string>

#include "common/cores.hpp"
#include "common/device.hpp"
#include "lathe/cpu/runtime/fast_cores.hpp"
#include "lathe/version.hpp"

namespace lathe::programs {

inline constexpr const char* opencl_group = "With --backend opencl";

/// `targets` maps each back end's name to whatever opens it.
template <class Open>
void add_device_options(CLI::App& app, DeviceOptions& options, const std::map<std::string, Open>& targets) {
  app.add_option("--backend", options.backend, "The back end")
      ->transform(CLI::IsMember(targets, CLI::ignore_case))
      ->capture_default_str();
  app.add_option_function<std::string>("--cores", pin_to_cores, "Run on these cores alone, such as 0,4-7")
      ->type_name("LIST");
  app.add_option("--threads", options.threads, "The CPU back end's threads, or `fast` for one on each fast core")
      ->check(CLI::Range(1, 1024))
      ->transform([](const std::string& text) { return text == "fast" ? std::to_string(fast_cores()) : text; })
      ->capture_default_str();
  app.add_option("--slow-worker", options.slow_worker, "Slow one of the threads by this factor, like a little core")
      ->check(CLI::Range(2.0, 10.0))
      ->needs("--threads");
  app.add_flag("!--no-amx", options.amx, "Keep the CPU back end off Intel's matrix unit");
#ifdef LATHE_HAS_OPENCL
  const auto list = [] {
    list_opencl_devices();
    throw CLI::Success();
  };
  app.add_flag_callback("--list-devices", list, "Print the OpenCL devices and exit");
  const auto for_opencl = [&](CLI::Option* option) { return option->group(opencl_group); };
  for_opencl(app.add_option("--device", options.device, "gpu, cpu, a number from --list-devices, or part of a name"));
  for_opencl(app.add_option("--cache", options.cache, "Keep compiled programs here"))->type_name("FOLDER");
  for_opencl(app.add_option("--tuning", options.tuning, "Use what lathe-bench --tune found"))->type_name("FILE");
  for_opencl(app.add_flag("--portable", options.portable, "Use none of the vendor's own instructions"));
  app.final_callback([&] {
    for (const CLI::Option* option : app.get_options()) {
      if (option->get_group() == opencl_group && option->count() > 0 && options.backend != "opencl") {
        throw CLI::ValidationError(option->get_name(), "it needs --backend opencl");
      }
    }
  });
#endif
}

inline void add_min_time_option(CLI::App& app, double& seconds, const std::string& description) {
  app.add_option("--min-time", seconds, description)->check(CLI::Range(0.0, 3600.0))->capture_default_str();
}

/// Parses the arguments and calls `run`, which says whether every result was right. Returns the exit status.
template <class Run>
int run_program(CLI::App& app, int argc, char** argv, const Run& run) {
  app.footer("Exit status: 0 if every result is right, 1 if one is wrong, 2 if an option or a file cannot be used.");
  app.set_version_flag("--version",
                       fmt::format("{}.{}.{}", LATHE_VERSION_MAJOR, LATHE_VERSION_MINOR, LATHE_VERSION_PATCH));
  try {
    app.parse(argc, argv);
    const bool right = run();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw std::runtime_error("cannot write the report");
    return right ? 0 : 1;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::bad_alloc&) {
    std::cerr << app.get_name() << ": out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << app.get_name() << ": " << error.what() << '\n';
  }
  return 2;
}

}  // namespace lathe::programs
