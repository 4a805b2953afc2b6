// Loads a shared object at run time and binds its functions.

#include "LoopyDialect/Runtime/SharedObject.h"

#include <dlfcn.h>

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
