#pragma once

// The two ways in which a vocabulary of text spells raw bytes.

#include <optional>
#include <string>
#include <string_view>

namespace treadle {

/// GPT-2's alphabet: a printable Latin-1 byte is that character, and the other bytes are U+0100 onwards, in order.
std::string to_byte_alphabet(std::string_view bytes);

/// The reverse, or nothing if the text has a character from outside the alphabet.
std::optional<std::string> from_byte_alphabet(std::string_view text);

/// SentencePiece's token for a byte, such as "<0x0A>".
std::string to_byte_token(unsigned char byte);

/// The reverse, or nothing for any other token.
std::optional<char> from_byte_token(std::string_view spelling);

}  // namespace treadle
