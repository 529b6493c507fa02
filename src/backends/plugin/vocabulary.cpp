#include "backends/plugin/vocabulary.h"

#include <array>
#include <utility>

#include "backends/plugin/attributes.h"
#include "ops/causal_conv.h"
#include "ops/copy.h"
#include "ops/linear.h"
#include "ops/take_rows.h"

namespace treadle::plugin {
namespace {

struct Entry {
  std::string_view name;
  std::string_view operands;
  /// With no op, those of a sample.
  std::vector<Attribute> (*attributes)(const Op* op);
};

template <class Definition>
std::vector<Attribute> attributes(const Op* op) {
  Definition definition = op != nullptr ? *op->as<Definition>() : Definition{};
  if constexpr (std::is_same_v<Definition, ops::FusedLinear>) {
    if (op == nullptr) definition.products.resize(1);
  }
  std::vector<Attribute> all;
  add_attribute(all, "", definition);
  return all;
}

template <class Definition>
constexpr Entry entry(std::string_view operands) {
  return {Definition::kName, operands, attributes<Definition>};
}

constexpr std::string_view kPreface =
    "Each op has its inputs and its outputs in order, then its attributes. `?` marks what may be absent, and `!` an\n"
    "input that is written in place. The operands of an elementwise op have one shape, as they are broadcast already.\n"
    "A fused op is f32, and is offered in place of its parts; its attributes name inputs by position, or are -1.\n"
    "The places of a paged op are the i32 positions [tokens], sequences [tokens] and page_table [sequences, n]:\n"
    "position p lies in page page_table[sequence, p / 32]. Pages are [pages, kv_heads, 32, head_dim].\n";

constexpr std::array kEntries = {
    entry<ops::Activate>("x -> y"),
    entry<ops::ActivateBackward>("x, gradient, up? -> the gradient of x, that of up?"),
    entry<ops::AdamWStep>("parameter!, mean!, mean_square!, gradient, learning_rate [], steps [] -> the first three"),
    entry<ops::AffineNorm>("x, gain?, shift? -> norm(x) * gain + shift; fused"),
    entry<ops::Arange>("y! [n] -> y, with start + i * step"),
    entry<ops::Attention>(
        "queries [..., queries, heads, d], keys [..., keys, kv_heads, d], values?, bias?, slopes?, table?,\n"
        "    relative_queries?, key_mask?, query_offsets?, key_offsets?, key_lengths?, with a bit for each, lowest "
        "first\n    -> y, log_sum_exp [..., queries, heads]; or with no values, scores [..., heads, queries, keys]"),
    entry<ops::AttentionBackward>("the inputs of attention, gradient, y?, log_sum_exp? -> the wanted gradients"),
    entry<ops::Binary>("a, b -> y"),
    entry<ops::BinaryWithNumber>("x -> y"),
    entry<ops::CausalConv>("x [batch, time, c], taps [taps, c], state [batch, taps - 1, c] -> y, state"),
    entry<ops::Compare>("a, b? -> an i8 mask; the number stands in for b"),
    entry<ops::Convolution>(
        "those two of image [batch, in, h, w], weight [out, in / groups, h, w] and features [batch, out, h, w]\n"
        "    that are not wanted -> the third"),
    entry<ops::Copy>("source, destination! -> destination; converts, packs or unpacks"),
    entry<ops::CrossEntropy>("logits [..., classes], targets [...] -> losses [...], an i8 mask of those that count"),
    entry<ops::CrossEntropyBackward>("logits, targets, gradient [..., 1] -> the gradient of the logits"),
    entry<ops::Cumsum>("x -> y, along the last axis"),
    entry<ops::ExpertLinear>("x [tokens, k, in], experts [..., out, in], ids [tokens, k] -> y [tokens, k, out]"),
    entry<ops::ExpertLinearBackward>("gradient, experts or x, ids -> the gradient of x or of the experts"),
    entry<ops::Fill>("y! -> y"),
    entry<ops::FusedLinear>(
        "x, ... -> for each product, activation(linear(x, weight) * scale + bias) * linear(x, up) + residual,\n"
        "    with x normalized or as it is; fused"),
    entry<ops::Gated>("gate, up -> activation(gate) * up"),
    entry<ops::Gather>("source, indices -> y, picked along the axis"),
    entry<ops::Linear>("x [..., in], weight [out, in] -> y [..., out]"),
    entry<ops::Lstm>(
        "projected [time, batch, 4 w], weight [4 w, w], bias, hidden, cell -> y, hidden, cell, gates?, cells?"),
    entry<ops::LstmBackward>(
        "gates, transposed weight, cells, the gradients of y, hidden and cell -> those of projected, hidden and cell"),
    entry<ops::Matmul>("a [..., m, k], b [..., k, n] -> y [..., m, n]"),
    entry<ops::MaxPool>("image -> y"),
    entry<ops::MaxPoolBackward>("image, gradient -> the gradient of the image"),
    entry<ops::Norm>("x -> y, along the last axis"),
    entry<ops::NormBackward>("x, gradient -> the gradient of x"),
    entry<ops::PagedAttention>(
        "key pages (packed), value pages, places, queries [tokens, heads, head_dim], distance_bias? [heads, n] -> y"),
    entry<ops::Peak>("memory -> anything; it uses one resource as fast as it can, for the ceilings of `ops perf`"),
    entry<ops::Random>("y! [n] -> y"),
    entry<ops::Reduce>("x [..., n] -> y [...]"),
    entry<ops::Resize>("image -> y"),
    entry<ops::Rope>(
        "x [..., heads, head_dim], table [..., heads?, 2, pairs] of cosines and sines -> y, or x in place"),
    entry<ops::RopeTable>("positions [...] -> table [..., 2, pairs]: magnitude * cos and sin of position * frequency"),
    entry<ops::RopeWriteCache>("the inputs of write_cache, the table that turns its keys -> both pages; fused"),
    entry<ops::Scatter>("destination!, indices, values -> destination"),
    entry<ops::SlotConv>("x [tokens, c], taps [taps, c], state! [slots, taps - 1, c], positions, slots -> y, state"),
    entry<ops::SlotScan>("the inputs of state_scan for [tokens, ...], with state!, positions, slots -> y, state"),
    entry<ops::SoftCap>("x -> tanh(x * inner) * outer, or with x / inner; fused"),
    entry<ops::Softmax>("x -> y, along the last axis"),
    entry<ops::SoftmaxBackward>("y, gradient -> the gradient of x"),
    entry<ops::Sort>("x [..., n] -> values [..., count], i32 indices [..., count]"),
    entry<ops::StateScan>("q, k, v, state, then decay, a?, b?, or if selective step, rate -> y, state"),
    entry<ops::StateScanBackward>("the inputs of state_scan, the gradients of y and state -> one for each input"),
    entry<ops::TakeRows>("table [outer..., rows, width], indices [outer..., ...] -> f32 y [outer..., ..., width]"),
    entry<ops::Unary>("x -> y; pow is x^a, leaky_relu has the slope a, clamp is to [a, b], and scale is x * a + b"),
    entry<ops::UnaryBackward>("x, gradient -> the gradient of x"),
    entry<ops::Unfold>("image -> columns, or back if it folds"),
    entry<ops::Where>("i8 mask, a, b? -> y; the number stands in for the other choice"),
    entry<ops::WriteCache>(
        "key pages! (packed), value pages!, places, keys [tokens, kv_heads, head_dim], values -> both pages"),
};

const Entry* find_entry(std::string_view name) {
  const auto* const found = std::ranges::find(kEntries, name, &Entry::name);
  return found == kEntries.end() ? nullptr : found;
}

}  // namespace

std::string word_at(std::string_view words, std::size_t index) {
  if (index >= word_count(words)) fail<UnsupportedError>("plug-ins know no choice beyond {}", words);
  while (index-- > 0) words.remove_prefix(words.find(' ') + 1);
  return std::string(words.substr(0, words.find(' ')));
}

std::string part_name(const std::string& whole, const std::string& part) {
  return whole.empty() ? part : whole + "." + part;
}

void add_integer(std::vector<Attribute>& all, const std::string& name, std::string_view kind, std::int64_t value) {
  all.push_back({.name = name, .kind = std::string(kind), .integer = value});
}

void add_real(std::vector<Attribute>& all, const std::string& name, double value) {
  all.push_back({.name = name, .kind = "real", .real = value});
}

void add_text(std::vector<Attribute>& all, const std::string& name, std::string_view choices, std::string_view value) {
  all.push_back(
      {.name = name, .kind = choices.empty() ? "text" : fmt::format("text, {}", choices), .text = std::string(value)});
}

void add_list(std::vector<Attribute>& all, const std::string& name, std::vector<double> values) {
  all.push_back({.name = name, .kind = "list", .integer = std::ssize(values), .list = std::move(values)});
}

bool is_known_op(std::string_view name) { return find_entry(name) != nullptr; }

std::vector<Attribute> attributes_of(const Op& op) { return find_entry(op.name())->attributes(&op); }

std::string list_ops() {
  std::string text(kPreface);
  for (const Entry& op : kEntries) {
    text += fmt::format("\n{}: {}\n", op.name, op.operands);
    for (const Attribute& attribute : op.attributes(nullptr)) {
      text += fmt::format("  {}: {}\n", attribute.name, attribute.kind);
    }
  }
  return text;
}

}  // namespace treadle::plugin
