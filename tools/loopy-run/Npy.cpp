// Reads and writes NumPy's .npy format.

#include "Npy.h"

#include <algorithm>
#include <charconv>
#include <istream>
#include <ostream>
#include <sstream>

namespace mlir::loopy::runtime {
namespace {

using Kind = DType::Kind;

constexpr std::string_view magic = "\x93NUMPY";

/// NumPy's letter for each kind. Packages that add `bfloat16` save it as void.
constexpr std::pair<char, Kind> kindLetters[] = {
    {'b', Kind::Bool},  {'i', Kind::Signed},  {'u', Kind::Unsigned},
    {'f', Kind::Float}, {'c', Kind::Complex}, {'V', Kind::BFloat}};

/// The codes of C's types, which NumPy reads too, and what they stand for.
constexpr std::pair<std::string_view, std::string_view> typeCodes[] = {
    {"?", "b1"}, {"b", "i1"}, {"B", "u1"}, {"h", "i2"}, {"H", "u2"},
    {"i", "i4"}, {"I", "u4"}, {"l", "i8"}, {"L", "u8"}, {"q", "i8"},
    {"Q", "u8"}, {"p", "i8"}, {"P", "u8"}, {"n", "i8"}, {"N", "u8"},
    {"e", "f2"}, {"f", "f4"}, {"d", "f8"}, {"F", "c8"}, {"D", "c16"}};

struct Header {
  std::optional<std::string> descriptor;
  std::optional<bool> fortranOrder;
  std::optional<Shape> shape;
};

/// Parses the Python dictionary that a file starts with.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : rest(text) {}

  Status parse(Header &header) {
    bool valid = consume("{");
    while (valid && !consume("}")) {
      std::optional<std::string> key = parseString();
      valid = key && consume(":");
      if (key == "descr" && consume("["))
        return invalid("it holds records, not numbers");
      valid = valid && parseValue(*key, header);
      consume(",");
    }
    if (!valid || !header.descriptor || !header.fortranOrder || !header.shape)
      return invalid("its header is malformed");
    return {};
  }

private:
  bool consume(std::string_view token) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\n"), rest.size()));
    if (rest.substr(0, token.size()) != token)
      return false;
    rest.remove_prefix(token.size());
    return true;
  }

  std::optional<std::string> parseString() {
    bool single = consume("'");
    if (!single && !consume("\""))
      return std::nullopt;
    size_t end = rest.find(single ? '\'' : '"');
    if (end == std::string_view::npos)
      return std::nullopt;
    std::string text(rest.substr(0, end));
    rest.remove_prefix(end + 1);
    return text;
  }

  bool parseShape(Shape &shape) {
    if (!consume("("))
      return false;
    while (!consume(")")) {
      int64_t &extent = shape.emplace_back();
      auto [end, error] =
          std::from_chars(rest.data(), rest.data() + rest.size(), extent);
      if (error != std::errc() || extent < 0)
        return false;
      rest.remove_prefix(static_cast<size_t>(end - rest.data()));
      // Python 2 marks long integers.
      consume("L");
      consume(",");
    }
    return true;
  }

  bool parseValue(const std::string &key, Header &header) {
    if (key == "descr")
      return (header.descriptor = parseString()).has_value();
    if (key == "fortran_order")
      return header.fortranOrder.emplace(consume("True")) || consume("False");
    return key == "shape" && parseShape(header.shape.emplace());
  }

  std::string_view rest;
};

/// Reads a stream of known length, and never allocates more than that.
class Reader {
public:
  explicit Reader(std::istream &in) : in(in) {
    in.seekg(0, std::ios::end);
    left = static_cast<size_t>(std::max<std::streamoff>(in.tellg(), 0));
    in.seekg(0);
  }

  Status require(size_t bytes) const {
    if (bytes > left)
      return invalid("it is truncated: ", bytes - left, " bytes are missing");
    return {};
  }

  Status read(char *data, size_t bytes) {
    left -= bytes;
    if (!in.read(data, static_cast<std::streamsize>(bytes)))
      return invalid("reading it failed");
    return {};
  }

  Status read(size_t bytes, std::string &text) {
    LOOPY_TRY(require(bytes));
    text.resize(bytes);
    return read(text.data(), bytes);
  }

private:
  std::istream &in;
  size_t left;
};

Status readHeader(Reader &reader, Header &header) {
  std::string text;
  if (reader.read(magic.size(), text).failed() || text != magic)
    return invalid("it is not a .npy file");
  LOOPY_TRY(reader.read(2, text));
  int version = static_cast<unsigned char>(text[0]);
  if (version < 1 || version > 3)
    return invalid("it has .npy version ", version, ", not 1, 2 or 3");
  LOOPY_TRY(reader.read(version == 1 ? 2 : 4, text));
  size_t length = 0;
  for (size_t i = text.size(); i-- > 0;)
    length = (length << 8) | static_cast<unsigned char>(text[i]);
  LOOPY_TRY(reader.read(length, text));
  return HeaderParser(text).parse(header);
}

Status parseDescriptor(std::string_view descriptor, const DType *&type,
                       bool &bigEndian) {
  std::string_view code = descriptor;
  bigEndian = code.substr(0, 1) == ">";
  if (code.find_first_of("<>|=") == 0)
    code.remove_prefix(1);
  if (code.substr(0, 1) == "O")
    return invalid("it holds pickled objects, which are never loaded");
  for (auto [letter, meaning] : typeCodes)
    if (code == letter)
      code = meaning;
  type = DType::find(code);
  for (auto [letter, kind] : kindLetters)
    for (unsigned bytes : {1U, 2U, 4U, 8U, 16U})
      if (code == concat(std::string(1, letter), bytes))
        type = DType::find(kind, bytes);
  if (!type)
    return invalid("its type '", descriptor, "' is not supported");
  return {};
}

void swapBytes(const Array &array) {
  size_t width =
      array.type->bytes / (array.type->kind == Kind::Complex ? 2 : 1);
  for (char *part = array.at(0); part != array.at(array.size()); part += width)
    std::reverse(part, part + width);
}

Status convertFromFortranOrder(Array &array) {
  Layout layout = {array.shape, {}, 0, array.buffer.bytes};
  int64_t stride = 1;
  for (int64_t extent : array.shape) {
    layout.strides.push_back(stride);
    stride *= extent;
  }
  Buffer stored = array.buffer;
  LOOPY_TRY(Array::create(*array.type, layout.shape, array));
  array.gather(layout, stored.data.get());
  return {};
}

} // namespace

Status readNpy(std::istream &in, Array &array) {
  // A pipe does not tell its length.
  std::stringstream whole;
  bool canSeek = in.tellg() >= 0;
  if (!canSeek) {
    whole << in.rdbuf();
    whole.clear();
  }
  Reader reader(canSeek ? in : whole);
  Header header;
  LOOPY_TRY(readHeader(reader, header));
  const DType *type = nullptr;
  bool bigEndian = false;
  LOOPY_TRY(parseDescriptor(header.descriptor.value_or(""), type, bigEndian));
  Shape shape = header.shape.value_or(Shape());
  LOOPY_TRY(reader.require(getDenseBytes(*type, shape).value_or(0)));
  LOOPY_TRY(Array::create(*type, shape, array));
  LOOPY_TRY(reader.read(array.at(0), array.buffer.bytes));
  if (bigEndian)
    swapBytes(array);
  if (header.fortranOrder == true && array.size() > 0)
    return convertFromFortranOrder(array);
  return {};
}

Status writeNpy(std::ostream &out, const Array &array) {
  Array stored = array;
  if (array.type->kind == Kind::BFloat)
    LOOPY_TRY(array.convert(*DType::find("float32"), stored));
  std::string header = "{'descr': '<";
  for (auto [letter, kind] : kindLetters)
    if (kind == stored.type->kind)
      header += letter;
  header += concat(stored.type->bytes, "', 'fortran_order': False, 'shape': (");
  for (int64_t extent : stored.shape)
    header += concat(extent, ",");
  header += ")}";
  // The version and the length come before the header, and a newline after it.
  constexpr size_t alignment = 64;
  size_t unpadded = magic.size() + 4 + header.size() + 1;
  header.append(-unpadded % alignment, ' ').append("\n");
  out << magic << '\1' << '\0' << static_cast<char>(header.size() & 0xff)
      << static_cast<char>(header.size() >> 8) << header;
  out.write(stored.at(0), static_cast<std::streamsize>(stored.buffer.bytes));
  return {};
}

} // namespace mlir::loopy::runtime
