// Writes the C header of a compiled library.

#include "Header.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

extern "C" const char loopyRuntimeHeader[], loopyRuntimeHeaderEnd[];

namespace mlir::loopy {

using runtime::Argument;
using runtime::concat;
using runtime::DType;
using runtime::Signature;

constexpr std::string_view typeDefinitions = R"(
#ifndef LOOPY_ELEMENT_TYPES
#define LOOPY_ELEMENT_TYPES
#ifdef __cplusplus
#include <complex>
typedef std::complex<float> loopy_complex64;
typedef std::complex<double> loopy_complex128;
#else
#include <stdbool.h>
typedef float _Complex loopy_complex64;
typedef double _Complex loopy_complex128;
#endif
// 16-bit floats are passed as their bits.
typedef uint16_t loopy_float16;
typedef uint16_t loopy_bfloat16;
#endif
)";

/// `name`, with a code for each character that C does not allow.
static std::string toIdentifier(std::string_view name) {
  std::string text;
  for (char c : name) {
    if (llvm::isAlpha(c) || c == '_' || (llvm::isDigit(c) && !text.empty()))
      text += c;
    else
      text += "x" + llvm::toHex(llvm::StringRef(&c, 1));
  }
  return text;
}

/// No keyword or standard macro ends in one underscore.
static std::string getParameterName(const Argument &argument) {
  return toIdentifier(argument.name) + "_";
}

static std::string getTypeName(const DType &type) {
  if (type.isInteger())
    return concat(type.name, "_t");
  if (type.name == "bool")
    return "bool";
  if (type.name == "float32" || type.name == "float64")
    return type.bytes == sizeof(float) ? "float" : "double";
  return concat("loopy_", type.name);
}

static std::string describe(const Argument &argument,
                            const std::vector<std::string> &names) {
  std::string text =
      concat(toIdentifier(argument.name), ": ", argument.type->name);
  if (!argument.isArray)
    return text;
  std::vector<std::string> shape;
  for (const std::optional<runtime::Expr> &extent : argument.shape)
    shape.push_back(extent ? extent->print(names) : "?");
  std::vector<std::string> strides;
  for (const runtime::Expr &stride : argument.strides)
    strides.push_back(stride.print(names));
  text += concat("[", llvm::join(shape, ", "), "]");
  if (!strides.empty() && strides != std::vector<std::string>{"1"})
    text += concat(", strides [", llvm::join(strides, ", "), "]");
  if (std::string offset = argument.offset.print(names); offset != "0")
    text += ", offset " + offset;
  if (!argument.isOutput)
    return text + ", input";
  return text + (argument.isInput ? ", input and output" : ", output");
}

static void printComment(const Signature &kernel, std::string_view target,
                         llvm::raw_ostream &os) {
  std::vector<std::string> names;
  for (const Argument &argument : kernel.arguments)
    names.push_back(toIdentifier(argument.name));
  os << "/// Runs kernel " << toIdentifier(kernel.name) << " on the " << target
     << " target. `options` may be null.\n";
  for (const Argument &argument : kernel.arguments)
    os << "///   " << describe(argument, names) << '\n';
  for (const runtime::Expr &assumption : kernel.assumptions)
    os << "///   assumes " << assumption.print(names) << '\n';
}

static void printFunction(const Signature &kernel, size_t position,
                          llvm::raw_ostream &os) {
  std::string parameters;
  std::string list;
  for (const Argument &argument : kernel.arguments) {
    std::string name = getParameterName(argument);
    std::string type = getTypeName(*argument.type);
    if (!argument.isArray) {
      parameters += concat("    ", type, " ", name, ",\n");
      list += concat("      {&", name, ", sizeof ", name, "},\n");
      continue;
    }
    parameters += concat(argument.isOutput ? "    " : "    const ", type, " *",
                         name, ",\n");
    std::string bytes = "LOOPY_UNKNOWN_SIZE";
    if (argument.hasUnknownExtent()) {
      parameters += concat("    size_t ", name, "elements,\n");
      bytes = concat(name, "elements * sizeof *", name);
    }
    list += concat("      {", name, ", ", bytes, "},\n");
  }
  os << "static inline loopy_status " << toIdentifier(kernel.name) << "_run(\n"
     << parameters << "    const loopy_options *options) {\n";
  if (list.empty())
    os << "  const loopy_argument *arguments = NULL;\n";
  else
    os << "  const loopy_argument arguments[] = {\n" << list << "  };\n";
  os << "  return loopy_call(" << getLibraryFunctionName(kernel.name) << "(), "
     << position << ", arguments, " << kernel.arguments.size()
     << ", options);\n}\n";
}

static void printUncheckedFunction(const Signature &kernel,
                                   llvm::raw_ostream &os) {
  std::vector<std::string> parameters, addresses;
  for (const Argument &argument : kernel.arguments) {
    std::string name = getParameterName(argument);
    parameters.push_back(concat(
        argument.isArray && !argument.isOutput ? "\n    const " : "\n    ",
        getTypeName(*argument.type), argument.isArray ? " *" : " ", name));
    addresses.push_back("&" + name);
  }
  if (kernel.arguments.empty()) {
    parameters = {"void"};
    addresses = {"NULL"};
  }
  std::string entry = getUncheckedEntryName(kernel.name);
  os << "\n#ifdef __cplusplus\nextern \"C\"\n#endif\nvoid " << entry
     << "(const void *const *addresses);\n\n"
     << "/// The same in this thread, for arguments that are known to be "
        "right.\n"
     << "static inline void " << toIdentifier(kernel.name) << "_run_unchecked("
     << llvm::join(parameters, ",") << ") {\n  const void *addresses[] = {"
     << llvm::join(addresses, ", ") << "};\n  " << entry << "(addresses);\n}\n";
}

std::string getUncheckedEntryName(std::string_view kernel) {
  return toIdentifier(kernel) + "_enter_unchecked";
}

std::string getLibraryFunctionName(std::string_view kernel) {
  return toIdentifier(kernel) + "_get_library";
}

std::string printHeader(const runtime::Description &description,
                        const std::set<std::string> &standalone) {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << "// Generated by loopy-compile. The kernels follow the general API.\n\n"
     << llvm::StringRef(loopyRuntimeHeader,
                        loopyRuntimeHeaderEnd - loopyRuntimeHeader)
     << "\n#if LOOPY_FORMAT_VERSION != " << LOOPY_FORMAT_VERSION
     << "\n#error \"headers from different versions of "
        "loopy-compile\"\n#endif\n"
     << typeDefinitions;
  for (auto [position, kernel] : llvm::enumerate(description.kernels)) {
    std::string guard = "LOOPY_KERNEL_" + toIdentifier(kernel.name);
    os << "\n#ifndef " << guard << "\n#define " << guard
       << "\n\n#ifdef __cplusplus\nextern \"C\"\n#endif\nloopy_library *"
       << getLibraryFunctionName(kernel.name) << "(void);\n\n";
    printComment(kernel, description.target, os);
    printFunction(kernel, position, os);
    if (standalone.count(kernel.name))
      printUncheckedFunction(kernel, os);
    os << "\n#endif\n";
  }
  return text;
}

} // namespace mlir::loopy
