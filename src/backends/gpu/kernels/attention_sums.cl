// What an item holds of a tile of attention: kOwnRows rows, and of each kOwnColumns columns or kOwnChannels channels.

/// An item's elements of a tile.
struct Tile {
  float at[kOwnRows][kOwnColumns];
};

/// An item's elements of the sums that a tile's rows have in up to kSlabChannels channels.
struct Slab {
  float at[kOwnRows][kOwnChannels];
};

FUNCTION void clear_slab(Slab* slab) {
  FOR_OWN(i, kOwnRows) {
    FOR_OWN(j, kOwnChannels) { slab->at[i][j] = 0; }
  }
}
