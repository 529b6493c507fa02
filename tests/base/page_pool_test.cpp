#include "base/page_pool.h"

#include <gtest/gtest.h>

namespace treadle {
namespace {

constexpr std::int64_t kSize = 1 << 16;

// New pages are zero, so a mark tells them from those that were kept.
void give_back_marked(PagePool& pool, std::int64_t bytes, int mark) {
  auto pages = std::make_unique<Pages>(bytes, false);
  *pages->data() = static_cast<std::byte>(mark);
  pool.give_back(std::move(pages));
}

int mark_of_next(PagePool& pool, std::int64_t bytes) { return static_cast<int>(*pool.take(bytes)->data()); }

TEST(PagePool, HandsOutPagesOfTheSameSizeOnceEachNewestFirst) {
  PagePool pool(8 * kSize);
  give_back_marked(pool, kSize, 1);
  give_back_marked(pool, kSize, 2);
  give_back_marked(pool, 2 * kSize, 3);
  EXPECT_EQ(mark_of_next(pool, kSize), 2);
  EXPECT_EQ(mark_of_next(pool, kSize), 1);
  EXPECT_EQ(mark_of_next(pool, kSize), 0);
  EXPECT_EQ(mark_of_next(pool, 2 * kSize), 3);
}

TEST(PagePool, DropsTheOldestPastItsLimit) {
  PagePool pool(2 * kSize);
  for (int mark = 1; mark <= 3; ++mark) give_back_marked(pool, kSize, mark);
  give_back_marked(pool, 3 * kSize, 4);
  EXPECT_EQ(mark_of_next(pool, 3 * kSize), 0);
  for (const int mark : {3, 2, 0}) EXPECT_EQ(mark_of_next(pool, kSize), mark);
}

}  // namespace
}  // namespace treadle
