"""scripts/generate-docs."""

import subprocess
import sys
from pathlib import Path

import pytest
from generated_docs import DocsError
from generated_docs.api import api_page
from generated_docs.ops import ops_page

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/generate-docs"

HEADER = """\
#pragma once

// Things to count.

#include <vector>

namespace treadle {

class Hidden;

/// a * b < c, as `a * b`:
///     twice(a)
int twice(int a);
int thrice(int a);
/// Another contract.
inline int longer(int a) {
  return secret_body(a);
}

/// A counter.
class Counter {
 public:
  /// Its value.
  int value() const {
    return secret_member_;
  }

 private:
  struct Inner {
    int secret_field;
  };

 protected:
  void bump();

 private:
  int secret_member_{0};
};

// ---- Sums. All are exact. ----

int sum(int a, int b);

}  // namespace treadle
"""

PAGE = """\
## treadle/count.h

Things to count.

```cpp
int twice(int a);
int thrice(int a);
```

a \\* b \\< c, as `a * b`:

    twice(a)

```cpp
inline int longer(int a);
```

Another contract.

```cpp
class Counter {
 public:
  /// Its value.
  int value() const;

 protected:
  void bump();
};
```

A counter.

### Sums

All are exact.

```cpp
int sum(int a, int b);
```
"""


def page_of(folder, header):
    (folder / "treadle").mkdir()
    (folder / "treadle/count.h").write_text(header)
    return api_page(folder)


def test_the_reference_has_each_contract_and_no_implementation(tmp_path):
    page = page_of(tmp_path, HEADER)
    assert page[page.index("## treadle/count.h") :] == PAGE


def test_a_header_in_c_keeps_its_members_and_its_constants(tmp_path):
    code = "#define MOST 3\ntypedef struct pair {\n  int first;\n} pair;\n"
    guarded = f'#ifdef __cplusplus\nextern "C" {{\n#endif\n\n/// Two.\n{code}\n#ifdef __cplusplus\n}}\n#endif\n'
    page = page_of(tmp_path, f"#ifndef COUNT_H\n#define COUNT_H\n\n{guarded}#endif\n")
    assert page.endswith(f"## treadle/count.h\n\n```c\n{code}```\n\nTwo.\n")


def test_a_declaration_that_nothing_explains_is_an_error(tmp_path):
    with pytest.raises(DocsError, match=r"count\.h:9: no comment or section covers `int bare\(\);`"):
        page_of(tmp_path, HEADER.replace("class Hidden;", "int bare();"))


def test_an_op_is_full_partial_or_none():
    def answer(*statuses):
        return [{"op": "add", "status": status, "reason": "add(f16): too narrow"} for status in statuses]

    page = ops_page({"a": answer("ok", "ok"), "b": answer("ok", "unsupported"), "c": answer("unsupported"), "d": []})
    assert "| `add` | full | partial | none | none |" in page
    assert "- `add` on b: too narrow." in page
    assert "on a:" not in page


def test_the_check_fails_on_a_stale_page_and_writes_nothing(tmp_path):
    program = tmp_path / "treadle"
    program.write_text("#!/bin/sh\necho op,status,reason\necho add,ok,\n")
    program.chmod(0o755)

    def generate(*args):
        command = [sys.executable, SCRIPT, "--treadle", program, "--docs", tmp_path, *args]
        return subprocess.run(command, capture_output=True, text=True)

    assert generate().returncode == 0
    assert generate("--check").returncode == 0
    (tmp_path / "ops.md").write_text("old")
    done = generate("--check")
    assert (done.returncode, done.stderr) == (1, "generate-docs: out of date: ops.md. Run scripts/generate-docs.\n")
    assert (tmp_path / "ops.md").read_text() == "old"
