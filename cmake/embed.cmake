# Writes OUTPUT, a C++ file that defines the std::string_view SYMBOL as the bytes of INPUT.
file(READ "${INPUT}" bytes HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
file(WRITE "${OUTPUT}" "#include <string_view>
namespace convfuzz {
alignas(8) static const char ${SYMBOL}Bytes[] = \"${bytes}\";
extern const std::string_view ${SYMBOL}{${SYMBOL}Bytes, sizeof ${SYMBOL}Bytes - 1};
}
")
