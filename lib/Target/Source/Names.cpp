// Turns the user's names into identifiers that are legal in every C dialect.

#include "Names.h"

#include "Language.h"

#include "mlir/IR/Location.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::loopy::source {

/// Keywords, built-in names and object-like macros of C, C++, CUDA, HIP and
/// OpenCL C, and the library names that emitted code uses.
constexpr StringLiteral reservedWords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch "
    "char class co_await co_return co_yield compl concept const const_cast "
    "consteval constexpr constinit continue decltype default defined delete do "
    "double dynamic_cast else enum explicit export extern false float for "
    "friend goto if inline int long mutable namespace new noexcept not not_eq "
    "nullptr operator or or_eq private protected public register "
    "reinterpret_cast requires restrict return short signed sizeof static "
    "static_assert static_cast struct switch template this thread_local throw "
    "true try typedef typeid typename typeof typeof_unqual union unsigned "
    "using virtual void volatile while xor xor_eq "
    "blockDim blockIdx gridDim threadIdx warpSize longlong make_char "
    "make_double make_float make_int make_longlong make_short "
    "atomicAdd atomicAnd atomicMax atomicMin atomicOr atomicXor "
    "barrier constant generic get_group_id get_local_id get_local_size "
    "get_num_groups global half kernel local pipe read_only read_write uchar "
    "uint ulong uniform ushort vec_step vload vstore write_only "
    "errno free i386 linux math_errhandling stderr stdin stdout unix "
    "BUFSIZ EOF INFINITY MAXFLOAT NAN NULL NFDBITS NZERO SNAN SNANF SNANL "
    "WCONTINUED WEXITED WNOHANG WNOWAIT WSTOPPED WUNTRACED";

/// Words that are also reserved with a vector width after them.
constexpr StringLiteral vectorWords =
    "bool char double float half int long longlong make_char make_double "
    "make_float make_int make_longlong make_short short uchar uint ulong "
    "ushort vload vstore";

/// What the included headers declare, or a compiler knows as a built-in, beyond
/// the math functions. A variable may hide these, but no function redefine
/// them.
constexpr StringLiteral libraryFunctions =
    "abort abs aligned_alloc alloca atexit atof atoi atol atoll bcmp bcopy "
    "bsearch bzero cabs calloc carg cimag clock conj creal difftime div "
    "drand48 drem exit exp10 ffs finite fork frexp gamma getenv index "
    "initstate j0 j1 jn labs ldiv llabs lldiv lrand48 main malloc max memchr "
    "memcmp memcpy memmove memset min mktime modf nan norm printf pselect puts "
    "qsort rand random realloc realpath remove remquo rename rewind rindex "
    "scalb scanf select setenv setstate signgam significand sincos srand "
    "srandom std strcat strcmp strcpy strlen system time tolower toupper "
    "valloc y0 y1 yn";

static llvm::StringSet<> splitWords(StringRef text) {
  llvm::StringSet<> words;
  for (StringRef word : llvm::split(text, ' '))
    words.insert(word);
  return words;
}

/// Whether `name` has the shape of a header's macro: `INT_MAX`, `M_PIf`.
static bool looksLikeMacro(StringRef name) {
  auto [head, tail] = name.split('_');
  if (tail.empty() || !llvm::isUpper(head.front()))
    return false;
  if (head == "M")
    return llvm::isUpper(tail.front()) || tail.contains('_');
  return head.size() > 1 && llvm::none_of(name, llvm::isLower);
}

/// Whether a suffix cannot make `name` safe.
static bool hasReservedPrefix(StringRef name) {
  for (StringRef prefix : {"_", "loopy_", "cl_", "atomic_", "atom_"})
    if (name.starts_with(prefix))
      return true;
  for (StringRef prefix : {"cuda", "hip"})
    if (name.starts_with(prefix) && name.size() > prefix.size() &&
        llvm::isUpper(name[prefix.size()]))
      return true;
  return llvm::isDigit(name.front()) || looksLikeMacro(name);
}

static bool isReservedWord(StringRef name) {
  static const llvm::StringSet<> words = splitWords(reservedWords);
  static const llvm::StringSet<> vectors = splitWords(vectorWords);
  if (words.contains(name) || name == "dim3")
    return true;
  StringRef stem = name.rtrim("0123456789");
  if (stem != name && vectors.contains(stem))
    return true;
  bool isTypeName = name.ends_with("_t") && name.size() > 5;
  return isTypeName || !getMathFunctionStem(name).empty();
}

StringRef getUserName(Value value) {
  auto name = dyn_cast<NameLoc>(value.getLoc());
  return name ? name.getName().getValue() : StringRef();
}

std::string legalizeName(StringRef name) {
  std::string legal = name.empty() ? "v" : name.str();
  for (char &c : legal)
    if (!llvm::isAlnum(c))
      c = '_';
  if (hasReservedPrefix(legal))
    return (legal.front() == '_' ? "v" : "v_") + legal;
  return isReservedWord(legal) ? legal + "_" : legal;
}

std::string legalizeFunctionName(StringRef name) {
  static const llvm::StringSet<> functions = splitWords(libraryFunctions);
  std::string legal = legalizeName(name);
  return functions.contains(legal) ? legal + "_" : legal;
}

std::string NameTable::claim(StringRef name) {
  std::string legal = legalizeName(name);
  bool isTaken =
      visible.contains(legal) || (legal != name && userNames.contains(legal));
  return isTaken ? claimNumbered(legal) : record(legal);
}

std::string NameTable::invent(StringRef stem) {
  std::string legal = legalizeName(stem);
  bool isTaken = visible.contains(legal) || userNames.contains(legal);
  return isTaken ? claimNumbered(legal) : record(legal);
}

void NameTable::closeScope() {
  for (; claimed.size() > scopeStarts.back(); claimed.pop_back())
    visible.erase(claimed.back());
  scopeStarts.pop_back();
}

std::string NameTable::claimNumbered(const std::string &stem) {
  unsigned &number = lastNumber[stem];
  std::string prefix = stem.back() == '_' ? stem : stem + "_";
  std::string name;
  do
    name = legalizeName(prefix + std::to_string(++number));
  while (visible.contains(name) || userNames.contains(name));
  return record(name);
}

std::string NameTable::record(std::string name) {
  visible.insert(name);
  claimed.push_back(name);
  return name;
}

} // namespace mlir::loopy::source
