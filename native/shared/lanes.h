// The order in which every reduction joins the elements along one dim, on any device.
//
// It depends on the index along that dim and on the dim's length alone, never on the other dims, the strides, the
// instruction set or the threads; a rank that holds whole rows therefore gets the standalone bits. The dim is cut into
// blocks of kBlock, and a block into tiles of kTile. Element i belongs to lane i % kLanes. A tile gives each lane four
// elements, which are joined in pairs in their own type and then join the lane's total, which may be wider; elements
// after the last whole tile join their lanes one by one. Lane k then joins group k % kGroups, the groups join the
// block, and the blocks the result, each in order.
#pragma once

#include "shared/standard.h"

namespace sw {

constexpr int kLanes = 16;
constexpr int kGroups = 4;
constexpr int kTile = 4 * kLanes;
constexpr int64_t kBlock = 16384;

}  // namespace sw
