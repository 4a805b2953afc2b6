// Loads a shared object at run time and binds its functions.

#ifndef LOOPYDIALECT_RUNTIME_SHAREDOBJECT_H
#define LOOPYDIALECT_RUNTIME_SHAREDOBJECT_H

#include "LoopyDialect/Runtime/Status.h"

#include <initializer_list>

namespace mlir::loopy::runtime {

/// A shared object. It is never unloaded, as drivers leave threads running.
class SharedObject {
public:
  /// Opens the first of `files` that loads. Otherwise fails with
  /// `LOOPY_NO_DEVICE` and "cannot load `what`: ...".
  Status open(std::string_view what, std::initializer_list<const char *> files);

  /// The path of a loaded object whose file's name starts with `stem`, wherever
  /// its loader found it, or else `otherwise`.
  static std::string findLoaded(std::string_view stem, const char *otherwise);

  /// The address of a symbol, or null.
  void *find(const char *symbol) const;

  /// Points `function` at a symbol. `checkBindings` reports a missing one.
  template <typename Pointer>
  void bind(const char *symbol, Pointer &function) {
    function = reinterpret_cast<Pointer>(find(symbol));
    if (!function && missingSymbol.empty())
      missingSymbol = symbol;
  }

  /// The same for a function that old versions lack, which is then null.
  template <typename Pointer>
  void bindIfPresent(const char *symbol, Pointer &function) const {
    function = reinterpret_cast<Pointer>(find(symbol));
  }

  Status checkBindings() const;

private:
  void *handle = nullptr;
  std::string description;
  std::string missingSymbol;
};

} // namespace mlir::loopy::runtime

#endif
