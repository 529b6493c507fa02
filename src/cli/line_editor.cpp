#include "cli/line_editor.h"

#include <histedit.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <clocale>
#include <cstdio>
#include <new>
#include <string_view>

#include "base/environment.h"
#include "base/file_descriptor.h"

namespace treadle::cli {
namespace {

constexpr int kHistoryEntries = 1000;

// Once asked to, a terminal brackets what is pasted, so that its line ends need not be taken for the Enter key.
constexpr const char* kMarkPastes = "\x1B[?2004h";
constexpr const char* kStopMarkingPastes = "\x1B[?2004l";
constexpr const wchar_t* kPasteStart = L"\x1B[200~";
constexpr std::wstring_view kPasteEnd = L"\x1B[201~";

// What Ctrl-C sets: as a key while a line is edited, and as a signal at any other time.
bool abandoned = false;
std::atomic<bool> interrupted = false;
/// Whether keys were waiting when the prompt was shown.
bool typed_ahead = false;

const char* first_prompt(EditLine* /*editor*/) { return "> "; }
const char* later_prompt(EditLine* /*editor*/) { return ". "; }

unsigned char abandon_line(EditLine* editor, wint_t /*key*/) {
  abandoned = true;
  el_push(editor, "\n");
  return CC_NORM;
}

/// A Ctrl-D that was typed during a reply arrives as NUL, as Ctrl-Space does.
unsigned char end_if_typed_ahead(EditLine* editor, wint_t /*key*/) {
  const LineInfoW* const line = el_wline(editor);
  return typed_ahead && line->lastchar == line->buffer ? CC_EOF : CC_NORM;
}

unsigned char insert_paste(EditLine* editor, wint_t /*key*/) {
  std::wstring text;
  wchar_t previous = 0;
  for (wchar_t key = 0; !text.ends_with(kPasteEnd); previous = key) {
    if (el_wgetc(editor, &key) != 1) return CC_ERROR;
    // libedit has the terminal swap CR and LF, so this is the second half of a CRLF.
    if (key == L'\r' && previous == L'\n') continue;
    text += key == L'\r' ? L'\n' : key;
  }
  text.resize(text.size() - kPasteEnd.size());
  el_winsertstr(editor, text.c_str());
  return CC_REFRESH;
}

/// The terminal, even if the output and the log go elsewhere.
std::FILE* open_screen() {
  std::FILE* const screen = ::fdopen(::dup(::isatty(STDERR_FILENO) != 0 ? STDERR_FILENO : STDIN_FILENO), "w");
  if (screen == nullptr) fail_with_errno("write a prompt to", "-");
  return screen;
}

EditLine* open_editor(std::FILE* screen) {
  // Messages are UTF-8 whatever the user's locale is, and in the "C" locale libedit would drop all but ASCII.
  if (std::setlocale(LC_CTYPE, "C.UTF-8") == nullptr) std::setlocale(LC_CTYPE, "");
  return el_init("treadle", stdin, screen, stderr);
}

void bind_keys(EditLine* editor) {
  const auto bind = [&](const wchar_t* keys, const wchar_t* action) {
    el_wset(editor, EL_BIND, keys, action, nullptr);
  };
  el_set(editor, EL_EDITOR, "emacs");
  bind(L"^R", L"em-inc-search-prev");
  bind(L"^W", L"ed-delete-prev-word");
  bind(L"\x1B[3~", L"ed-delete-next-char");
  bind(L"\x1B[1;5C", L"em-next-word");
  bind(L"\x1B[1;5D", L"ed-prev-word");
  el_source(editor, nullptr);

  // After ~/.editrc, whose choice of vi keys would undo them.
  const auto bind_own = [&](const wchar_t* keys, const wchar_t* name, unsigned char (*action)(EditLine*, wint_t)) {
    el_wset(editor, EL_ADDFN, name, name, action);
    bind(keys, name);
  };
  bind_own(kPasteStart, L"insert-paste", insert_paste);
  bind_own(L"^@", L"end-if-typed-ahead", end_if_typed_ahead);
  bind_own(L"^C", L"abandon-line", abandon_line);
  // As a key, Ctrl-C is seen in its turn. As a signal, it would be missed unless libedit were waiting just then.
  el_set(editor, EL_SETTY, "-d", "-intr", "intr=", nullptr);
}

}  // namespace

LineEditor::LineEditor()
    : screen_(open_screen(), std::fclose),
      history_(history_init(), history_end),
      editor_(open_editor(screen_.get()), el_end) {
  if (!history_ || !editor_) throw std::bad_alloc();
  HistEvent event{};
  history(history_.get(), &event, H_SETSIZE, kHistoryEntries);
  history(history_.get(), &event, H_SETUNIQUE, 1);
  el_set(editor_.get(), EL_HIST, history, history_.get());
  // It then follows the window's size, and restores the terminal when the program is suspended or ended.
  el_set(editor_.get(), EL_SIGNAL, 1);
  bind_keys(editor_.get());

  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGINT, &action, &earlier_action_);
}

LineEditor::~LineEditor() { ::sigaction(SIGINT, &earlier_action_, nullptr); }

std::optional<std::string> LineEditor::read() {
  std::string entry;
  while (true) {
    const std::optional<std::string> line = read_line(!entry.empty());
    if (abandoned || (interrupted && !line)) {
      entry.clear();
      continue;
    }
    if (!line) return std::nullopt;
    entry += *line;
    if (!line->ends_with('\\')) break;
    entry.back() = '\n';
  }
  HistEvent event{};
  if (!entry.empty()) history(history_.get(), &event, H_ENTER, entry.c_str());
  return entry;
}

bool LineEditor::is_interrupted() { return interrupted; }

std::optional<std::string> LineEditor::read_line(bool continues) {
  el_set(editor_.get(), EL_PROMPT, continues ? later_prompt : first_prompt);
  // Before the prompt shows, so that no key that answers it is taken by the terminal's own line editing.
  el_set(editor_.get(), EL_PREP_TERM, 1);
  int waiting = 0;
  typed_ahead = ::ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0;
  abandoned = false;
  interrupted = false;
  set_mode(kMarkPastes);
  int length = 0;
  const char* const typed = el_gets(editor_.get(), &length);
  if (typed == nullptr) std::fputc('\n', screen_.get());
  set_mode(kStopMarkingPastes);

  if (typed == nullptr) return std::nullopt;
  std::string line = typed;
  if (line.ends_with('\n')) line.pop_back();
  return line;
}

void LineEditor::set_mode(const char* sequence) const {
  if (environment("TERM").value_or("dumb") != "dumb") std::fputs(sequence, screen_.get());
  std::fflush(screen_.get());
}

}  // namespace treadle::cli
