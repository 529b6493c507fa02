// Trains a small transformer from scratch to predict the next byte of a text. The forward pass, the backward pass and
// the optimiser are compiled into one program, which each step replays.
//
//     train_transformer TEXT STEPS MODEL.safetensors

#include <treadle/treadle.h>

#include <cstdint>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

using namespace treadle;

namespace {

constexpr std::int64_t kVocabulary = 256;
constexpr std::int64_t kWidth = 64;
constexpr std::int64_t kHeads = 4;
constexpr std::int64_t kContext = 64;
constexpr std::int64_t kBatch = 16;

struct Block {
  explicit Block(const Parameters& own)
      : attention_norm(make_layer_norm(own / "attention_norm", kWidth)),
        attend(make_attention(own / "attention", {.width = kWidth, .heads = kHeads})),
        feed_forward_norm(make_layer_norm(own / "feed_forward_norm", kWidth)),
        up(make_linear(own / "up", kWidth, 4 * kWidth)),
        down(make_linear(own / "down", 4 * kWidth, kWidth)) {}

  Tensor operator()(Tensor x) const {
    x = x + attend(attention_norm(x), {.causal = true});
    return x + down(gelu(up(feed_forward_norm(x))));
  }

  LayerNorm attention_norm;
  MultiHeadAttention attend;
  LayerNorm feed_forward_norm;
  Linear up;
  Linear down;
};

struct Transformer {
  explicit Transformer(const Parameters& own)
      : embed(make_embedding(own / "embed", kVocabulary, kWidth)),
        positions(own.get("positions", {kContext, kWidth}, {.deviation = 0.1})),
        blocks{Block(own / "blocks.0"), Block(own / "blocks.1")},
        norm(make_layer_norm(own / "norm", kWidth)),
        head(make_linear(own / "head", kWidth, kVocabulary)) {}

  /// From bytes [batch, context] to logits [batch, context, vocabulary].
  Tensor operator()(const Tensor& bytes) const {
    Tensor x = embed(bytes) + positions;
    for (const Block& block : blocks) x = block(x);
    return head(norm(x));
  }

  Embedding embed;
  Tensor positions;
  std::vector<Block> blocks;
  LayerNorm norm;
  Linear head;
};

/// [batch, context + 1]: windows that a large prime scatters over the text.
Tensor batch_for(std::int64_t step, const std::string& text) {
  std::vector<std::int32_t> bytes;
  for (std::int64_t window = step * kBatch; window < (step + 1) * kBatch; ++window) {
    const std::int64_t start = window * 1000003 % (std::ssize(text) - kContext);
    for (const char byte : text.substr(start, kContext + 1)) bytes.push_back(static_cast<unsigned char>(byte));
  }
  return from_values(bytes, {kBatch, kContext + 1});
}

void train(const std::string& text, std::int64_t steps, const std::string& output) {
  const Parameters parameters(/*seed=*/1);
  const Transformer model(parameters);
  AdamW optimizer(parameters.trainable(), {.learning_rate = 3e-3});

  Program train_on = compile(
      [&](const Tensor& windows) {
        Tape tape(parameters.trainable());
        Tensor loss = cross_entropy(model(slice(windows, 1, 0, kContext)), slice(windows, 1, 1, kContext + 1));
        optimizer.step(tape.gradients(loss));
        return loss;
      },
      batch_for(0, text));

  for (std::int64_t step = 0; step < steps; ++step) {
    const float loss = to_floats(train_on(batch_for(step, text)))[0];
    std::cout << "step " << step + 1 << " loss " << loss << '\n' << std::flush;
  }
  save_safetensors(output, parameters.named());
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 3 || words[1].empty() || words[1].size() > 9 ||
      words[1].find_first_not_of("0123456789") != std::string::npos) {
    std::cerr << "usage: train_transformer TEXT STEPS MODEL.safetensors\n";
    return 2;
  }
  try {
    std::ifstream file(words[0], std::ios::binary);
    if (!file) throw FileError("cannot open " + words[0]);
    const std::string text(std::istreambuf_iterator<char>(file), {});
    if (std::ssize(text) <= kContext) throw ValueError(words[0] + " is too short to fill one window");
    train(text, std::stoll(words[1]), words[2]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
