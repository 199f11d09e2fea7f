// The stand-in for NVRTC. It compiles CUDA C++ with the system's compiler, into a shared object that the stand-in
// driver runs. The build defines EMULATOR_COMPILER, EMULATOR_LINKER and EMULATOR_FLAGS.
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "device/module.h"

namespace {

using Strings = std::vector<std::string>;
constexpr size_t kNone = std::string::npos;

enum Result {
  kSuccess = 0,
  kInvalidInput = 3,
  kInvalidProgram = 4,
  kInvalidOption = 5,
  kCompilation = 6,
  kNoNamesAfterCompilation = 8,
  kNoLoweredNamesBeforeCompilation = 9,
  kNameNotValid = 10,
  kInternal = 11,
};

constexpr int kArchitectures[] = {75, 80, 86, 87, 89, 90, 100, 120};

struct Program {
  std::string name, source;
  std::map<std::string, std::string> headers, symbols;
  std::string log, image;
  bool compiled = false, isPtx = false;
};

std::string readFile(const std::string& path) {
  std::string text;
  if (FILE* file = std::fopen(path.c_str(), "rbe")) {
    char piece[1 << 14];
    while (const size_t count = std::fread(piece, 1, sizeof piece, file)) text.append(piece, count);
    std::fclose(file);
  }
  return text;
}

void writeFile(const std::filesystem::path& path, const std::string& text) {
  std::filesystem::create_directories(path.parent_path());
  if (FILE* file = std::fopen(path.c_str(), "wbe")) {
    std::fwrite(text.data(), 1, text.size(), file);
    std::fclose(file);
  }
}

struct Scratch {
  std::string path = std::filesystem::temp_directory_path() / "shardwise-nvrtc-XXXXXX";
  Scratch() {
    if (!mkdtemp(path.data())) throw std::runtime_error("no temporary folder could be made");
  }
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
};

bool run(const Strings& command, const std::string& folder, std::string& log) {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  const std::string output = folder + "/log";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawn_file_actions_addopen(&actions, 2, output.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  // Node's standard streams close on exec. The compiler's pipe would take their numbers, and never reach its end.
  posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, 2, 1);
  pid_t child;
  int status = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (status != 0) throw std::runtime_error(command[0] + " could not be run");
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  log += readFile(output);
  return status == 0;
}

bool isWordCharacter(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

// The next use of a word that is not in a line comment.
size_t findCode(const std::string& text, const char* word, size_t from) {
  for (size_t at = from; (at = text.find(word, at)) != kNone; ++at) {
    const size_t line = text.rfind('\n', at) + 1;
    if (text.substr(line, at - line).find("//") == kNone) return at;
  }
  return kNone;
}

// Blocks run one after another, so a static variable serves as shared memory. The names of `extern __shared__` arrays
// are noted for the linker. Line numbers stay as they were.
std::string translate(std::string text, std::set<std::string>& dynamicArrays) {
  for (size_t at = 0; (at = findCode(text, "__shared__", at)) != kNone;) {
    const size_t start = text.find_last_of(";{}\n", at) + 1;
    const std::string declaration = text.substr(start, text.find(';', at) - start);
    const bool isDynamic = declaration.find("extern ") != kNone;
    if (isDynamic) {
      const size_t end = declaration.find_last_not_of(' ', declaration.rfind('[') - 1) + 1;
      size_t first = end;
      while (first > 0 && isWordCharacter(declaration[first - 1])) --first;
      dynamicArrays.insert(declaration.substr(first, end - first));
    }
    text.replace(at, std::strlen("__shared__"), isDynamic || declaration.find("static ") != kNone ? "" : "static");
  }
  for (size_t at = 0; (at = findCode(text, "__launch_bounds__", at)) != kNone; ++at) {
    const size_t open = text.find('(', at);
    size_t close = open;
    for (int depth = 0; close < text.size() && (depth += (text[close] == '(') - (text[close] == ')')) > 0;) ++close;
    const size_t body = text.find_first_of("{;", close);
    if (body != kNone && text[body] == '{')
      text.insert(body + 1, "::emulator::boundLaunch" + text.substr(open, close + 1 - open) + ";");
  }
  return text;
}

struct ObjectFile {
  Strings undefined;
  size_t staticShared = 0;

  explicit ObjectFile(const std::string& bytes) {
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(bytes.data());
    const auto* sections = reinterpret_cast<const Elf64_Shdr*>(bytes.data() + header->e_shoff);
    for (const Elf64_Shdr* section = sections; section < sections + header->e_shnum; ++section) {
      if (section->sh_type == SHT_NOBITS) staticShared += section->sh_size;
      if (section->sh_type != SHT_SYMTAB) continue;
      const auto* symbols = reinterpret_cast<const Elf64_Sym*>(bytes.data() + section->sh_offset);
      for (size_t i = 1; i < section->sh_size / sizeof *symbols; ++i) {
        if (symbols[i].st_shndx == SHN_UNDEF)
          undefined.push_back(bytes.data() + sections[section->sh_link].sh_offset + symbols[i].st_name);
      }
    }
  }
};

std::string ownFolder() {
  Dl_info place;
  dladdr(reinterpret_cast<void*>(&ownFolder), &place);
  return std::filesystem::canonical(place.dli_fname).parent_path();
}

Result build(Program& program, int architecture, const Strings& flags) {
  const Scratch scratch;
  const std::string home = ownFolder();
  std::set<std::string> dynamicArrays;
  for (const auto& [name, text] : program.headers) {
    if (name.find("..") != kNone) throw std::runtime_error("the header " + name + " would be outside its folder");
    writeFile(scratch.path + "/include/" + name, translate(text, dynamicArrays));
  }
  std::string source = "#line 1 \"" + program.name + "\"\n" + translate(program.source, dynamicArrays) + "\n";
  for (const auto& [expression, symbol] : program.symbols) {
    source += "#line 1 \"name expression\"\nconstexpr auto " + symbol + "Kernel = " + expression + ";\n" +
              "extern \"C\" [[gnu::visibility(\"default\")]] constexpr emulator::Entry " + symbol +
              " = emulator::entry<" + symbol + "Kernel>(" + symbol + "Kernel, R\"name(" + expression + ")name\");\n";
  }
  writeFile(scratch.path + "/program.cc", source);

  // As in NVRTC, a quoted name is that of a header as it was given, and is not looked for beside the includer.
  Strings compile = {EMULATOR_COMPILER, EMULATOR_FLAGS, "-I-", "-Iinclude", "-I" + home, "-include", "dialect.h"};
  compile.insert(compile.end(), flags.begin(), flags.end());
  compile.insert(compile.end(), {"-D__CUDA_ARCH__=" + std::to_string(10 * architecture), "-c", "program.cc"});
  const bool compiled = run(compile, scratch.path, program.log);
  if (program.log.find("-I-") < program.log.find('\n')) program.log.erase(0, program.log.find('\n') + 1);
  if (!compiled) return kCompilation;

  const ObjectFile object(readFile(scratch.path + "/program.o"));
  if (object.staticShared > 48 << 10) {
    program.log += "error: the kernel uses " + std::to_string(object.staticShared) +
                   " bytes of static shared memory, " + "but at most 49152 are allowed\n";
    return kCompilation;
  }
  Strings link = {EMULATOR_LINKER, "-shared", "-znorelro", "-znoseparate-code", "-znoexecstack", "-o", "program.so"};
  link.insert(link.end(), {home + "/runtime.o", "program.o"});
  for (const std::string& symbol : object.undefined) {
    for (const std::string& name : dynamicArrays) {
      if (symbol == name || (symbol.rfind("_Z", 0) == 0 && symbol.find(std::to_string(name.size()) + name) != kNone))
        link.push_back("--defsym=" + symbol + "=emulatorDynamicShared");
    }
  }
  if (!run(link, scratch.path, program.log)) return kCompilation;

  const std::string library = readFile(scratch.path + "/program.so");
  emulator::Image header;
  std::memset(&header, 0, sizeof header);
  header.magic = emulator::kImageMagic;
  header.architecture = architecture;
  header.isPtx = program.isPtx;
  header.cudaVersion = 13000;
  header.bytes = library.size();
  program.image = std::string(reinterpret_cast<const char*>(&header), sizeof header) + library;
  return kSuccess;
}

Result compile(Program& program, const Strings& options) {
  int architecture = kArchitectures[0];
  bool contracts = true, onDevice = false;
  program.isPtx = true;
  Strings flags = {"-std=c++17"};
  for (const std::string& option : options) {
    const size_t equals = option.find('=');
    const std::string name = option.substr(0, equals), value = equals == kNone ? "" : option.substr(equals + 1);
    const auto is = [&](const char* full, const char* brief) { return name == full || name == brief; };
    bool known = true;
    if (is("--gpu-architecture", "-arch")) {
      program.isPtx = value.rfind("compute_", 0) == 0;
      architecture = std::atoi(value.c_str() + value.find('_') + 1);
      known = (program.isPtx || value.rfind("sm_", 0) == 0) &&
              std::count(std::begin(kArchitectures), std::end(kArchitectures), architecture);
    } else if (is("--std", "-std")) {
      flags[0] = "-std=" + value;
    } else if (is("--fmad", "-fmad")) {
      contracts = value == "true";
    } else if (is("--device-as-default-execution-space", "-default-device")) {
      onDevice = true;
    } else if (option.rfind("-D", 0) == 0) {
      flags.push_back(option);
    } else {
      // Approximate arithmetic is not emulated.
      known = is("--prec-div", "-prec-div") || is("--prec-sqrt", "-prec-sqrt")
                  ? value == "true"
                  : is("--ftz", "-ftz") && value == "false";
    }
    if (!known) {
      program.log = "error: the option " + option + " is not supported\n";
      return kInvalidOption;
    }
  }
  if (!onDevice) {
    program.log = "error: the emulator cannot tell host functions from others, and needs -default-device\n";
    return kInvalidOption;
  }
  flags.push_back(contracts ? "-ffp-contract=fast" : "-ffp-contract=off");
  try {
    return build(program, architecture, flags);
  } catch (const std::exception& failure) {
    program.log += failure.what();
    return kInternal;
  }
}

template <class T>
Result answer(const Program* program, T* out, T value) {
  if (!program) return kInvalidProgram;
  if (!out) return kInvalidInput;
  *out = value;
  return kSuccess;
}

Result copyOut(const std::string& text, size_t bytes, char* out) {
  if (!out) return kInvalidInput;
  std::memcpy(out, text.c_str(), bytes);
  return kSuccess;
}

size_t cubinSize(const Program* program) { return program && !program->isPtx ? program->image.size() : 0; }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int nvrtcVersion(int* major, int* minor) {
  if (!major || !minor) return kInvalidInput;
  *major = 13;
  *minor = 0;
  return kSuccess;
}

const char* nvrtcGetErrorString(int result) {
  switch (result) {
    case kSuccess:
      return "NVRTC_SUCCESS";
    case kInvalidInput:
      return "NVRTC_ERROR_INVALID_INPUT";
    case kInvalidProgram:
      return "NVRTC_ERROR_INVALID_PROGRAM";
    case kInvalidOption:
      return "NVRTC_ERROR_INVALID_OPTION";
    case kCompilation:
      return "NVRTC_ERROR_COMPILATION";
    case kNoNamesAfterCompilation:
      return "NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION";
    case kNoLoweredNamesBeforeCompilation:
      return "NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION";
    case kNameNotValid:
      return "NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID";
    case kInternal:
      return "NVRTC_ERROR_INTERNAL_ERROR";
    default:
      return "NVRTC_ERROR unknown";
  }
}

int nvrtcGetNumSupportedArchs(int* count) {
  if (!count) return kInvalidInput;
  *count = std::size(kArchitectures);
  return kSuccess;
}

int nvrtcGetSupportedArchs(int* architectures) {
  if (!architectures) return kInvalidInput;
  std::memcpy(architectures, kArchitectures, sizeof kArchitectures);
  return kSuccess;
}

int nvrtcCreateProgram(void** out, const char* source, const char* name, int count, const char* const* headers,
                       const char* const* names) {
  if (!out) return kInvalidProgram;
  if (!source || count < 0 || (count > 0 && (!headers || !names))) return kInvalidInput;
  auto* program = new Program;
  program->name = name && *name ? name : "default_program";
  program->source = source;
  for (int i = 0; i < count; ++i) program->headers.emplace(names[i], headers[i]);
  *out = program;
  return kSuccess;
}

int nvrtcDestroyProgram(void** program) {
  if (!program || !*program) return kInvalidProgram;
  delete static_cast<Program*>(*program);
  *program = nullptr;
  return kSuccess;
}

#define PROGRAM static_cast<Program*>(handle)

int nvrtcAddNameExpression(void* handle, const char* expression) {
  if (!handle) return kInvalidProgram;
  if (!expression) return kInvalidInput;
  if (PROGRAM->compiled) return kNoNamesAfterCompilation;
  PROGRAM->symbols.emplace(expression, "emulatorEntry" + std::to_string(PROGRAM->symbols.size()));
  return kSuccess;
}

int nvrtcCompileProgram(void* handle, int count, const char* const* options) {
  if (!handle) return kInvalidProgram;
  if (count < 0 || (count > 0 && !options)) return kInvalidInput;
  PROGRAM->compiled = true;
  return compile(*PROGRAM, Strings(options, options + count));
}

int nvrtcGetLoweredName(void* handle, const char* expression, const char** name) {
  if (!handle) return kInvalidProgram;
  if (PROGRAM->image.empty()) return kNoLoweredNamesBeforeCompilation;
  const auto found = PROGRAM->symbols.find(expression);
  return found == PROGRAM->symbols.end() ? kNameNotValid : answer(PROGRAM, name, found->second.c_str());
}

int nvrtcGetProgramLogSize(void* handle, size_t* size) {
  return answer(PROGRAM, size, handle ? PROGRAM->log.size() + 1 : 0);
}

int nvrtcGetProgramLog(void* handle, char* log) {
  return handle ? copyOut(PROGRAM->log, PROGRAM->log.size() + 1, log) : kInvalidProgram;
}

int nvrtcGetCUBINSize(void* handle, size_t* size) { return answer(PROGRAM, size, cubinSize(PROGRAM)); }

int nvrtcGetCUBIN(void* handle, char* cubin) {
  return handle ? copyOut(PROGRAM->image, cubinSize(PROGRAM), cubin) : kInvalidProgram;
}

int nvrtcGetPTXSize(void* handle, size_t* size) {
  return answer(PROGRAM, size, handle ? PROGRAM->image.size() + 1 : 0);
}

int nvrtcGetPTX(void* handle, char* ptx) {
  return handle ? copyOut(PROGRAM->image, PROGRAM->image.size() + 1, ptx) : kInvalidProgram;
}
}
#pragma GCC visibility pop
