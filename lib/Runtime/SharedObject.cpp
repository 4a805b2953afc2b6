// Loads a shared object at run time and binds its functions.

#include "LoopyDialect/Runtime/SharedObject.h"

#include <dlfcn.h>
#include <link.h>

namespace mlir::loopy::runtime {

Status SharedObject::open(std::string_view what,
                          std::initializer_list<const char *> files) {
  description = what;
  missingSymbol.clear();
  std::string firstReason;
  for (const char *file : files) {
    handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (handle)
      return {};
    const char *reason = dlerror();
    if (firstReason.empty() && reason)
      firstReason = reason;
  }
  return fail(LOOPY_NO_DEVICE, "cannot load ", what, ": ", firstReason);
}

std::string SharedObject::findLoaded(std::string_view stem,
                                     const char *otherwise) {
  std::pair<std::string_view, std::string> search = {stem, otherwise};
  auto visit = [](dl_phdr_info *object, size_t, void *data) {
    auto &[wanted, found] = *static_cast<decltype(search) *>(data);
    std::string_view path = object->dlpi_name;
    if (path.substr(path.rfind('/') + 1, wanted.size()) != wanted)
      return 0;
    found = path;
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  return search.second;
}

void *SharedObject::find(const char *symbol) const {
  return handle ? dlsym(handle, symbol) : nullptr;
}

Status SharedObject::checkBindings() const {
  if (missingSymbol.empty())
    return {};
  return fail(LOOPY_NO_DEVICE, description, " has no function '", missingSymbol,
              "'");
}

} // namespace mlir::loopy::runtime
