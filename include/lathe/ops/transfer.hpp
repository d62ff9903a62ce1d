// Copies between the host and a back end's memory.
#pragma once

#include <cstring>
#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"

namespace lathe {
namespace detail {

struct OnHost {
  using Memory = Host;
};

LATHE_COMPACT inline Validation validate_transfer(std::string_view name, const Operand& source,
                                                  const Operand& destination) {
  Check check(name);
  check.output("destination", destination, source.shape);
  check.quantized_as("destination", destination, source.quantization);
  check.same_or_disjoint("destination", destination, "source", source);
  return check.result();
}

/// Copies between host views of one shape that coincide or are disjoint.
template <class T, class Layout>
void copy_on_host(const View<const T, Layout>& source, const View<T, Layout>& destination) {
  if (source.data() == destination.data()) return;
  const auto copy = [&](const Position& p, std::int64_t count) {
    std::memcpy(destination.data(p), source.data(p), static_cast<std::size_t>(count) * sizeof(typename T::storage));
  };
  Shape<Layout> rows = source.shape();
  if (source.dense() && destination.dense()) return copy({}, rows.size());
  const std::int64_t length = std::exchange(rows[Layout::order.back()], 1);
  for_each_position(rows, [&](const Position& p) { copy(p, length); });
}

/// Specialised for each kind of memory. The views are checked and not empty.
template <class Memory>
struct TransferImpl : MissingInclude<Memory> {};

template <>
struct TransferImpl<Host> {
  template <class Backend, class T, class Layout>
  static void upload(Backend& /*backend*/, const View<const T, Layout>& source, const View<T, Layout>& destination) {
    copy_on_host(source, destination);
  }

  template <class Backend, class T, class Layout>
  static void download(Backend& /*backend*/, const View<const T, Layout>& source, const View<T, Layout>& destination) {
    copy_on_host(source, destination);
  }
};

template <class From, class To, class X, class Y>
using MistakeInCopy = typename MistakeOf<Exactly<TypeOf<X>, LayoutOf<X>>, From, To, X, Y>::type;

}  // namespace detail

/// Copies from the host. The source may be changed or freed as soon as this returns.
template <BackendType Backend, detail::InputOn<detail::OnHost> X, detail::OutputLike<X, Backend> Y>
void upload(Backend& backend, const X& source, Y&& destination) {
  const auto view = std::forward<Y>(destination).view();
  detail::require(detail::validate_transfer("upload", detail::describe(source), detail::describe(view)));
  if (!view.empty()) detail::TransferImpl<typename Backend::Memory>::upload(backend, source.const_view(), view);
}

/// Waits for the work that makes `source`, and copies it to the host.
template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputLike<X, detail::OnHost> Y>
void download(Backend& backend, const X& source, Y&& destination) {
  const auto view = std::forward<Y>(destination).view();
  detail::require(detail::validate_transfer("download", detail::describe(source), detail::describe(view)));
  if (!view.empty()) detail::TransferImpl<typename Backend::Memory>::download(backend, source.const_view(), view);
}

template <class Backend, class X, class Y, class Mistake = detail::MistakeInCopy<detail::OnHost, Backend, X, Y>>
void upload(Backend&, X&&, Y&&) = delete;
template <class Backend, class X, class Y, class Mistake = detail::MistakeInCopy<Backend, detail::OnHost, X, Y>>
void download(Backend&, X&&, Y&&) = delete;

}  // namespace lathe
