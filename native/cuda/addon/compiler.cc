#include "compiler.h"

#include "libraries.h"

namespace sw::cuda {
namespace {

std::vector<const char*> pointers(const std::vector<std::string>& strings) {
  std::vector<const char*> result;
  for (const std::string& string : strings) result.push_back(string.c_str());
  return result;
}

struct OwnedProgram {
  nvrtcProgram handle = nullptr;
  ~OwnedProgram() {
    if (handle) nvrtc().nvrtcDestroyProgram(&handle);
  }

  template <class Size, class Get>
  std::string read(Size size, Get get) const {
    size_t bytes = 0;
    check(size(handle, &bytes));
    std::string result(bytes, '\0');
    if (bytes > 0) check(get(handle, result.data()));
    return result;
  }
};

}  // namespace

Compiled compile(const Compilation& compilation) {
  const Nvrtc& api = nvrtc();
  const auto names = pointers(compilation.names), texts = pointers(compilation.texts);
  const auto options = pointers(compilation.options);
  require(!names.empty() && names.size() == texts.size(), "a program needs a text for each name, and at least one");
  OwnedProgram program;
  check(api.nvrtcCreateProgram(&program.handle, texts[0], names[0], static_cast<int>(names.size() - 1),
                               texts.data() + 1, names.data() + 1));
  check(api.nvrtcAddNameExpression(program.handle, compilation.expression.c_str()));
  const nvrtcResult status = api.nvrtcCompileProgram(program.handle, static_cast<int>(options.size()), options.data());
  if (status != NVRTC_SUCCESS) {
    const std::string log = program.read(api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
    throw Failure(api.nvrtcGetErrorString(status), log.c_str());
  }
  const char* symbol = nullptr;
  check(api.nvrtcGetLoweredName(program.handle, compilation.expression.c_str(), &symbol));
  std::string image = program.read(api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
  if (image.empty()) image = program.read(api.nvrtcGetPTXSize, api.nvrtcGetPTX);
  return {image, symbol};
}

std::vector<int> supportedArchitectures() {
  int count = 0;
  check(nvrtc().nvrtcGetNumSupportedArchs(&count));
  std::vector<int> architectures(count);
  check(nvrtc().nvrtcGetSupportedArchs(architectures.data()));
  return architectures;
}

}  // namespace sw::cuda
