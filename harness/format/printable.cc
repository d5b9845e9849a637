#include "harness/format/printable.h"

#include <fmt/format.h>

namespace convfuzz {

std::string Printable(std::string_view text, std::string_view indent) {
  std::string printable;
  for (const char c : text.substr(0, text.find_last_not_of('\n') + 1)) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '\n') {
      printable += '\n';
      printable += indent;
    } else if ((byte < ' ' && c != '\t') || byte == 0x7f) {
      printable += fmt::format("\\x{:02x}", byte);
    } else {
      printable += c;
    }
  }
  return printable;
}

}  // namespace convfuzz
