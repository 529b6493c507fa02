// chat_cpp MODEL: answers each line of standard input, as one conversation.

#include <treadle/engine.h>

#include <iostream>
#include <string>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: chat_cpp MODEL\n";
    return 2;
  }
  const treadle::engine::Model model(argv[1]);
  treadle::engine::Chat chat;
  for (std::string line; std::getline(std::cin, line);) {
    chat.messages.push_back({"user", line});
    treadle::engine::Stream stream = model.stream_chat(chat, {.max_tokens = 200});
    while (const auto piece = stream.next()) std::cout << piece->text << std::flush;
    std::cout << '\n';
    chat.messages.push_back({"assistant", stream.reply().text});
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
