"""The options that the commands share, and what they say about the machine."""

import argparse
import platform
import re
import subprocess
from pathlib import Path

from .engines import Peer, Treadle
from .process import ROOT, BenchError


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def add_timing_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--treadle", type=Path, help="the program to time (default: build this tree's)")
    parser.add_argument("-t", "--threads", type=positive, default=2, help="default: %(default)s")
    parser.add_argument("-r", "--rounds", type=positive, default=5, help="default: %(default)s")


def add_common_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("peers", nargs="+", type=Path, metavar="LLAMA_BENCH", help="of llama.cpp or ik_llama.cpp")
    add_timing_options(parser)


def build(target: str) -> Path:
    """Brings a program of the release build up to date."""
    script = 'source "$1/scripts/lib/setup.sh"; build_release "$2"'
    if subprocess.run(["bash", "-euc", script, "bench", ROOT, target]).returncode != 0:
        raise BenchError(f"could not build {target}")
    return ROOT / "build/bin" / target


def treadle_program(args: argparse.Namespace) -> Path:
    return Path(args.treadle).resolve() if args.treadle else build("treadle")


def open_engines(args: argparse.Namespace) -> tuple[Treadle, list[Peer]]:
    peers = [Peer(program.resolve(), args.threads) for program in args.peers]
    names = [peer.name for peer in peers]
    for index, peer in enumerate(peers):
        if names.count(peer.name) > 1:
            peer.name += f" #{index + 1}"
    return Treadle(treadle_program(args), args.threads), peers


def cpu_name() -> str:
    match = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return match[1] if match else platform.machine()
