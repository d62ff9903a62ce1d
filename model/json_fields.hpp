// The members of JSON objects, each of the kind and in the range that is asked for, or else an error that names it.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "model/input.hpp"

namespace lathe::detail::model {

using Json = nlohmann::json;

inline constexpr std::int64_t max_int32 = std::numeric_limits<std::int32_t>::max();

inline Json parse_json(std::string_view what, std::string_view text) {
  Json json = Json::parse(text, nullptr, false);
  expect(!json.is_discarded(), what, " is not valid JSON");
  return json;
}

inline const Json& member(const Json& object, std::string_view key, Json::value_t kind = Json::value_t::discarded) {
  const auto found = object.find(key);
  expect(found != object.end(), "'", key, "' is missing");
  const Json& value = *found;
  if (kind != Json::value_t::discarded && value.type() != kind)
    fail(join({"'", key, "' must be a JSON ", Json(kind).type_name(), ", got a JSON ", value.type_name()}));
  return value;
}

inline const std::string& text(const Json& object, std::string_view key) {
  return member(object, key, Json::value_t::string).get_ref<const std::string&>();
}

inline double real(const Json& object, const std::string& key) {
  const Json& value = member(object, key);
  expect(value.is_number() && std::fabs(value.get<double>()) <= double{std::numeric_limits<float>::max()}, "'", key,
         "' must be a number that fits a float");
  return value.get<double>();
}

inline std::int64_t whole(const Json& value, std::string_view what, std::int64_t most = max_int32) {
  expect(value.is_number_unsigned() && value.get<std::uint64_t>() <= static_cast<std::uint64_t>(most), "'", what,
         "' takes whole numbers from 0 to ", most);
  return value.get<std::int64_t>();
}

inline std::vector<std::int64_t> wholes(const Json& object, const std::string& key, std::size_t count,
                                        std::int64_t most = max_int32) {
  const Json& array = member(object, key, Json::value_t::array);
  expect(array.size() == count, "'", key, "' must have ", count, " elements, got ", array.size());
  std::vector<std::int64_t> numbers;
  for (const Json& value : array) numbers.push_back(whole(value, key, most));
  return numbers;
}

}  // namespace lathe::detail::model
