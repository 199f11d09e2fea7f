#include "grid.h"

#include <cstdio>
#include <cstring>
#include <numeric>

#include "fiber.h"
#include "settings.h"

namespace emulator {
namespace {

constexpr unsigned kMostThreads = 1024;

struct Thread {
  Index index;
  // Null until it starts.
  Fiber* fiber;
  // What it waits in, and then the result.
  WarpOp op;
  unsigned mask, operand;
  int width;
  Word value, result;
};

struct Warp {
  unsigned live, waiting;
};

// The driver's lock lets only one grid run at a time.
const Launch* launch;
Memory* memory;
State* state;
Status outcome;
uint64_t seed;

Thread threads[kMostThreads];
Warp warps[kMostThreads / 32];
unsigned current, liveCount;
unsigned ready[kMostThreads], readyCount;

struct {
  unsigned waiting[kMostThreads], count, votes;
  Barrier kind;
  int line;
} barrier;

// A thread is a plain call on whichever fiber is running. Only a thread that blocks keeps its fiber.
Fiber host, fibers[kMostThreads];
Fiber* running;
Fiber* idle[kMostThreads];
unsigned idleCount, fibersUsed;

unsigned randomBelow(unsigned bound) {
  seed = seed * 6364136223846793005u + 1442695040888963407u;
  return (seed >> 32) * bound >> 32;
}

void resume(Fiber& next) {
  Fiber& previous = *running;
  running = &next;
  state->stack = next.stack;
  switchFiber(previous, next);
}

void fault(Fault kind, const char* what, Word address) {
  const Index block = state->blockIdx, thread = state->threadIdx;
  std::fprintf(stderr, "emulator: %s failed in block (%u, %u, %u), thread (%u, %u, %u): %s", launch->entry->expression,
               block.x, block.y, block.z, thread.x, thread.y, thread.z, what);
  std::fprintf(stderr, kind == Fault::kLaunchFailed ? "\n" : ", at 0x%lx\n", address);
  outcome = static_cast<Status>(kind);
  resume(host);
}

void fail(const char* what) { fault(Fault::kLaunchFailed, what, 0); }

void touch(Word address, Word bytes) {
  if (!memory->touch(address, bytes)) fault(Fault::kIllegalAddress, "it went outside an allocation", address);
}

Thread& pick() {
  if (readyCount == 0) fail("threads wait at a barrier or in a warp function that the others never reach");
  unsigned& chosen = ready[randomBelow(readyCount)];
  current = chosen;
  chosen = ready[--readyCount];
  state->threadIdx = threads[current].index;
  return threads[current];
}

void work();

Fiber& spareFiber() {
  if (idleCount > 0) return *idle[--idleCount];
  fibers[fibersUsed].reset(work);
  return fibers[fibersUsed++];
}

// Returns when the calling thread is picked again.
Word block() {
  Thread& self = threads[current];
  const Thread& next = pick();
  if (&next != &self) resume(next.fiber ? *next.fiber : spareFiber());
  return self.result;
}

void releaseBarrier() {
  if (barrier.count == 0 || barrier.count < liveCount) return;
  const unsigned result = barrier.kind == Barrier::kAnd  ? barrier.votes == barrier.count
                          : barrier.kind == Barrier::kOr ? barrier.votes > 0
                                                         : barrier.votes;
  for (unsigned i = 0; i < barrier.count; ++i) {
    threads[barrier.waiting[i]].result = result;
    ready[readyCount++] = barrier.waiting[i];
  }
  barrier.count = barrier.votes = 0;
}

int enterBarrier(Barrier kind, int predicate, int line) {
  if (barrier.count > 0 && (barrier.line != line || barrier.kind != kind))
    fail("threads of a block wait at different barriers");
  barrier.kind = kind;
  barrier.line = line;
  barrier.votes += predicate != 0;
  barrier.waiting[barrier.count++] = current;
  releaseBarrier();
  return static_cast<int>(block());
}

template <class Visit>
void eachLane(unsigned mask, Visit visit) {
  for (; mask; mask &= mask - 1) visit(static_cast<unsigned>(__builtin_ctz(mask)));
}

// A lane whose source is outside its section of the warp keeps its own value.
unsigned sourceLane(const Thread& thread, unsigned lane) {
  const unsigned first = lane & ~(thread.width - 1), end = first + thread.width, operand = thread.operand & 31;
  switch (thread.op) {
    case WarpOp::kShuffleUp:
      return lane >= first + operand ? lane - operand : lane;
    case WarpOp::kShuffleDown:
      return lane + operand < end ? lane + operand : lane;
    case WarpOp::kShuffleXor:
      return (lane ^ operand) < end ? lane ^ operand : lane;
    default:
      return first + (operand & (thread.width - 1));
  }
}

// Ends the warp function that `waiter` is in, if all the live lanes that it names are in the same one.
void releaseWarp(unsigned waiter) {
  Warp& warp = warps[waiter / 32];
  Thread* lanes = threads + waiter / 32 * 32;
  const WarpOp op = threads[waiter].op;
  const unsigned mask = threads[waiter].mask, group = mask & warp.live;
  if (group & ~warp.waiting) return;
  bool together = true;
  unsigned ballot = 0;
  eachLane(group, [&](unsigned lane) {
    together &= lanes[lane].op == op && lanes[lane].mask == mask;
    ballot |= (lanes[lane].value & 1) << lane;
  });
  if (!together) return;
  eachLane(group, [&](unsigned lane) {
    Word& result = lanes[lane].result;
    if (op == WarpOp::kBallot || op == WarpOp::kSync) {
      result = ballot;
    } else if (op == WarpOp::kAny || op == WarpOp::kAll) {
      result = op == WarpOp::kAny ? ballot != 0 : ballot == group;
    } else if (op == WarpOp::kMatchAny) {
      result = 0;
      eachLane(group, [&](unsigned other) { result |= Word{lanes[other].value == lanes[lane].value} << other; });
    } else {
      const unsigned source = sourceLane(lanes[lane], lane);
      result = group >> source & 1 ? lanes[source].value : kPoison;
    }
    ready[readyCount++] = waiter / 32 * 32 + lane;
  });
  warp.waiting &= ~group;
}

Word enterWarp(WarpOp op, unsigned mask, Word value, unsigned operand, int width) {
  const unsigned bit = 1u << current % 32;
  if (!(mask & bit)) fail("a lane called a warp function with a mask that leaves it out");
  if (width < 1 || width > 32 || (width & (width - 1))) fail("the width of a shuffle is no power of 2 up to 32");
  Thread& self = threads[current];
  self.op = op;
  self.mask = mask;
  self.value = value;
  self.operand = operand;
  self.width = width;
  warps[current / 32].waiting |= bit;
  releaseWarp(current);
  return block();
}

// Threads that have ended are no longer waited for.
void retire() {
  Warp& warp = warps[current / 32];
  warp.live &= ~(1u << current % 32);
  --liveCount;
  eachLane(warp.waiting, [&](unsigned lane) {
    if (warp.waiting >> lane & 1) releaseWarp(current / 32 * 32 + lane);
  });
  releaseBarrier();
}

// A fiber is entered, or leaves the idle list, only to start the thread that has just been picked.
void work() {
  for (;;) {
    threads[current].fiber = running;
    launch->entry->run();
    retire();
    Fiber* next = liveCount == 0 ? &host : pick().fiber;
    if (!next) continue;
    idle[idleCount++] = running;
    resume(*next);
  }
}

Index unflatten(uint64_t position, const Index& size) {
  return {static_cast<unsigned>(position % size.x), static_cast<unsigned>(position / size.x % size.y),
          static_cast<unsigned>(position / size.x / size.y)};
}

void runBlock(unsigned count) {
  const Layout& layout = *launch->layout;
  poison(layout.staticShared, layout.end - layout.staticShared);
  poison(layout.dynamicShared, launch->dynamicBytes);
  for (unsigned i = 0; i < count; ++i) {
    threads[i].fiber = nullptr;
    ready[i] = i;
  }
  for (unsigned first = 0; first < count; first += 32)
    warps[first / 32] = {count - first >= 32 ? ~0u : (1u << (count - first)) - 1, 0};
  readyCount = liveCount = count;
  barrier.count = barrier.votes = 0;
  running = &host;
  pick();
  resume(spareFiber());
}

}  // namespace

Status runGrid(const Launch& given, Memory& own) {
  if (!launch) seed = setting("SEED", 1) * 0x9e3779b97f4a7c15u;
  launch = &given;
  memory = &own;
  state = given.layout->state;
  outcome = kSuccess;
  own.describe(*state);
  state->services = {fault, touch, enterBarrier, enterWarp};
  state->gridDim = given.grid;
  state->blockDim = given.block;
  state->dynamicBytes = given.dynamicBytes;
  state->parameterBytes = given.parameters.size();
  std::memcpy(state->parameters, given.parameters.data(), given.parameters.size());

  const unsigned count = given.block.x * given.block.y * given.block.z;
  for (unsigned i = 0; i < count; ++i)
    threads[i].index = count == given.block.x ? Index{i, 0, 0} : unflatten(i, given.block);
  // A step that shares no factor with the number of blocks visits each once.
  const uint64_t blocks = uint64_t{given.grid.x} * given.grid.y * given.grid.z;
  uint64_t position = randomBelow(~0u) % blocks, step = 1 + randomBelow(~0u) % blocks;
  while (std::gcd(step, blocks) != 1) ++step;
  for (uint64_t i = 0; i < blocks && outcome == kSuccess; ++i, position = (position + step) % blocks) {
    state->blockIdx = unflatten(position, given.grid);
    runBlock(count);
  }
  // A fault leaves fibers in the middle of their threads.
  if (outcome != kSuccess) idleCount = fibersUsed = 0;
  return outcome;
}

}  // namespace emulator
