// ask_folder FOLDER [EMBEDDER RERANKER CHAT]: answers each line of standard input from a folder's .txt and .md files.
//
// An embedder finds the passages that are about the same thing as the question, a reranker reads each of those beside
// the question, and a chat model answers from the best. All three live in this process, and share its threads.

#include <treadle/engine.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <numeric>
#include <ranges>
#include <string>
#include <vector>

namespace {

using namespace treadle::engine;

constexpr std::size_t kPassageTokens = 96;
constexpr std::size_t kCandidates = 12;
constexpr std::size_t kSources = 2;

struct Passage {
  std::filesystem::path file;
  std::ptrdiff_t line = 0;
  std::string text;
  std::vector<float> vector;
};

/// Passages overlap by a third, so that a sentence which one cuts off is whole in the next.
void add_passages(const Model& embedder, const std::filesystem::path& file, std::vector<Passage>& passages) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) throw treadle::FileError("it cannot be opened");
  std::string text(std::istreambuf_iterator<char>(stream), {});
  std::erase(text, '\r');
  if (text.starts_with("\uFEFF")) text.erase(0, 3);

  const std::vector<Offsets> offsets = embedder.tokenize(text, {.add_special = false}).offsets;
  std::ptrdiff_t line = 1;
  std::size_t counted = 0;
  for (std::size_t first = 0, stop = 0; stop < offsets.size(); first += kPassageTokens * 2 / 3) {
    stop = std::min(first + kPassageTokens, offsets.size());
    const std::size_t begin = offsets[first].begin;
    line += std::count(text.data() + counted, text.data() + begin, '\n');
    counted = begin;
    passages.push_back({file, line, text.substr(begin, offsets[stop - 1].end - begin)});
  }
}

std::vector<Passage> index_folder(const Model& embedder, const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    const std::filesystem::path extension = entry.path().extension();
    if (entry.is_regular_file() && (extension == ".txt" || extension == ".md")) files.push_back(entry.path());
  }
  std::ranges::sort(files);

  std::vector<Passage> passages;
  for (const std::filesystem::path& file : files) {
    try {
      add_passages(embedder, file, passages);
    } catch (const treadle::Error& error) {
      std::cerr << "leaving out " << file.string() << ": " << error.what() << '\n';
    }
  }
  if (passages.empty()) throw treadle::ValueError(folder.string() + " holds no text in .txt or .md files");

  std::vector<std::string> texts;
  for (const Passage& passage : passages) texts.push_back(passage.text);
  std::vector<std::vector<float>> vectors = embedder.embed(texts, {.truncate = true, .normalize = true});
  for (std::size_t at = 0; at < passages.size(); ++at) passages[at].vector = std::move(vectors[at]);
  return passages;
}

/// The vectors have a length of 1, so their dot product is the cosine of their angle.
std::vector<const Passage*> nearest(const std::vector<Passage>& passages, const std::vector<float>& vector) {
  std::vector<std::pair<float, const Passage*>> scored;
  for (const Passage& passage : passages) {
    scored.emplace_back(std::inner_product(vector.begin(), vector.end(), passage.vector.begin(), 0.0F), &passage);
  }
  std::ranges::sort(scored, std::greater());
  std::vector<const Passage*> best;
  for (std::size_t at = 0; at < std::min(kCandidates, scored.size()); ++at) best.push_back(scored[at].second);
  return best;
}

std::vector<const Passage*> find_sources(const Model& embedder, const Model& reranker,
                                         const std::vector<Passage>& passages, const std::string& question) {
  const std::vector<float> vector = embedder.embed({&question, 1}, {.normalize = true}).front();
  const std::vector<const Passage*> candidates = nearest(passages, vector);
  std::vector<std::string> texts;
  for (const Passage* passage : candidates) texts.push_back(passage->text);

  std::vector<const Passage*> sources;
  for (const Ranked& ranked : reranker.rerank(question, texts, {.truncate = true})) {
    if (sources.size() < kSources) sources.push_back(candidates[ranked.index]);
  }
  return sources;
}

void answer(const Model& writer, const std::vector<const Passage*>& sources, const std::string& question) {
  // The best comes last, next to the question.
  std::string message;
  for (const auto& source : std::views::reverse(sources)) message += source->text + "\n\n";
  message += "Answer briefly from the text above. " + question;

  const auto print = [](const Piece& piece) { std::cout << piece.text << std::flush; };
  writer.chat({.messages = {{"user", message}}}, {.max_tokens = 100, .temperature = 0, .on_piece = print});
  std::cout << '\n';
  for (const Passage* source : sources) std::cout << "  from " << source->file.string() << ':' << source->line << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 5) {
    std::cerr << "usage: ask_folder FOLDER [EMBEDDER RERANKER CHAT]\n";
    return 2;
  }
  const bool is_named = argc == 5;
  const Model embedder(is_named ? argv[2] : "sentence-transformers/all-MiniLM-L6-v2", {.task = Task::embed});
  const std::vector<Passage> passages = index_folder(embedder, argv[1]);
  const Model reranker(is_named ? argv[3] : "cross-encoder/ms-marco-MiniLM-L6-v2", {.task = Task::rerank});
  const Model writer(is_named ? argv[4] : "HuggingFaceTB/SmolLM2-135M-Instruct");

  for (std::string question; std::getline(std::cin, question);) {
    if (!question.empty()) answer(writer, find_sources(embedder, reranker, passages, question), question);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
