"""Runs the examples of Markdown pages, each page in an empty folder. Usage: RINGSIM PAGE...

- A `toml`, `json`, `jsonl`, `edn` or `js` block whose first line is a comment with a file name is
  saved under that name. Any other `toml` block is run as a scenario, unless it starts `# fragment`.
- In a `console` block, each line that starts `$ ringsim` is run. It must exit with 0, or with the
  status in a trailing `# exits with N`. The lines printed under it must appear in its output, in
  order; a line of `…` stands for any others. `ringsim serve` does not end, and is left to the tests.
- Relative links must lead to a file.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"(?:#|//) ([\w./-]+\.\w+)\n")
LINK = re.compile(r"\]\((?!https?:)([^)#\s]+)")


def run(command: str, shown: list[str], folder: Path) -> Iterator[str]:
    """Yields what is wrong with one command."""
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    status = re.search(r"# exits with (\d)", command)
    if done.returncode != (int(status[1]) if status else 0):
        yield f"`{command}` exited with {done.returncode}:\n{done.stdout[-2000:]}"
        return
    printed = iter(line.rstrip() for line in done.stdout.splitlines())
    for line in shown:
        if line.strip() not in ("", "…") and line.rstrip() not in printed:
            yield f"`{command}` does not print `{line}`"
            return


def problems(page: Path, folder: Path) -> Iterator[str]:
    """Yields what is wrong with one page."""
    text = page.read_text()
    for target in LINK.findall(BLOCK.sub("", text)):
        if not (page.parent / target).exists():
            yield f"the link to {target} leads nowhere"
    for language, body in BLOCK.findall(text):
        if name := FILE_NAME.match(body):
            keeps_comment = language in ("toml", "js")
            (folder / name[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / name[1]).write_text(body if keeps_comment else body[name.end() :])
        elif language == "toml" and not body.startswith("# fragment"):
            (folder / "example.toml").write_text(body)
            yield from run("ringsim run example.toml", [], folder)
        elif language == "console":
            for entry in re.split(r"^\$ ", body.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                command, *shown = entry.splitlines()
                if command.startswith("ringsim ") and not command.startswith("ringsim serve"):
                    yield from run(command, shown, folder)


def main() -> int:
    ringsim, *pages = map(Path, sys.argv[1:])
    os.environ["PATH"] = f"{ringsim.resolve().parent}{os.pathsep}{os.environ['PATH']}"
    count = 0
    for page in pages:
        with tempfile.TemporaryDirectory() as folder:
            for problem in problems(page, Path(folder)):
                count += 1
                print(f"{page}: {problem}")
    print(f"{len(pages)} pages, {count} problems")
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main())
