// Copies between devices whose queues run late.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "backends/gpu/strict_device.h"
#include "support/tensors.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

constexpr double kLate = 0;
constexpr double kAtOnce = 1;

class PeerCopies : public NeedsOpenCl {};

/// Sends the rows of a matrix one by one, each through the same place in the source's arena.
class Relay {
 public:
  Relay(Device& source, Device& destination)
      : source_(source),
        program_(
            [&](Tensors in) {
              std::vector<Tensor> rows;
              for (int row = 0; row < 3; ++row) rows.push_back(to(clone(select(in[0], 0, row)), destination));
              return rows;
            },
            std::array{empty({3, 100}, DType::f32, source)}) {}

  bool delivers(int seed) {
    const Tensor sent = noise({3, 100}, seed);
    const std::vector<Tensor> rows = program_.run(std::array{to(sent, source_)});
    return std::ranges::all_of(std::array{0, 1, 2},
                               [&](int row) { return same_bits(rows[row], select(sent, 0, row)); });
  }

 private:
  Device& source_;
  Program program_;
};

TEST_F(PeerCopies, AreDirectAndInOrderWhicheverQueueIsLate) {
  for (const double source_haste : {kLate, 0.3, kAtOnce}) {
    for (const double destination_haste : {kLate, 0.3, kAtOnce}) {
      const StrictDevice source({.haste = source_haste});
      const StrictDevice destination({.name = "strict:1", .seed = 2, .haste = destination_haste});
      Relay relay(*source, *destination);
      for (int run = 0; run < 4; ++run) EXPECT_TRUE(relay.delivers(run)) << source_haste << ", " << destination_haste;
      // One is the trial.
      EXPECT_EQ(destination.state().calls.peer_copies, 1 + 4 * 3);
      EXPECT_EQ(source.state().calls.downloads + source.state().calls.finishes, 0);
    }
  }
}

TEST_F(PeerCopies, NeedTheWaitOfEitherSide) {
  for (const bool source_is_late : {false, true}) {
    const StrictDevice source({.haste = source_is_late ? kLate : kAtOnce});
    const StrictDevice destination({.name = "strict:1", .haste = source_is_late ? kAtOnce : kLate});
    Relay relay(*source, *destination);
    (source_is_late ? destination : source).state().ignores_waits = true;
    EXPECT_FALSE(relay.delivers(1)) << source_is_late;
    source->finish();
    destination->finish();
  }
}

TEST_F(PeerCopies, LetAnEagerSourceBeOverwrittenAtOnce) {
  const StrictDevice source({.haste = kAtOnce});
  const StrictDevice destination({.name = "strict:1", .haste = kLate});
  const Tensor x = vector_of({1, 2}, *source);
  const Tensor moved = to(x, *destination);
  copy(vector_of({3, 4}, *source), x);
  EXPECT_EQ(to_floats(moved), (Floats{1, 2}));
  EXPECT_EQ(destination.state().calls.peer_copies, 2);
}

TEST_F(PeerCopies, GoThroughTheHostIfSwitchedOffOrOutOfReach) {
  for (int obstacle = 0; obstacle < 4; ++obstacle) {
    const StrictDevice source({.reaches_peers = obstacle != 0}, {.peer_copies = obstacle != 1});
    const StrictDevice destination({.name = "strict:1", .reaches_peers = obstacle != 2},
                                   {.peer_copies = obstacle != 3});
    EXPECT_TRUE(Relay(*source, *destination).delivers(1)) << obstacle;
    EXPECT_EQ(destination.state().calls.peer_copies, 0) << obstacle;
  }
}

TEST_F(PeerCopies, ThatCorruptDataAreTriedOnceAndWarnedOfOnce) {
  const StrictDevice source;
  const StrictDevice destination({.name = "strict:1"});
  destination.state().corrupts_peer_copies = true;
  testing::internal::CaptureStderr();
  EXPECT_TRUE(Relay(*source, *destination).delivers(1));
  EXPECT_EQ(to_floats(to(vector_of({1, 2}, *source), *destination)), (Floats{1, 2}));
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_NE(log.find("from strict:0 to strict:1 failed"), std::string::npos) << log;
  EXPECT_EQ(log.find("corrupted"), log.rfind("corrupted")) << log;
  EXPECT_EQ(destination.state().calls.peer_copies, 1);
}

TEST_F(PeerCopies, LeaveACaptureInPlaceFromRunToRun) {
  const StrictDevice source;
  const StrictDevice destination({.name = "strict:1"});
  Relay relay(*source, *destination);
  for (int run = 0; run < 2; ++run) EXPECT_TRUE(relay.delivers(run));
  const StrictState::Calls before = source.state().calls;
  for (int run = 2; run < 5; ++run) EXPECT_TRUE(relay.delivers(run));
  EXPECT_EQ(source.state().calls.captures, before.captures);
  EXPECT_EQ(source.state().calls.replays, before.replays + 3 * 3);
}

}  // namespace
}  // namespace treadle::test
