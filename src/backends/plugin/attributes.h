#pragma once

// Names for the fields of the ops' structs and for their enumerators, each in the order of declaration.

#include <algorithm>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "backends/plugin/vocabulary.h"
#include "base/fail.h"
#include "compile/fused_ops.h"
#include "compile/soft_cap.h"
#include "core/key.h"
#include "ops/activation.h"
#include "ops/adamw_step.h"
#include "ops/attention.h"
#include "ops/binary.h"
#include "ops/convolution.h"
#include "ops/create.h"
#include "ops/cross_entropy.h"
#include "ops/cumsum.h"
#include "ops/expert_linear.h"
#include "ops/gather.h"
#include "ops/lstm.h"
#include "ops/mask.h"
#include "ops/matmul.h"
#include "ops/norm.h"
#include "ops/paged_attention.h"
#include "ops/peak.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/rope.h"
#include "ops/scatter.h"
#include "ops/slot_recurrence.h"
#include "ops/softmax.h"
#include "ops/sort.h"
#include "ops/state_scan.h"
#include "ops/unary.h"
#include "ops/unfold.h"

namespace treadle::plugin {

template <class Type>
inline constexpr std::string_view kNames;

// clang-format off
template <> inline constexpr std::string_view kNames<Activation> =
    "relu silu gelu gelu_tanh gelu_quick relu_squared elu hardsigmoid hardswish sigmoid tanh softplus";
template <> inline constexpr std::string_view kNames<Interpolation> = "nearest bilinear bilinear_corners";
template <> inline constexpr std::string_view kNames<Order> = "ascending descending";
template <> inline constexpr std::string_view kNames<RopePairing> = "half interleaved";
template <> inline constexpr std::string_view kNames<ops::Arithmetic> = "add subtract multiply divide maximum minimum";
template <> inline constexpr std::string_view kNames<ops::Comparison> =
    "equal not_equal less less_equal greater greater_equal";
template <> inline constexpr std::string_view kNames<ops::Convolution::Part> = "image weight features";
template <> inline constexpr std::string_view kNames<ops::Distribution> = "uniform normal";
template <> inline constexpr std::string_view kNames<ops::NormKind> = "rms layer l2";
template <> inline constexpr std::string_view kNames<ops::Reduction> = "sum mean max min argmax argmin logsumexp";
template <> inline constexpr std::string_view kNames<ops::Resource> = "bytes f32_macs int8_macs int4_macs";
template <> inline constexpr std::string_view kNames<ops::ScanForm> = "plain reads_first low_rank selective";
template <> inline constexpr std::string_view kNames<ops::UnaryFunction::Kind> =
    "abs sign square sqrt rsqrt exp log sin cos floor ceil round pow leaky_relu clamp scale";

template <> inline constexpr std::string_view kNames<ops::Activate> = "activation";
template <> inline constexpr std::string_view kNames<ops::ActivateBackward> = "activation";
template <> inline constexpr std::string_view kNames<ops::AdamWStep> = "beta1 beta2 epsilon weight_decay";
template <> inline constexpr std::string_view kNames<ops::AffineNorm> = "norm gain shift";
template <> inline constexpr std::string_view kNames<ops::Arange> = "start step";
template <> inline constexpr std::string_view kNames<ops::Attention> =
    "given scale soft_cap before after origin grid_width";
template <> inline constexpr std::string_view kNames<ops::AttentionBackward> = "forward wanted";
template <> inline constexpr std::string_view kNames<ops::AttentionRoles> = "bits";
template <> inline constexpr std::string_view kNames<ops::Binary> = "arithmetic";
template <> inline constexpr std::string_view kNames<ops::BinaryWithNumber> = "arithmetic number number_first";
template <> inline constexpr std::string_view kNames<ops::Compare> = "comparison number";
template <> inline constexpr std::string_view kNames<ops::Convolution> =
    "wanted windows batch groups inputs_each outputs_each";
template <> inline constexpr std::string_view kNames<ops::CrossEntropy> = "ignored_index";
template <> inline constexpr std::string_view kNames<ops::CrossEntropyBackward> = "ignored_index";
template <> inline constexpr std::string_view kNames<ops::Cumsum> = "reversed";
template <> inline constexpr std::string_view kNames<ops::ExpertLinearBackward> = "for_experts type shape";
template <> inline constexpr std::string_view kNames<ops::Fill> = "value";
template <> inline constexpr std::string_view kNames<ops::FusedLinear> = "products normalized norm";
template <> inline constexpr std::string_view kNames<ops::Gated> = "activation";
template <> inline constexpr std::string_view kNames<ops::Gather> = "caller axis";
template <> inline constexpr std::string_view kNames<ops::Lstm> = "keeps_steps";
template <> inline constexpr std::string_view kNames<ops::Matmul> = "result";
template <> inline constexpr std::string_view kNames<ops::MaxPool> = "windows";
template <> inline constexpr std::string_view kNames<ops::MaxPoolBackward> = "windows";
template <> inline constexpr std::string_view kNames<ops::Norm> = "kind epsilon";
template <> inline constexpr std::string_view kNames<ops::NormBackward> = "norm";
template <> inline constexpr std::string_view kNames<ops::PagedAttention> = "scale window soft_cap";
template <> inline constexpr std::string_view kNames<ops::Peak> = "resource amount streams";
template <> inline constexpr std::string_view kNames<ops::Product> =
    "weight scale bias activated activation up residual";
template <> inline constexpr std::string_view kNames<ops::Random> = "distribution seed";
template <> inline constexpr std::string_view kNames<ops::Reduce> = "reduction";
template <> inline constexpr std::string_view kNames<ops::Resize> = "interpolation height width transposed";
template <> inline constexpr std::string_view kNames<ops::Rope> = "pairing in_place reversed";
template <> inline constexpr std::string_view kNames<ops::RopeTable> = "frequencies magnitude sectioned axes";
template <> inline constexpr std::string_view kNames<ops::RopeWriteCache> = "rope";
template <> inline constexpr std::string_view kNames<ops::Scatter> = "caller axis adds";
template <> inline constexpr std::string_view kNames<ops::Slide> = "size kernel stride padding dilation places";
template <> inline constexpr std::string_view kNames<ops::SlotScan> = "form";
template <> inline constexpr std::string_view kNames<ops::SoftCap> = "divides inner outer";
template <> inline constexpr std::string_view kNames<ops::Softmax> = "logarithm";
template <> inline constexpr std::string_view kNames<ops::SoftmaxBackward> = "logarithm";
template <> inline constexpr std::string_view kNames<ops::Sort> = "order count";
template <> inline constexpr std::string_view kNames<ops::StateScan> = "form";
template <> inline constexpr std::string_view kNames<ops::StateScanBackward> = "form";
template <> inline constexpr std::string_view kNames<ops::Unary> = "function";
template <> inline constexpr std::string_view kNames<ops::UnaryBackward> = "function";
template <> inline constexpr std::string_view kNames<ops::UnaryFunction> = "kind a b";
template <> inline constexpr std::string_view kNames<ops::Unfold> = "windows folds";
template <> inline constexpr std::string_view kNames<ops::Where> = "number number_first";
template <> inline constexpr std::string_view kNames<ops::Windows> = "down across";
// clang-format on

constexpr std::size_t word_count(std::string_view words) {
  return words.empty() ? 0 : std::count(words.begin(), words.end(), ' ') + 1;
}

/// Throws UnsupportedError if there are too few.
std::string word_at(std::string_view words, std::size_t index);

/// The name of a part of the attribute `whole`, or of the op if that is empty.
std::string part_name(const std::string& whole, const std::string& part);

void add_integer(std::vector<Attribute>& all, const std::string& name, std::string_view kind, std::int64_t value);
void add_real(std::vector<Attribute>& all, const std::string& name, double value);
void add_text(std::vector<Attribute>& all, const std::string& name, std::string_view choices, std::string_view value);
void add_list(std::vector<Attribute>& all, const std::string& name, std::vector<double> values);

/// Appends a value, or each of its parts.
template <class Value>
void add_attribute(std::vector<Attribute>& all, const std::string& name, const Value& value) {
  if constexpr (std::is_integral_v<Value>) {
    add_integer(all, name, std::is_same_v<Value, bool> ? "integer, 0 or 1" : "integer", value);
  } else if constexpr (std::is_floating_point_v<Value>) {
    add_real(all, name, value);
  } else if constexpr (std::is_same_v<Value, std::string_view>) {
    add_text(all, name, "", value);
  } else if constexpr (std::is_same_v<Value, DType>) {
    add_text(all, name, "a type", treadle::name(value));
  } else if constexpr (std::is_enum_v<Value>) {
    static_assert(!kNames<Value>.empty(), "plug-ins need a name for each enumerator");
    add_text(all, name, kNames<Value>, word_at(kNames<Value>, static_cast<std::size_t>(value)));
  } else if constexpr (requires { static_cast<double>(*value.begin()); }) {
    add_list(all, name, std::vector<double>(value.begin(), value.end()));
  } else if constexpr (requires { value.begin(); }) {
    add_integer(all, name, "integer, their count", std::ssize(value));
    for (std::size_t i = 0; i < value.size(); ++i) add_attribute(all, part_name(name, std::to_string(i)), value[i]);
  } else {
    static_assert(word_count(kNames<Value>) == detail::field_count<Value>(), "plug-ins need a name for each field");
    std::size_t index = 0;
    const auto add_fields = [&](const auto&... fields) {
      (add_attribute(all, part_name(name, word_at(kNames<Value>, index++)), fields), ...);
    };
    std::apply(add_fields, detail::fields_of(value));
  }
}

}  // namespace treadle::plugin
