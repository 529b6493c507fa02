"""Adds up the JUnit reports in a folder, and prints each skip with its reason, which CTest would hide."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def cases(folder: Path) -> list[ElementTree.Element]:
    found = []
    for report in sorted(folder.glob("*.xml")):
        for case in ElementTree.parse(report).iter("testcase"):
            # CTest's cases are whole programs. One counts only if it failed before writing its own report.
            if report.name != "ctest.xml" or (
                case.get("status") != "run" and not (folder / f"{case.get('name')}_test.xml").exists()
            ):
                found.append(case)
    return found


def main(folder: Path) -> int:
    counts: Counter[str] = Counter()
    for case in cases(folder):
        name = f"{case.get('classname')}.{case.get('name')}"
        skipped = case.find("skipped")
        if case.find("failure") is not None or case.find("error") is not None:
            counts["failed"] += 1
            print(f"failed: {name}")
        elif skipped is not None or case.get("status") == "notrun":
            counts["skipped"] += 1
            reason = "disabled" if skipped is None else skipped.get("message", "")
            print(f"skipped: {name}: {' '.join(reason.split())}")
        else:
            counts["passed"] += 1
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 0 if counts["passed"] and not counts["failed"] else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
