#include "bench/networks/suite.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <optional>

#include "bench/report.hpp"
#include "instances/reference.hpp"

namespace lathe::programs::bench {
namespace {

template <class T, class Layout>
reference::Definition copied(const View<const T, Layout>& x) {
  return {to_layout<NHWC>(x.shape()),
          [x](const Position& p) { return reference::Expected{static_cast<double>(static_cast<float>(x[p]))}; }};
}

template <class T, class Layout, class Params>
reference::Definition define(const RecipeLayer& layer, const Params& params,
                             const std::vector<View<const T, Layout>>& x, const View<const T, Layout>& y) {
  Reference oracle;
  if constexpr (std::same_as<Params, ElementwiseParams>) {
    return reference::definition(Elementwise::add, params, x[0], x[1], y);
  } else if constexpr (std::same_as<Params, Pool2dParams>) {
    return reference::definition(params, x[0], y);
  } else if constexpr (detail::LayerParams<Params>) {
    using Operator = detail::LayerFor<Params>::template Class<T, Layout, Reference>;
    return layer.with_weights<T>([&](const auto& filter, auto bias) {
      return reference::definition(Operator(oracle, params, filter, bias, {x[0].quantization(), y.quantization()}),
                                   x[0], y);
    });
  } else if constexpr (!FloatType<T> || !std::same_as<Layout, NHWC>) {
    detail::fail("a transformer needs floats in NHWC");
  } else if constexpr (std::same_as<Params, LayerNormParams>) {
    const LayerNorm<T, NHWC, Reference> norm(oracle, params, layer.filter.elements<float>(),
                                             layer.bias.elements<float>());
    return reference::definition(norm, x[0], y);
  } else if constexpr (std::same_as<Params, AttentionParams>) {
    return reference::definition(params, x[0], x[1], x[2], y);
  } else if constexpr (std::same_as<Params, ConcatenateParams>) {
    return reference::definition(params, x, y);
  } else if constexpr (std::same_as<Params, Reshape>) {
    return copied(x[0].reshape(params.shape));
  } else {
    return copied(x[0].slice(Axis::w, params.begin, params.count));
  }
}

/// `values` has the network's input, and the results of the layers up to this one.
template <class T, class Layout>
std::string check_layer(const RecipeLayer& layer, const Tensors& values, Algorithm algorithm) {
  HostTensor constant;
  std::vector<View<const T, Layout>> x;
  for (const std::size_t input : layer.inputs) {
    if (input == RecipeLayer::constant) constant = with_floats_as(values.back().type, layer.filter);
    x.push_back((input == RecipeLayer::constant ? constant : values[input]).const_view<T, Layout>());
  }
  const auto y = values.back().const_view<T, Layout>();
  reference::Audit audit(algorithm);
  const auto expected = std::visit([&](const auto& params) { return define(layer, params, x, y); }, layer.params);
  for (const Position& p : sample_positions(values.back().shape, 128)) audit.add(p, expected(p), y[p]);
  return audit.message();
}

std::string check_network(const Recipe& recipe, const Target& target, const HostTensor& fused) {
  Tensors values{recipe.input};
  std::string fault;
  target.build(recipe, false)->trace({recipe.input}, [&](const AnyStep& step) {
    const std::size_t index = values.size() - 1;
    if (index == recipe.layers.size() || !fault.empty()) return;
    step.run();
    const bool winograd = target.device->last_kernel().find("winograd") != std::string::npos;
    values.push_back(step.read());
    fault = with_type(fused.type, [&]<class T>(T) {
      return with_layout(recipe.order, [&]<class Layout>(Layout) {
        return check_layer<T, Layout>(recipe.layers[index], values, winograd ? Algorithm::winograd : Algorithm::direct);
      });
    });
    if (!fault.empty()) fault = fmt::format("layer {} ({}): {}", index, step.operation, fault);
  });
  if (!fault.empty()) return fault;

  std::vector<double> scores = stored_values(fused);
  std::ranges::sort(scores);
  if (std::ranges::unique(scores).begin() - scores.begin() < 16) return "the scores are too alike to show a fault";
  return compare_fused(fused, values.back(), is_float(fused.type) ? std::optional(fused.type) : std::nullopt);
}

nlohmann::ordered_json fields_of(const NetworkResult& result) {
  const auto rounded = [](double value) { return std::round(100 * value) / 100; };
  return {{"name", result.name},
          {"type", name_of(result.type)},
          {"layout", name_of(result.order)},
          {"batch", result.batch},
          {"microseconds", rounded(1e6 * result.times.fastest)},
          {"median_microseconds", rounded(1e6 * result.times.median)},
          {"gflops", rounded(2e-9 * result.multiply_adds / result.times.fastest)},
          {"activation_bytes", result.activation_bytes},
          {"correct", result.fault.empty()}};
}

}  // namespace

NetworkResult measure_network(std::string_view name, Type type, Order order, std::int64_t batch, const Target& target,
                              double min_seconds) {
  const Recipe recipe = make_recipe(name, type, order, batch);
  std::unique_ptr<AnyNetwork> network = target.build(recipe, true);
  const Tensors inputs{recipe.input};
  Tensors outputs = network->run(inputs);
  NetworkResult result{name, type, order, batch, recipe.multiply_adds, network->activation_bytes()};
  result.times = time_runs(*target.device, network->bind(inputs, outputs), min_seconds);
  network.reset();
  result.fault = check_network(recipe, target, outputs.front());
  if (!result.fault.empty())
    fmt::print(stderr, "{} {} {} is WRONG: {}\n", name, name_of(type), name_of(order), result.fault);
  return result;
}

void print_network_lines(const std::vector<NetworkResult>& results) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    const NetworkResult& result = results[i];
    const auto shares_line = [&](std::size_t other) {
      return other < results.size() && results[other].name == result.name && results[other].order == result.order;
    };
    if (!shares_line(i - 1)) fmt::print("{:11} {}", result.name, name_of(result.order));
    fmt::print("  {:8.2f} ms in {}{}{}", 1e3 * result.times.fastest, name_of(result.type),
               result.fault.empty() ? "" : " (WRONG)", shares_line(i + 1) ? "" : "\n");
  }
}

void print_networks(const std::vector<NetworkResult>& results, const std::string& device, std::string_view format) {
  constexpr std::string_view method = "fastest run from the input to the output, seeded weights";
  nlohmann::ordered_json json{{"device", device}, {"method", method}};
  for (const NetworkResult& result : results) json["results"].push_back(fields_of(result));
  if (format == "json") return fmt::print("{}\n", json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
  if (format == "csv") return print_csv_rows(json["results"]);
  fmt::print("{}; {}\n", device, method);
  print_network_lines(results);
  fmt::print("{} of {} networks match Reference.\n", std::ranges::count(results, "", &NetworkResult::fault),
             results.size());
}

}  // namespace lathe::programs::bench
