// Feeds any bytes to one of convfuzz's parsers, which may only accept them or throw InputError.
#pragma once

#include <string_view>

namespace convfuzz {

// Aborts if what the parser accepted does not survive being written and read again.
void FeedParser(std::string_view name, std::string_view bytes);

}  // namespace convfuzz
