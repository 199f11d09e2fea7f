// What a compiled kernel and the stand-in driver know of each other. Kernels include it, so it has no standard header.
#pragma once

namespace emulator {

using Word = unsigned long;

constexpr Word kStackBytes = 512 << 10;
constexpr Word kMostSharedBytes = 227 << 10;
constexpr Word kMostParameterBytes = 4096;
// Device memory is checked, and poisoned when first touched, in granules of 64 KiB.
constexpr int kGranuleBits = 16;

enum class Fault { kIllegalAddress = 700, kMisaligned = 716, kLaunchFailed = 719 };
enum class Barrier { kPlain, kCount, kAnd, kOr };
enum class WarpOp { kSync, kShuffle, kShuffleUp, kShuffleDown, kShuffleXor, kBallot, kAny, kAll, kMatchAny };

struct Index {
  unsigned x, y, z;
};

struct Services {
  void (*fault)(Fault fault, const char* what, Word address);
  // Faults unless the bytes are inside an allocation.
  void (*touch)(Word address, Word bytes);
  int (*barrier)(Barrier kind, int predicate, int line);
  Word (*warp)(WarpOp op, unsigned mask, Word value, unsigned operand, int width);
};

// Every module has one, which the driver fills in. The module's static shared memory comes right after it.
struct alignas(1024) State {
  Index threadIdx, blockIdx, blockDim, gridDim;
  Word stack;
  Word arena, arenaBytes;
  // For each granule of the arena, the address up to which it may be used without asking.
  const Word* limits;
  Word parameterBytes, dynamicBytes;
  Services services;
  alignas(64) char parameters[kMostParameterBytes];
};

struct Layout {
  State* state;
  char* dynamicShared;
  char* staticShared;
  char* end;
};

struct Entry {
  void (*run)();
  Word parameterBytes;
  const char* expression;
};

// The start of a "cubin" or of "PTX". A shared object follows.
struct Image {
  Word magic;
  int architecture, isPtx, cudaVersion;
  Word bytes;
};
constexpr Word kImageMagic = 0x6e69627563756d65;

}  // namespace emulator
