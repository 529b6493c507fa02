// Gathers the files of cases/.

#include <algorithm>

#include "conformance/case.h"

namespace treadle::conformance {

void add_arithmetic_cases(Cases& cases);
void add_attention_cases(Cases& cases);
void add_convolution_cases(Cases& cases);
void add_copy_cases(Cases& cases);
void add_create_cases(Cases& cases);
void add_elementwise_cases(Cases& cases);
void add_expert_linear_cases(Cases& cases);
void add_fusion_cases(Cases& cases);
void add_image_cases(Cases& cases);
void add_indexed_cases(Cases& cases);
void add_linear_cases(Cases& cases);
void add_linear_speed_cases(Cases& cases);
void add_lstm_cases(Cases& cases);
void add_matmul_cases(Cases& cases);
void add_norm_cases(Cases& cases);
void add_paged_attention_cases(Cases& cases);
void add_permute_cases(Cases& cases);
void add_rearrange_cases(Cases& cases);
void add_recurrent_cases(Cases& cases);
void add_reduce_cases(Cases& cases);
void add_rope_cases(Cases& cases);
void add_rope_mode_cases(Cases& cases);
void add_slot_recurrence_cases(Cases& cases);
void add_softmax_cases(Cases& cases);
void add_sort_cases(Cases& cases);
void add_statistics_cases(Cases& cases);
void add_take_rows_cases(Cases& cases);
void add_training_cases(Cases& cases);
void add_unary_cases(Cases& cases);

namespace {

Cases gather(bool timed) {
  Cases cases;
  add_arithmetic_cases(cases);
  add_attention_cases(cases);
  add_convolution_cases(cases);
  add_copy_cases(cases);
  add_create_cases(cases);
  add_elementwise_cases(cases);
  add_expert_linear_cases(cases);
  add_fusion_cases(cases);
  add_image_cases(cases);
  add_indexed_cases(cases);
  add_linear_cases(cases);
  add_linear_speed_cases(cases);
  add_lstm_cases(cases);
  add_matmul_cases(cases);
  add_norm_cases(cases);
  add_paged_attention_cases(cases);
  add_permute_cases(cases);
  add_rearrange_cases(cases);
  add_recurrent_cases(cases);
  add_reduce_cases(cases);
  add_rope_cases(cases);
  add_rope_mode_cases(cases);
  add_slot_recurrence_cases(cases);
  add_softmax_cases(cases);
  add_sort_cases(cases);
  add_statistics_cases(cases);
  add_take_rows_cases(cases);
  add_training_cases(cases);
  add_unary_cases(cases);
  std::erase_if(cases, [&](const Case& one) { return one.is_timed() != timed; });
  std::ranges::stable_sort(cases, {}, &Case::op);
  return cases;
}

}  // namespace

Cases all_cases() { return gather(false); }
Cases timed_cases() { return gather(true); }

}  // namespace treadle::conformance
