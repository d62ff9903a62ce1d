// Runs a language model for chat.py, which tokenises. Each line of the input is JSON. The first describes the model,
// and each later one is a request that gets one line in reply:
//
//   {"keep": N, "feed": [tokens]}                  The likeliest next token.
//   {"keep": N, "feed": [tokens], "logits": true}  The same, and after that line the logits, as bytes of F32.
//   {"bench": true}                                "pp128 X tg32 Y"
#include CHAT_HEADER
// The model needs the back end's operators.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <iostream>
#include <random>
#include <span>
#include <string>
#include <vector>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "llama.hpp"

namespace {

using Backend = lathe::CHAT_BACKEND;

template <class Chosen>
Chosen make_backend([[maybe_unused]] int threads) {
  if constexpr (requires(Chosen backend) { backend.threads(); }) {
    return Chosen({.threads = threads});
  } else {
    return Chosen();
  }
}

/// Of the fastest of three runs from an empty cache.
double tokens_per_second(chat::Llama<Backend>& model, std::span<const std::int64_t> tokens, std::size_t at_a_time) {
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int run = 0; run < 3; ++run) {
    model.keep(0);
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t i = 0; i < tokens.size(); i += at_a_time) model.feed(tokens.subspan(i, at_a_time));
    best = std::min<std::chrono::duration<double>>(best, std::chrono::steady_clock::now() - start);
  }
  return static_cast<double>(tokens.size()) / best.count();
}

void bench(chat::Llama<Backend>& model, std::int64_t vocabulary) {
  std::vector<std::int64_t> tokens(128);
  std::mt19937 random(1);
  for (std::int64_t& token : tokens) token = std::uniform_int_distribution<std::int64_t>(0, vocabulary - 1)(random);
  std::cout << "pp128 " << tokens_per_second(model, tokens, tokens.size());
  std::cout << " tg32 " << tokens_per_second(model, std::span(tokens).first(32), 1) << '\n';
}

void serve() {
  std::string line;
  if (!std::getline(std::cin, line)) return;
  const auto setup = nlohmann::json::parse(line);
  const chat::Checkpoint checkpoint(setup);
  auto backend = make_backend<Backend>(setup.at("threads"));
  chat::Llama<Backend> model(backend, checkpoint, setup.at("bits"));
#ifdef __GLIBC__
  malloc_trim(0);  // It would keep the memory in which the weights were floats.
#endif

  while (std::getline(std::cin, line)) {
    const auto request = nlohmann::json::parse(line);
    if (request.contains("bench")) {
      bench(model, checkpoint.sizes().vocabulary);
    } else {
      model.keep(request.at("keep"));
      const std::span logits = model.feed(request.at("feed").get<std::vector<std::int64_t>>());
      std::cout << std::ranges::max_element(logits) - logits.begin() << '\n';
      if (request.contains("logits"))
        std::cout.write(reinterpret_cast<const char*>(logits.data()), std::ssize(std::as_bytes(logits)));
    }
    std::cout.flush();
  }
}

}  // namespace

int main() {
  try {
    serve();
  } catch (const std::exception& error) {
    std::cerr << "chat: " << error.what() << '\n';
    return 2;
  }
}
