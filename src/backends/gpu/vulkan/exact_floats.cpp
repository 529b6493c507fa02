#include "backends/gpu/vulkan/exact_floats.h"

#include <algorithm>
#include <initializer_list>

namespace treadle::gpu::vulkan {
namespace {

// From the specification of SPIR-V 1.5.
constexpr std::size_t kHeaderWords = 5;
enum Opcode : std::uint16_t {
  kOpExtInst = 12,
  kOpEntryPoint = 15,
  kOpExecutionMode = 16,
  kOpCapability = 17,
  kOpDecorate = 71,
  kOpFAdd = 129,
  kOpFSub = 131,
  kOpFMul = 133,
  kOpFDiv = 136
};
constexpr std::uint32_t kFma = 50;
constexpr std::uint32_t kNoContraction = 42;
constexpr std::uint32_t kPreservingCapability = 4466;
constexpr std::uint32_t kPreservingMode = 4461;

using Instruction = std::span<const std::uint32_t>;

std::uint32_t opcode_of(Instruction instruction) { return instruction[0] & 0xFFFF; }

bool is_arithmetic(Instruction instruction) {
  const std::uint32_t opcode = opcode_of(instruction);
  return opcode == kOpFAdd || opcode == kOpFSub || opcode == kOpFMul || opcode == kOpFDiv ||
         (opcode == kOpExtInst && instruction[4] == kFma);
}

}  // namespace

std::vector<std::uint32_t> with_exact_floats(std::span<const std::uint32_t> words) {
  std::vector<Instruction> instructions;
  for (std::size_t at = kHeaderWords; at < words.size(); at += words[at] >> 16) {
    instructions.push_back(words.subspan(at, words[at] >> 16));
  }

  std::vector<std::uint32_t> result(words.begin(), words.begin() + kHeaderWords);
  const auto add = [&](Opcode opcode, std::initializer_list<std::uint32_t> operands) {
    result.push_back(static_cast<std::uint32_t>(operands.size() + 1) << 16 | opcode);
    result.insert(result.end(), operands);
  };
  add(kOpCapability, {kPreservingCapability});
  const Instruction* first_decoration = &*std::ranges::find(instructions, kOpDecorate, opcode_of);
  for (const Instruction& instruction : instructions) {
    if (&instruction == first_decoration) {
      for (const Instruction other : instructions) {
        if (is_arithmetic(other)) add(kOpDecorate, {other[2], kNoContraction});
      }
    }
    result.insert(result.end(), instruction.begin(), instruction.end());
    if (opcode_of(instruction) == kOpEntryPoint) add(kOpExecutionMode, {instruction[2], kPreservingMode, 32});
  }
  return result;
}

}  // namespace treadle::gpu::vulkan
