#include "conformance/nodes/node_text.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "conformance/elements.h"
#include "conformance/inputs.h"
#include "conformance/weights.h"
#include "core/tensor_data.h"
#include "formats/format.h"

namespace treadle::conformance {
namespace {

/// Of one operand, and of any axis or stride: more than any model's, and too few for a sum of them to overflow.
constexpr std::int64_t kMostElements = std::int64_t{1} << 31;

bool holds_indices(DType dtype) { return dtype == DType::i32 || dtype == DType::i64; }

/// All that lies between an operand's first element and its last, gaps included.
Layout flattened(const Layout& layout) {
  return dense_layout(layout.dtype, {extent_bytes(layout) / block_bytes(layout.dtype) * block_size(layout.dtype)});
}

/// Such as "[0..12,0*3]".
std::string spell_indices(const std::vector<double>& values) {
  std::string items;
  for (std::size_t first = 0; first < values.size();) {
    const auto run = [&](double step) {
      std::size_t end = first + 1;
      while (end < values.size() && values[end] == values[end - 1] + step) ++end;
      return end - first;
    };
    const std::size_t equal = run(0);
    const std::size_t rising = run(1);
    items += fmt::format("{}{:.0f}", first == 0 ? "" : ",", values[first]);
    if (equal > 1) items += fmt::format("*{}", equal);
    if (rising > 1) items += fmt::format("..{:.0f}", values[first + rising - 1]);
    first += std::max(equal, rising);
  }
  return "=[" + items + "]";
}

std::string spell_range(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return {};
  const auto [low, high] = std::ranges::minmax(values);
  return fmt::format("~{:.3g}:{:.3g}", low, high);
}

std::string spell_operand(const Layout& layout, Device& device, const Address* address) {
  std::string words = std::string(name(layout.dtype)) + text(layout.shape);
  if (layout.packed) return words + "/packed";
  if (!is_dense(layout)) words += "/" + text(layout.strides);
  if (address == nullptr || layout.shape.count() == 0) return words;
  if (address->offset % kKeptAlignment != 0) words += fmt::format("+{}", address->offset % kKeptAlignment);
  if (is_float(layout.dtype)) return words + spell_range(values_of(read_operand(device, *address, layout)));
  if (!holds_indices(layout.dtype)) return words;
  return words + spell_indices(values_of(read_operand(device, *address, flattened(layout))));
}

Shape read_sizes(CaseReader& reader, std::int64_t least) {
  Shape sizes;
  reader.list([&] {
    sizes.push_back(reader.number<std::int64_t>());
    if (sizes[-1] < least) reader.lacks(fmt::format("a number of at least {}", least));
    if (sizes[-1] >= kMostElements) fail<LimitError>("the case has a size of {}, which is 2^31 or more", sizes[-1]);
  });
  if (sizes.rank() == 0) reader.lacks("an axis");
  return sizes;
}

/// An operand as the text has it.
struct Sketch {
  Layout layout;
  bool is_packed = false;
  std::int64_t offset = 0;
  double low = -1;
  double high = 1;
  /// Of the flattened operand. With none, they are zeros.
  std::vector<std::int64_t> indices;
};

void read_strides(CaseReader& reader, Layout& layout) {
  layout.strides = read_sizes(reader, 0);
  if (layout.strides.rank() != layout.shape.rank()) reader.lacks("a stride for each axis");
  const auto cuts_blocks = [&](std::int64_t stride) { return stride % block_size(layout.dtype) != 0; };
  if (is_quantized(layout.dtype) &&
      (layout.strides[-1] != 1 || std::any_of(layout.strides.begin(), layout.strides.end() - 1, cuts_blocks))) {
    reader.lacks("strides that keep blocks whole");
  }
}

std::vector<std::int64_t> read_indices(CaseReader& reader, std::int64_t count) {
  std::vector<std::int64_t> indices;
  reader.list([&] {
    const std::int64_t first = reader.number<std::int32_t>();
    const std::int64_t step = reader.take("..") ? 1 : 0;
    std::int64_t length = step == 1 ? reader.number<std::int32_t>() + 1 - first : 1;
    if (step == 0 && reader.take("*")) length = reader.number<std::int32_t>();
    if (length < 1 || length > count - std::ssize(indices)) reader.lacks(fmt::format("{} indices in all", count));
    for (std::int64_t i = 0; i < length; ++i) indices.push_back(first + i * step);
  });
  if (std::ssize(indices) != count) reader.lacks(fmt::format("{} indices in all", count));
  return indices;
}

Sketch read_sketch(CaseReader& reader) {
  const DType dtype = parse_dtype(reader.word());
  Sketch sketch{dense_layout(dtype, read_sizes(reader, 1))};
  sketch.is_packed = reader.take("/packed");
  if (sketch.is_packed && sketch.layout.shape.rank() < 2) reader.lacks("two axes to pack");
  if (!sketch.is_packed && reader.take("/")) read_strides(reader, sketch.layout);
  if (sketch.layout.shape.count() > kMostElements || flattened(sketch.layout).shape[0] > kMostElements) {
    fail<LimitError>("{} in the case has more than 2^31 elements", to_string(sketch.layout));
  }
  if (reader.take("+")) sketch.offset = reader.number<std::uint8_t>();
  if (sketch.offset % (is_quantized(dtype) ? 2 : block_bytes(dtype)) != 0) reader.lacks("an aligned offset");
  if (is_float(dtype) && reader.take("~")) {
    sketch.low = reader.number<double>();
    reader.expect(":");
    sketch.high = reader.number<double>();
  }
  if (holds_indices(dtype) && reader.take("="))
    sketch.indices = read_indices(reader, flattened(sketch.layout).shape[0]);
  return sketch;
}

Tensor draw_flat(const Sketch& sketch, Random& random) {
  const DType dtype = sketch.layout.dtype;
  const std::int64_t count = flattened(sketch.layout).shape[0];
  if (holds_indices(dtype)) {
    std::vector<std::int64_t> indices = sketch.indices;
    indices.resize(count);
    return cast(from_values(indices, {count}, reference()), dtype);
  }
  if (!is_float(dtype)) {
    const std::int64_t width = is_dense(sketch.layout) ? sketch.layout.shape[-1] : block_size(dtype);
    return weights(random, {count / width, width}, dtype);
  }
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random.uniform(sketch.low, sketch.high));
  return encoded(values, {count}, dtype);
}

Operand draw_operand(const Sketch& sketch, Random& random) {
  const Tensor flat = draw_flat(sketch, random);
  const std::int64_t bytes = extent_bytes(sketch.layout);
  const std::shared_ptr<Buffer> buffer = reference().allocate(sketch.offset + bytes, MemoryUse::whole);
  std::fill_n(buffer->host(), sketch.offset, kPoison);
  std::memcpy(buffer->host() + sketch.offset, flat.data().address().host(), bytes);
  return {Tensor({&reference(), buffer, sketch.offset, sketch.layout}), sketch.is_packed};
}

void require_live_rows(const Op& op, Layouts inputs, std::int64_t live) {
  const std::vector<int> row_wise = op.infer(inputs).row_wise;
  if (row_wise.empty() || live < 1 || live > inputs[row_wise.front()].shape[0]) {
    fail<ValueError>("this {} cannot have {} live rows", op.name(), live);
  }
}

}  // namespace

std::string node_params(const NodeSpec& spec, Device& device, const Launch* launch) {
  std::string params = spell_attributes(spec.op);
  for (std::size_t i = 0; i < spec.inputs.size(); ++i) {
    params += ";" + spell_operand(spec.inputs[i], device, launch != nullptr ? &launch->inputs[i] : nullptr);
  }
  if (!spec.has_live_rows) return params;
  std::int32_t live = 1;
  if (launch != nullptr) device.download(launch->live_rows, std::as_writable_bytes(std::span(&live, 1)));
  return params + fmt::format(";live={}", live);
}

NodeCall draw_call(std::string_view text, std::uint64_t seed) {
  // A terminal may have wrapped it.
  std::string label(text);
  std::erase_if(label, [](unsigned char letter) { return std::isspace(letter) != 0; });
  CaseReader reader(label);
  const std::string_view op_name = reader.word();
  reader.expect("(");
  NodeCall call{read_op(op_name, reader)};

  std::vector<Sketch> sketches;
  std::vector<Layout> layouts;
  while (!call.has_live_rows && reader.take(";")) {
    call.has_live_rows = reader.take("live=");
    if (call.has_live_rows) continue;
    const Sketch& sketch = sketches.emplace_back(read_sketch(reader));
    const Layout& layout = sketch.layout;
    layouts.push_back(sketch.is_packed ? packed_layout(layout.dtype, layout.shape, reference()) : layout);
  }
  const std::int64_t live = call.has_live_rows ? reader.number<std::int32_t>() : 0;
  reader.expect(")");
  if (!reader.is_at_end()) reader.lacks("its end");
  require_fit(call.op, layouts);
  if (call.has_live_rows) require_live_rows(call.op, layouts, live);

  Random random(seed, label);
  for (const Sketch& sketch : sketches) call.operands.push_back(draw_operand(sketch, random));
  if (call.has_live_rows) call.operands.emplace_back(row_limit(live));
  return call;
}

}  // namespace treadle::conformance
