"""The installed man page and completions know all that `--help` does."""

import re
import shutil
import subprocess

import pytest
from consumer import PREFIX, TREADLE, run

SHARE = PREFIX / "share"


@pytest.fixture(scope="module")
def flags_by_command():
    commands = re.findall(r"^  (\S+)", run(TREADLE, "--help"), re.MULTILINE)
    assert "run" in commands
    lines = {name: re.findall(r"^  (-\S+)", run(TREADLE, name, "--help"), re.MULTILINE) for name in commands}
    return {name: set(",".join(flags).split(",")) for name, flags in lines.items()}


def test_man_page(flags_by_command):
    (path,) = SHARE.glob("man/man1/treadle.1*")
    done = subprocess.run(["man", "--warnings", "--local-file", path], capture_output=True, text=True, check=True)
    assert done.stderr == ""
    sections = dict(re.findall(r"^   (\S+)\n(.*?)(?=^ {0,3}\S)", done.stdout, re.MULTILINE | re.DOTALL))
    assert sections.keys() == flags_by_command.keys()
    for command, flags in flags_by_command.items():
        assert flags <= set(re.findall(r"-[-\w]+", sections[command])), command


def bash_offers(line, folder):
    script = """source "$1"; shift
      compopt() { compgen -f -- "${COMP_WORDS[-1]}"; }
      COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
      $(complete -p treadle | cut -d' ' -f3)
      printf '%s\\n' "${COMPREPLY[@]}"
    """
    words = line.replace("=", " = ").split(" ")
    return run("bash", "-c", script, "bash", SHARE / "bash-completion/completions/treadle", *words, cwd=folder).split()


def fish_offers(line, folder):
    script = f"source {SHARE}/fish/vendor_completions.d/treadle.fish; complete --do-complete '{line}'"
    offers = run("fish", "--no-config", "-c", script, cwd=folder, HOME=folder.parent).splitlines()
    return [offer.split("\t")[0].split("=")[-1] for offer in offers]


def zsh_offers(line, folder):
    """zsh completes only in a terminal, so this types into one, with a compadd that also writes down its matches."""
    (completion,) = SHARE.glob("zsh/*/_treadle")
    offers = folder.parent / "offers"
    offers.write_text("")
    (folder.parent / "setup.zsh").write_text(f"""
      fpath=({completion.parent} $fpath); autoload compinit; compinit -u -D
      compadd() {{
        if [[ ${{@[1,(i)(-|--)]}} != *-[OAD]\\ * ]]; then
          local -a found; builtin compadd -O found "$@"; print -rl -- $found >>{offers}
        fi
        builtin compadd "$@"
      }}
      offer() {{ _main_complete; print FIN''ISHED }}
      zle -C offer complete-word offer; bindkey '^I' offer
      PS1=REA''DY""")
    script = """zmodload zsh/zpty; zpty shell zsh -f -i
      zpty -w shell "source $1"; zpty -r shell seen '*READY*'
      zpty -w -n shell "$2"$'\\t'; zpty -r shell seen '*FINISHED*'; zpty -d shell"""
    run("timeout", 300, "zsh", "-f", "-c", script, "zsh", folder.parent / "setup.zsh", line, cwd=folder, TERM="dumb")
    return offers.read_text().split()


@pytest.fixture(params=[bash_offers, fish_offers, zsh_offers], ids=["bash", "fish", "zsh"])
def offers(request, tmp_path):
    """What a shell offers at the end of a line, in a folder with one file."""
    shell = request.param.__name__.removesuffix("_offers")
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    folder = tmp_path / "models"
    folder.mkdir()
    (folder / "small.gguf").touch()
    return lambda line: set(request.param(line, folder))


def test_completion_of_commands_and_flags(offers, flags_by_command):
    assert offers("treadle ") - {"--help", "--version"} == set(flags_by_command)
    for command, flags in flags_by_command.items():
        assert offers(f"treadle {command} --") == {flag for flag in flags if flag.startswith("--")}, command


def test_completion_of_values(offers):
    assert offers("treadle run sm") == {"small.gguf"}
    assert offers("treadle run model -f sm") == {"small.gguf"}
    assert offers("treadle run model --threads sm") == set()
    assert offers("treadle embed model --pooling me") == {"mean"}
    assert offers("treadle embed model --pooling=me") == {"mean"}
    assert offers("treadle ops gr") == {"grad"}
