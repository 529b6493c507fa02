// Which driver runs each op.

#include "backends/cpu/steps.h"

#include <utility>

#include "compile/fused_ops.h"
#include "compile/soft_cap.h"
#include "ops/activation.h"
#include "ops/adamw_step.h"
#include "ops/attention.h"
#include "ops/binary.h"
#include "ops/causal_conv.h"
#include "ops/convolution.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/cross_entropy.h"
#include "ops/cumsum.h"
#include "ops/expert_linear.h"
#include "ops/gather.h"
#include "ops/linear.h"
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
#include "ops/take_rows.h"
#include "ops/unary.h"
#include "ops/unfold.h"

namespace treadle::cpu_backend {

Prepare prepare_activate;
Prepare prepare_activate_backward;
Prepare prepare_adamw_step;
Prepare prepare_arange;
Prepare prepare_attention;
Prepare prepare_attention_backward;
Prepare prepare_binary;
Prepare prepare_causal_conv;
Prepare prepare_compare;
Prepare prepare_convolution;
Prepare prepare_copy;
Prepare prepare_cross_entropy;
Prepare prepare_cross_entropy_backward;
Prepare prepare_cumsum;
Prepare prepare_expert_linear;
Prepare prepare_fill;
Prepare prepare_gather;
Prepare prepare_linear;
Prepare prepare_lstm;
Prepare prepare_lstm_backward;
Prepare prepare_matmul;
Prepare prepare_max_pool;
Prepare prepare_norm;
Prepare prepare_norm_backward;
Prepare prepare_paged_attention;
Prepare prepare_peak;
Prepare prepare_random;
Prepare prepare_reduce;
Prepare prepare_resize;
Prepare prepare_rope;
Prepare prepare_rope_table;
Prepare prepare_scatter;
Prepare prepare_slot_conv;
Prepare prepare_slot_scan;
Prepare prepare_soft_cap;
Prepare prepare_softmax;
Prepare prepare_softmax_backward;
Prepare prepare_sort;
Prepare prepare_state_scan;
Prepare prepare_state_scan_backward;
Prepare prepare_take_rows;
Prepare prepare_unary;
Prepare prepare_unary_backward;
Prepare prepare_unfold;
Prepare prepare_where;
Prepare prepare_write_cache;

Prepare* prepare_step_of(std::string_view op) {
  static constexpr std::pair<std::string_view, Prepare*> kSteps[] = {
      {ops::Activate::kName, prepare_activate},
      {ops::ActivateBackward::kName, prepare_activate_backward},
      {ops::AdamWStep::kName, prepare_adamw_step},
      {ops::AffineNorm::kName, prepare_norm},
      {ops::Arange::kName, prepare_arange},
      {ops::Attention::kName, prepare_attention},
      {ops::AttentionBackward::kName, prepare_attention_backward},
      {ops::Binary::kName, prepare_binary},
      {ops::BinaryWithNumber::kName, prepare_binary},
      {ops::CausalConv::kName, prepare_causal_conv},
      {ops::Compare::kName, prepare_compare},
      {ops::Convolution::kName, prepare_convolution},
      {ops::Copy::kName, prepare_copy},
      {ops::CrossEntropy::kName, prepare_cross_entropy},
      {ops::CrossEntropyBackward::kName, prepare_cross_entropy_backward},
      {ops::Cumsum::kName, prepare_cumsum},
      {ops::ExpertLinear::kName, prepare_expert_linear},
      {ops::ExpertLinearBackward::kName, prepare_expert_linear},
      {ops::Fill::kName, prepare_fill},
      {ops::FusedLinear::kName, prepare_linear},
      {ops::Gated::kName, prepare_activate},
      {ops::Gather::kName, prepare_gather},
      {ops::Linear::kName, prepare_linear},
      {ops::Lstm::kName, prepare_lstm},
      {ops::LstmBackward::kName, prepare_lstm_backward},
      {ops::Matmul::kName, prepare_matmul},
      {ops::MaxPool::kName, prepare_max_pool},
      {ops::MaxPoolBackward::kName, prepare_max_pool},
      {ops::Norm::kName, prepare_norm},
      {ops::NormBackward::kName, prepare_norm_backward},
      {ops::PagedAttention::kName, prepare_paged_attention},
      {ops::Peak::kName, prepare_peak},
      {ops::Random::kName, prepare_random},
      {ops::Reduce::kName, prepare_reduce},
      {ops::Resize::kName, prepare_resize},
      {ops::Rope::kName, prepare_rope},
      {ops::RopeTable::kName, prepare_rope_table},
      {ops::RopeWriteCache::kName, prepare_write_cache},
      {ops::Scatter::kName, prepare_scatter},
      {ops::SlotConv::kName, prepare_slot_conv},
      {ops::SlotScan::kName, prepare_slot_scan},
      {ops::SoftCap::kName, prepare_soft_cap},
      {ops::Softmax::kName, prepare_softmax},
      {ops::SoftmaxBackward::kName, prepare_softmax_backward},
      {ops::Sort::kName, prepare_sort},
      {ops::StateScan::kName, prepare_state_scan},
      {ops::StateScanBackward::kName, prepare_state_scan_backward},
      {ops::TakeRows::kName, prepare_take_rows},
      {ops::Unary::kName, prepare_unary},
      {ops::UnaryBackward::kName, prepare_unary_backward},
      {ops::Unfold::kName, prepare_unfold},
      {ops::Where::kName, prepare_where},
      {ops::WriteCache::kName, prepare_write_cache},
  };
  for (const auto& [name, step] : kSteps) {
    if (name == op) return step;
  }
  return nullptr;
}

}  // namespace treadle::cpu_backend
