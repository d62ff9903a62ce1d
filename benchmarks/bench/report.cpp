#include "bench/report.hpp"

#include <fmt/format.h>

#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "bench/csv.hpp"
#include "bench/operator.hpp"

namespace lathe::programs::bench {
namespace {

using Json = nlohmann::ordered_json;
using Figure = double (Result::*)() const;

/// The results of one operator in one type and layout.
struct Group {
  std::vector<const Result*> results;

  double geometric_mean(Figure figure) const {
    double sum = 0;
    for (const Result* result : results) sum += std::log(std::invoke(figure, result));
    return std::exp(sum / static_cast<double>(results.size()));
  }
};

struct Family {
  std::string_view name;
  bool multiplies = false, memory_bound = false;
  std::map<std::pair<Type, Order>, Group> groups;
};

/// In the order in which they first appear. A wrong result's time counts for nothing.
std::vector<Family> summarize(const Report& report) {
  std::vector<Family> families;
  for (const Result& result : report.results) {
    if (!result.fault.empty()) continue;
    auto family = std::ranges::find(families, result.layer.family(), &Family::name);
    if (family == families.end()) {
      family = families.insert(
          family, {result.layer.family(), result.multiply_adds > 0, result.layer.operation->memory_bound, {}});
    }
    family->groups[{result.type, result.order}].results.push_back(&result);
  }
  return families;
}

std::string percent(double share) { return fmt::format("{:.{}f}%", 100 * share, share < 0.0995 ? 1 : 0); }

void print_rows(const Report& report) {
  std::size_t width = 5;
  for (const Result& result : report.results) width = std::max(width, result.layer.name.size());
  fmt::print("{:{}}  {:14} {:6} {:>10} {:>15} {:>8} {:7} ", "layer", width, "type", "layout", "time, us", "rate",
             "roofline", "bound");
  for (const Overhead& overhead : report.results.front().overheads) fmt::print("{:>12} ", overhead.name + ", ms");
  fmt::print("kernel\n");

  for (const Result& result : report.results) {
    const bool multiplies = result.multiply_adds > 0;
    const std::string_view operations = is_quantized(result.type) ? "GOP/s" : "GFLOP/s";
    fmt::print("{:{}}  {:14} {:6} {:10.1f} {:7.1f} {:7} {:>8} {:7} ", result.layer.name, width, name_of(result.type),
               name_of(result.order), 1e6 * result.seconds, multiplies ? result.gflops() : result.gbytes_per_second(),
               multiplies ? operations : "GB/s", percent(result.roofline_share()),
               result.compute_bound() ? "compute" : "memory");
    for (const Overhead& overhead : result.overheads) fmt::print("{:12.2f} ", 1e3 * overhead.seconds);
    fmt::print("{}{}\n", result.kernel, result.fault.empty() ? "" : "  WRONG");
  }
}

/// At most 80 columns, and for the main suite 24 lines.
void print_summary(const Report& report) {
  const std::vector<Family> families = summarize(report);
  std::set<std::pair<Type, Order>> columns;
  for (const Result& result : report.results) columns.emplace(result.type, result.order);
  const auto print_line = [&](const std::string& label, const std::function<std::string(Type, Order)>& cell) {
    fmt::print("{:24}", label);
    for (const auto& [type, order] : columns) fmt::print("{:>7}", cell(type, order));
    fmt::print("\n");
  };
  const auto print_means = [&](const Family& family, std::string_view label, Figure figure, bool share) {
    print_line(fmt::format("{:10}{}", label == "% of roofline" ? family.name : "", label), [&](Type type, Order order) {
      const auto group = family.groups.find({type, order});
      if (group == family.groups.end()) return std::string("-");
      const double mean = group->second.geometric_mean(figure);
      return share ? percent(mean) : fmt::format("{:.{}f}", mean, mean < 1000 ? 1 : 0);
    });
  };

  fmt::print("\n{}; {}\n", report.device, report.method);
  print_line("Geometric means", [](Type type, Order) {
    return std::string(type == Type::qasymm8 ? "QA8" : type == Type::qasymm8_signed ? "QA8_S" : name_of(type));
  });
  print_line("", [](Type, Order order) { return std::string(name_of(order)); });
  for (const Family& family : families) {
    print_means(family, "% of roofline", &Result::roofline_share, true);
    if (family.multiplies && !family.memory_bound) print_means(family, "% of FMA peak", &Result::peak_share, true);
    if (family.multiplies) {
      print_means(family, "G(FL)OP/s", &Result::gflops, false);
    } else {
      print_means(family, "GB/s", &Result::gbytes_per_second, false);
    }
  }
  if (!report.multiply_adds_per_second.empty()) {
    print_line("FMA peak  G(FL)OP/s", [&](Type type, Order) {
      return fmt::format("{:.0f}", 2e-9 * report.multiply_adds_per_second.at(type));
    });
  }
  if (std::ranges::any_of(report.results, [](const Result& result) { return result.roofline_share() > 1; })) {
    fmt::print(
        "Over 100%: Winograd and skipped padding save multiplies that are counted here,\n"
        "and a kernel may move its bytes a little faster than the roofline's plain loop.\n");
  }
  fmt::print("{} of {} results match Reference.\n", std::ssize(report.results) - report.wrong(), report.results.size());
}

/// Six digits are more than any timing holds.
double rounded(double value) { return std::strtod(fmt::format("{:.6g}", value).c_str(), nullptr); }

/// The CSV's columns and the JSON's keys.
Json fields_of(const Result& result) {
  Json fields;
  fields["name"] = result.layer.name;
  fields["op"] = result.layer.op;
  fields["type"] = name_of(result.type);
  fields["layout"] = name_of(result.order);
  fields["batch"] = result.layer.input.n;
  fields["microseconds"] = rounded(1e6 * result.seconds);
  fields["gflops"] = rounded(result.gflops());
  fields["gbytes_per_second"] = rounded(result.gbytes_per_second());
  fields["roofline_share"] = rounded(result.roofline_share());
  fields["peak_share"] = rounded(result.peak_share());
  fields["bound"] = result.compute_bound() ? "compute" : "memory";
  fields["kernel"] = result.kernel;
  fields["correct"] = result.fault.empty();
  for (const Overhead& overhead : result.overheads) {
    fields[overhead.name + "_microseconds"] = rounded(1e6 * overhead.seconds);
  }
  return fields;
}

}  // namespace

void print_table(const Report& report) {
  print_rows(report);
  print_summary(report);
}

void print_csv(const Report& report) {
  Json rows;
  for (const Result& result : report.results) rows.push_back(fields_of(result));
  print_csv_rows(rows);
}

void print_csv_rows(const Json& rows) {
  for (const Json& fields : rows) {
    std::vector<std::string> header;
    std::vector<std::string> cells;
    for (const auto& [key, value] : fields.items()) {
      header.push_back(key);
      cells.push_back(value.is_string() ? csv_text(value.get<std::string>()) : value.dump());
    }
    if (&fields == &rows.front()) fmt::print("{}\n", fmt::join(header, ","));
    fmt::print("{}\n", fmt::join(cells, ","));
  }
}

void print_json(const Report& report) {
  Json json;
  json["device"] = report.device;
  json["method"] = report.method;
  json["peak_gflops"] = Json::object();
  for (const auto& [type, rate] : report.multiply_adds_per_second) {
    json["peak_gflops"][std::string(name_of(type))] = rounded(2e-9 * rate);
  }
  for (const Result& result : report.results) json["results"].push_back(fields_of(result));
  json["summary"] = Json::array();
  for (const Family& family : summarize(report)) {
    for (const auto& [variant, group] : family.groups) {
      Json& means = json["summary"].emplace_back();
      means["op"] = family.name;
      means["type"] = name_of(variant.first);
      means["layout"] = name_of(variant.second);
      means["layers"] = group.results.size();
      means["gflops"] = rounded(group.geometric_mean(&Result::gflops));
      means["gbytes_per_second"] = rounded(group.geometric_mean(&Result::gbytes_per_second));
      means["roofline_share"] = rounded(group.geometric_mean(&Result::roofline_share));
      means["peak_share"] = rounded(group.geometric_mean(&Result::peak_share));
    }
  }
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace lathe::programs::bench
