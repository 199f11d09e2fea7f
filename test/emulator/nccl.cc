// The stand-in for NCCL: non-blocking communicators with sends and receives, between processes of one host.
//
// It takes every liberty that the documentation leaves. A group reaches the stream only once its caller has polled for
// that, a send does not start before its receive has, and after an error the stream hangs until the communicator is
// aborted. Bytes travel over local sockets that have no file, and whose names come from the random id.
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <iterator>
#include <string>

#include "driver/machine.h"
#include "driver/settings.h"

using namespace emulator;

namespace {

enum Result { kOk, kCudaError, kSystemError, kInternalError, kBadArgument, kBadUsage, kRemoteError, kInProgress };
constexpr int kVersion = 22903;
constexpr size_t kWidths[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
constexpr size_t kMostInGroup = 2048;
constexpr Word kIdMagic = 0x6c63636e2d756d65;

struct Id {
  Word magic, key;
  char rest[112];
};

// The fields that every version has.
struct Config {
  size_t size;
  unsigned magic, version;
  int blocking;
};

std::string lastError;

Result refuse(Result result, const std::string& reason) {
  lastError = reason;
  return result;
}

class Socket {
 public:
  explicit Socket(int descriptor = -1) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept { std::swap(descriptor_, other.descriptor_); }
  Socket& operator=(Socket other) {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Socket() {
    if (*this) close(descriptor_);
  }
  explicit operator bool() const { return descriptor_ >= 0; }

  static Socket listening(Word key, int rank) {
    Socket made = at(key, rank, bind);
    return made && listen(made.descriptor_, SOMAXCONN) == 0 ? std::move(made) : Socket();
  }
  static Socket connected(Word key, int rank) { return at(key, rank, connect); }
  Socket accepted() const { return Socket(accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC)); }

  // Both advance `done` as far as they can without waiting, and give false if the other end has gone.
  bool write(const void* data, size_t bytes, size_t& done) const {
    return pump(bytes, done, [&] {
      return send(descriptor_, static_cast<const char*>(data) + done, bytes - done, MSG_DONTWAIT | MSG_NOSIGNAL);
    });
  }
  bool read(void* data, size_t bytes, size_t& done) const {
    return pump(bytes, done,
                [&] { return recv(descriptor_, static_cast<char*>(data) + done, bytes - done, MSG_DONTWAIT); });
  }

 private:
  template <class Call>
  static Socket at(Word key, int rank, Call call) {
    sockaddr_un address{AF_UNIX, {}};
    std::snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "shardwise-nccl-%lx-%d", key, rank);
    Socket made(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (call(made.descriptor_, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) return Socket();
    return made;
  }

  template <class Call>
  static bool pump(size_t bytes, size_t& done, Call call) {
    while (done < bytes) {
      const ssize_t count = call();
      if (count <= 0) return count < 0 && (errno == EAGAIN || errno == EINTR);
      done += count;
    }
    return true;
  }

  int descriptor_ = -1;
};

// A receiver sends this first, and its sender must have the same.
struct Order {
  size_t count, type;
};

struct Operation {
  bool isSend;
  int peer;
  Word address;
  Order order;
  Order heard{};
  size_t ordered = 0, moved = 0;

  size_t bytes() const { return order.count * kWidths[order.type]; }
  bool isDone() const { return ordered == sizeof order && moved == bytes(); }
};

struct Hello {
  int rank, size, gpu;
};

struct Caller {
  Socket socket;
  Hello hello{};
  size_t read = 0;
};

struct Group {
  std::vector<Operation> operations;
  std::shared_ptr<Stream> stream;
  std::string mode;
};

struct Communicator : std::enable_shared_from_this<Communicator> {
  Context* context;
  Word key;
  int rank, size;
  std::string mode;
  Result state = kInProgress;
  bool started = false, aborted = false;
  int polls = 0;
  Socket listener;
  std::vector<Caller> callers;
  // By peer. The bytes of a socket go one way, and the orders the other.
  std::map<int, Socket> outgoing, incoming;
  // It has ended, and is not yet on its stream.
  Group ended;

  void poll() {
    if (state != kInProgress || mode == "hang" || ++polls < 2) return;
    if (!started) return start();
    const auto stream = ended.stream;
    const auto work = [self = shared_from_this(), group = std::move(ended)]() mutable { return self->run(group); };
    state = stream->push(work) == kSuccess ? kOk : refuse(kCudaError, "the context has a fault");
    stream->runUnasked();
  }

  void start() {
    if (mode == "fail") return fail(kSystemError, "no network was found");
    for (int peer = 0; peer < size; ++peer) {
      if (peer == rank || outgoing.count(peer)) continue;
      if (Socket socket = Socket::connected(key, peer)) {
        const Hello hello{rank, size, context->physical};
        size_t written = 0;
        socket.write(&hello, sizeof hello, written);
        outgoing[peer] = std::move(socket);
      }
    }
    while (Socket socket = listener.accepted()) callers.push_back({std::move(socket)});
    for (auto& [socket, hello, read] : callers) {
      if (socket && !socket.read(&hello, sizeof hello, read)) return fail(kRemoteError, "a peer has gone");
      if (!socket || read < sizeof hello) continue;
      if (hello.size != size) return fail(kBadUsage, "the ranks disagree about their number");
      if (hello.gpu == context->physical) return fail(kBadUsage, "two ranks are on one GPU");
      incoming[hello.rank] = std::move(socket);
    }
    started = outgoing.size() + incoming.size() == 2 * static_cast<size_t>(size - 1);
    if (started) state = kOk;
  }

  Status run(Group& group) {
    if (aborted) return kSuccess;
    if (group.mode == "fail") fail(kRemoteError, "the network has failed");
    if (group.mode == "stall" || (state != kOk && state != kInProgress)) return kNotReady;
    // Operations in one direction with one peer go in order, and all others at once.
    std::set<std::pair<bool, int>> busy;
    for (Operation& each : group.operations) {
      if (each.isDone() || busy.count({each.isSend, each.peer})) continue;
      char* data = context->touch(each.address, each.bytes());
      if (!data && each.bytes() > 0) return kIllegalAddress;
      advance(each, data);
      if (!each.isDone())
        busy.insert({each.isSend, each.peer});
      else if (group.mode == "corrupt" && !each.isSend && each.bytes() > 0)
        data[each.bytes() - 1] ^= 1;
    }
    return busy.empty() ? kSuccess : kNotReady;
  }

  void advance(Operation& each, char* data) {
    constexpr size_t kOrder = sizeof each.order;
    const Socket& socket = (each.isSend ? outgoing : incoming)[each.peer];
    bool alive =
        each.isSend ? socket.read(&each.heard, kOrder, each.ordered) : socket.write(&each.order, kOrder, each.ordered);
    if (alive && each.ordered == kOrder) {
      if (each.isSend && std::memcmp(&each.heard, &each.order, kOrder) != 0)
        return fail(kBadUsage, "a send and its receive differ in count or type");
      alive = each.isSend ? socket.write(data, each.bytes(), each.moved) : socket.read(data, each.bytes(), each.moved);
    }
    if (!alive) fail(kRemoteError, "rank " + std::to_string(each.peer) + " has closed its connection");
  }

  void fail(Result result, const std::string& reason) { state = refuse(result, reason); }
};

std::map<const void*, std::shared_ptr<Communicator>>& communicators() {
  static auto& all = *new std::map<const void*, std::shared_ptr<Communicator>>;
  return all;
}

std::shared_ptr<Communicator> find(const void* handle) {
  const auto found = communicators().find(handle);
  return found == communicators().end() ? nullptr : found->second;
}

// What a thread has called since ncclGroupStart.
struct Open {
  int depth = 0;
  Result result = kOk;
  std::shared_ptr<Communicator> communicator;
  Group group;
};
thread_local Open open;

Result add(Operation operation, int type, void* handle, void* streamHandle) {
  const auto communicator = find(handle);
  if (!communicator) return refuse(kBadArgument, "the communicator does not exist");
  if (communicator->state == kInProgress) return refuse(kBadArgument, "the previous call is still in progress");
  if (communicator->state != kOk) return communicator->state;
  if (type < 0 || type >= static_cast<int>(std::size(kWidths))) return refuse(kBadArgument, "the type is unknown");
  if (operation.peer < 0 || operation.peer >= communicator->size) return refuse(kBadArgument, "there is no such peer");
  if (operation.peer == communicator->rank) return refuse(kBadUsage, "a rank as its own peer is not emulated");
  operation.order.type = type;
  if (operation.bytes() > 0 && !communicator->context->holds(operation.address, operation.bytes()))
    return refuse(kBadArgument, "the buffer is not in the memory of the communicator's GPU");
  const auto stream = findStream(streamHandle);
  if (!stream || stream->context != communicator->context)
    return refuse(kCudaError, "the stream is not one of the communicator's GPU");
  auto& operations = open.group.operations;
  if (!operations.empty() && (open.communicator != communicator || open.group.stream != stream))
    return refuse(kBadUsage, "a group with several communicators or streams is not emulated");
  if (operations.size() == kMostInGroup) return refuse(kBadUsage, "the group has too many operations");
  for (const Operation& other : operations) {
    const Word end = std::min(other.address + other.bytes(), operation.address + operation.bytes());
    if (!(other.isSend && operation.isSend) && std::max(other.address, operation.address) < end)
      return refuse(kBadUsage, "a receive overlaps another buffer of its group");
  }
  operations.push_back(operation);
  open.communicator = communicator;
  open.group.stream = stream;
  return kOk;
}

Result endGroup() {
  Open closed = std::move(open);
  open = {};
  if (closed.result != kOk || !closed.communicator) return closed.result;
  Communicator& communicator = *closed.communicator;
  communicator.mode = closed.group.mode = settingText("NCCL");
  communicator.ended = std::move(closed.group);
  communicator.polls = 0;
  return communicator.state = kInProgress;
}

// Outside a group, a call is a group of its own.
Result post(Operation operation, int type, void* handle, void* stream) {
  const Lock lock(machine().mutex);
  const Result result = add(operation, type, handle, stream);
  if (result != kOk) open.result = result;
  return open.depth > 0 ? result : endGroup();
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int ncclGetVersion(int* version) {
  if (version) *version = kVersion;
  return version ? kOk : kBadArgument;
}

const char* ncclGetErrorString(int result) {
  static const char* const texts[] = {"no error",         "CUDA error",    "system error", "internal error",
                                      "invalid argument", "invalid usage", "remote error", "in progress"};
  return result >= kOk && result <= kInProgress ? texts[result] : "unknown result";
}

const char* ncclGetLastError(void*) {
  const Lock lock(machine().mutex);
  thread_local std::string copy;
  return (copy = lastError).c_str();
}

int ncclGetUniqueId(Id* id) {
  if (!id) return kBadArgument;
  *id = {kIdMagic, 0, {}};
  return getrandom(&id->key, sizeof id->key, 0) == sizeof id->key ? kOk : kSystemError;
}

int ncclCommInitRankConfig(void** handle, int size, Id id, int rank, const Config* config) {
  const Lock lock(machine().mutex);
  if (!handle || rank < 0 || rank >= size) return refuse(kBadArgument, "the rank is not one of the communicator");
  *handle = nullptr;
  if (id.magic != kIdMagic) return refuse(kBadArgument, "the id is not from ncclGetUniqueId");
  if (config && (config->magic != 0xcafebeef || config->size < sizeof *config || config->version > kVersion))
    return refuse(kBadArgument, "the configuration was not initialized");
  if (!config || config->blocking != 0) return refuse(kBadUsage, "a blocking communicator is not emulated");
  if (!currentContext()) return refuse(kCudaError, "no GPU has been set");
  const auto made = std::make_shared<Communicator>();
  made->context = currentContext();
  made->key = id.key;
  made->rank = rank;
  made->size = size;
  made->mode = settingText("NCCL");
  made->listener = Socket::listening(id.key, rank);
  if (!made->listener) return refuse(kBadUsage, "the rank is taken");
  communicators()[*handle = made.get()] = made;
  return kInProgress;
}

int ncclCommGetAsyncError(void* handle, int* state) {
  const Lock lock(machine().mutex);
  const auto communicator = find(handle);
  if (!communicator || !state) return refuse(kBadArgument, "the communicator does not exist");
  communicator->poll();
  *state = communicator->state;
  return kOk;
}

int ncclCommAbort(void* handle) {
  const Lock lock(machine().mutex);
  const auto communicator = find(handle);
  if (!communicator) return handle ? refuse(kBadArgument, "the communicator does not exist") : kOk;
  communicator->aborted = true;
  communicator->outgoing.clear();
  communicator->incoming.clear();
  communicators().erase(handle);
  return kOk;
}

int ncclGroupStart() {
  ++open.depth;
  return kOk;
}

int ncclGroupEnd() {
  const Lock lock(machine().mutex);
  if (open.depth == 0) return refuse(kBadUsage, "no group is open");
  return --open.depth > 0 ? kOk : endGroup();
}

int ncclSend(Word address, size_t count, int type, int peer, void* handle, void* stream) {
  return post({true, peer, address, {count, 0}}, type, handle, stream);
}

int ncclRecv(Word address, size_t count, int type, int peer, void* handle, void* stream) {
  return post({false, peer, address, {count, 0}}, type, handle, stream);
}
}
#pragma GCC visibility pop
