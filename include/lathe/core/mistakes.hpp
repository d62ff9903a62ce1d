// Makes the first lines of a compile error say what is wrong with a call.
//
// Left alone, a compiler lists each overload with each constraint that it misses. So an operator has one more overload,
// which takes the wrong calls alone and is deleted: the compiler prints just that one, with its `Mistake`. Such a call
// is still ill-formed, and a `requires` expression can tell.
#pragma once

#include <concepts>
#include <tuple>
#include <type_traits>

#include "lathe/core/concepts.hpp"
#include "lathe/core/descriptor.hpp"

namespace lathe {

// NOLINTBEGIN(readability-identifier-naming): they are read as sentences
namespace mistake {

template <class... T>
struct the_operator_does_not_take_these_types {};
template <class... Layout>
struct the_operator_does_not_take_these_layouts {};
struct the_operator_does_not_take_these_types_or_layouts {};
template <class T>
struct the_operator_takes_only_the_type {};
template <class Layout>
struct the_operator_takes_only_the_layout {};
template <class T, class W>
struct tensors_of_this_type_do_not_take_a_filter_of_that_type {};
struct a_tensor_is_not_in_the_memory_of_this_back_end {};
struct the_output_is_read_only_or_a_temporary {};

}  // namespace mistake
// NOLINTEND(readability-identifier-naming)

template <detail::FunctionParams Params, detail::Described... X,
          class Mistake = mistake::the_operator_does_not_take_these_types_or_layouts>
void validate(const Params& params, const X&... tensors) = delete;

namespace detail {

template <class... Types>
using Last = std::tuple_element_t<sizeof...(Types) - 1, std::tuple<Types...>>;

struct AnyArgument {
  AnyArgument() = default;
  AnyArgument(const auto& /*argument*/) {}
};

/// A function takes the types and layouts that its `validate` takes after these arguments.
template <class... Leading>
struct AsValidated {
  template <class... X>
  static constexpr bool takes = requires(const Leading&... leading, const X&... x) { validate(leading..., x...); };

  template <class... X>
  static auto judge() {
    if constexpr (takes<Descriptor<TypeOf<X>, LayoutOf<X>>...>) {
      return;
    } else if constexpr (takes<Descriptor<TypeOf<X>, NHWC>...>) {
      return mistake::the_operator_does_not_take_these_layouts<LayoutOf<X>...>();
    } else {
      return mistake::the_operator_does_not_take_these_types<TypeOf<X>...>();
    }
  }
};

template <class Params>
struct RuleOf : AsValidated<Params> {};

/// For an operator that is a class.
template <class T, class Layout>
struct Exactly {
  template <class... X>
  static auto judge() {
    if constexpr (!(std::same_as<TypeOf<X>, T> && ...)) {
      return mistake::the_operator_takes_only_the_type<T>();
    } else if constexpr (!(std::same_as<LayoutOf<X>, Layout> && ...)) {
      return mistake::the_operator_takes_only_the_layout<Layout>();
    }
  }
};

/// Its result is `void` if there is none. The last tensor is an output, on the back end `To`.
template <class Rule, class From, class To, class... X>
auto find_mistake() {
  constexpr int in_place = (int{InputOn<X, From>} + ...) - InputOn<Last<X...>, From> + InputOn<Last<X...>, To>;
  if constexpr (!std::is_void_v<decltype(Rule::template judge<X...>())>) {
    return Rule::template judge<X...>();
  } else if constexpr (in_place < int{sizeof...(X)}) {
    return mistake::a_tensor_is_not_in_the_memory_of_this_back_end();
  } else if constexpr (!OutputOn<Last<X...>, To>) {
    return mistake::the_output_is_read_only_or_a_temporary();
  }
}

/// A default template argument is substituted before any constraint is checked, so this has constraints of its own.
template <class Rule, class From, class To, class... X>
struct MistakeOf {};

template <class Rule, class From, class To, Described... X>
  requires(sizeof...(X) > 0 && !std::is_void_v<decltype(find_mistake<Rule, From, To, X...>())>)
struct MistakeOf<Rule, From, To, X...> {
  using type = decltype(find_mistake<Rule, From, To, X...>());
};

template <class Rule, class Backend, class... X>
using MistakeIn = typename MistakeOf<Rule, Backend, Backend, X...>::type;

}  // namespace detail
}  // namespace lathe

/// The overload for `name(backend, params, tensors...)`, which takes what `validate` takes, or what a rule allows.
#define LATHE_DETAIL_EXPLAIN(name, Params) LATHE_DETAIL_EXPLAIN_BY(detail::RuleOf<Params>, name, Params)
#define LATHE_DETAIL_EXPLAIN_BY(Rule, name, Params)                                            \
  template <class Backend, class... X, class Mistake = detail::MistakeIn<Rule, Backend, X...>> \
  void name(Backend&, const Params&, X&&...) = delete
