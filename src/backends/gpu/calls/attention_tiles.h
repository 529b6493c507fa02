#pragma once

namespace treadle::gpu {

/// Attention works on tiles of kAttentionTile queries by as many keys, and one group gives up to kSlabChannels channels
/// of a result. Wider heads take several groups, each of which works out the scores.
enum { kAttentionTile = 64, kSlabChannels = 128 };

}  // namespace treadle::gpu
