"""How many times as fast this checkout is as another, such as the first release's, in CPU time.

Both sides run the same commands on the other's examples, by turns and each on a store of its own.
Short commands count with the least of several runs. Bytecode is cached for both, outside them.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

PARTS = ("commands", "examples", "resnet", "lookup")
BAD_FILE = "op: softmax\ninputs:\n  x: {shape: [8, 64], dtype: float17}\n"


class Cost(NamedTuple):
    cpu_s: float
    megabytes: float
    output: str


class Side:
    def __init__(self, python: str, folder: Path) -> None:
        self.python, self.folder = os.path.abspath(python), folder
        folder.mkdir()
        self._environment = os.environ | {"PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode")}
        self._environment.pop("PYTHONDONTWRITEBYTECODE", None)
        home = self.run("-c", "import autotile; print(autotile.__path__[0])").output.strip()
        self.checkout = Path(home).parent
        self.run("-m", "compileall", "-q", home)

    def run(self, *arguments: object, status: int = 0) -> Cost:
        """The time is of all its processes, and the memory of the largest."""
        command = [self.python, *map(str, arguments)]
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            process = subprocess.Popen(
                command, stdout=output, stderr=errors, cwd=self.folder, env=self._environment
            )
            _, ended, usage = os.wait4(process.pid, 0)
            for stream in (output, errors):
                stream.seek(0)
            if os.waitstatus_to_exitcode(ended) != status:
                sys.exit(f"failed: {' '.join(command)}\n{errors.read()}")
            cpu_s = usage.ru_utime + usage.ru_stime
            return Cost(cpu_s, usage.ru_maxrss * 1024 / 1e6, output.read())

    def autotile(self, *arguments: object, db: str, status: int = 0) -> Cost:
        return self.run("-m", "autotile", *arguments, "--db", f"{db}.db", status=status)


def report(work: str, theirs: float, ours: float, unit: str = "s", remark: str = "") -> float:
    ratio = theirs / ours
    print(f"| {work} | {theirs:.2f} {unit} | {ours:.2f} {unit} | {ratio:.1f} | {remark} |")
    sys.stdout.flush()
    return ratio


def compare(sides: Sequence[Side], work: str, run: Callable[[Side], Cost], times: int = 1) -> float:
    theirs, ours = map(min, zip(*([*map(run, sides)] for _ in range(times)), strict=True))
    return report(work, theirs.cpu_s, ours.cpu_s, remark=f"{ours.megabytes:.0f}")


def commands(sides: Sequence[Side], example: Path, times: int) -> None:
    (bad := sides[0].folder / "bad.yaml").write_text(BAD_FILE)
    for work, arguments, status in (
        ("Refusing a bad file", ("tune", bad), 2),
        ("`compile`", ("compile", example), 0),
        ("`export dims`", ("export", "dims"), 0),
        ("A repeated `tune`", ("tune", example), 0),
    ):
        compare(sides, work, command(*arguments, db="warm", status=status), times)


def command(*arguments: object, db: str, status: int = 0) -> Callable[[Side], Cost]:
    return lambda side: side.autotile(*arguments, db=db, status=status)


def examples(sides: Sequence[Side], files: Sequence[Path]) -> None:
    ratios = [compare(sides, f"`tune {x.name}`", command("tune", x, db=x.stem)) for x in files]
    print(f"| The examples' geometric mean | | | {statistics.geometric_mean(ratios):.1f} | |")


def resnet(sides: Sequence[Side]) -> None:
    onnx = find_spec("onnx")
    assert onnx, "ResNet-50 ships in the `onnx` package"
    model = Path(onnx.origin).parent / "backend/test/data/light/light_resnet50.onnx"
    for work in ("ResNet-50", "ResNet-50 again"):
        compare(sides, work, command("tune", model, "--target", "ascend910b3", db="resnet"))


def lookup(sides: Sequence[Side]) -> None:
    script = Path(__file__).resolve().with_name("lookup.py")
    theirs, ours = (json.loads(side.run(script, "--brief").output) for side in sides)
    for kind in theirs:
        report(f"A look-up among 100,000 winners, {kind}", theirs[kind], ours[kind], "ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the other checkout's")
    parser.add_argument("--skip", action="append", choices=PARTS, default=[], help="resnet is dear")
    parser.add_argument("--times", type=int, default=3, help="runs of each short command")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sides = [
            Side(options.python, Path(folder, "theirs")),
            Side(sys.executable, Path(folder, "ours")),
        ]
        files = sorted(sides[0].checkout.glob("examples/*.yaml"))
        usual = sides[0].checkout / "examples/softmax.yaml"
        for side in sides:  # it also caches the bytecode of the libraries
            side.autotile("tune", usual, db="warm")
        print("| work | theirs | ours | times as fast | our MB |\n|---|--:|--:|--:|--:|")
        parts = {
            "commands": lambda: commands(sides, usual, options.times),
            "examples": lambda: examples(sides, files),
            "resnet": lambda: resnet(sides),
            "lookup": lambda: lookup(sides),
        }
        for name in PARTS:
            if name not in options.skip:
                parts[name]()


if __name__ == "__main__":
    main()
