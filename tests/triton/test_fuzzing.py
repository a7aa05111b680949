"""Random kernels against NumPy, and their HIVM with random damage.

`python tests/triton/test_fuzzing.py ROUNDS` does more damage than the suite does.
"""

import random
import re
import sys
import tempfile
from pathlib import Path

import pytest

import autotile
from autotile.triton import hivm, installation

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("none" in installation.versions(), reason="needs the triton extra"),
]

SEEDS, ROUNDS = (0, 2, 3, 30), 300


def kernels_in(folder):
    from hunting.triton_kernels import RandomKernel, write_kernels

    kernels = [RandomKernel(seed) for seed in SEEDS]
    write_kernels(kernels, file := folder / "random_kernels.py")
    return kernels, file


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return kernels_in(tmp_path_factory.mktemp("kernels"))


def test_random_kernels_compute_what_numpy_does(written):
    kernels, file = written
    assert [kernel.differences(file, range(8)) for kernel in kernels] == [{}] * len(SEEDS)


def damaged(text, rng):
    lines = text.splitlines()
    at = rng.randrange(len(lines))
    tokens = re.findall(r"\w+|.", lines[at].partition(" loc(")[0])
    if tokens:
        tokens[rng.randrange(len(tokens))] = rng.choice([*tokens, "", "0", "-1", "?", "f64"])
    own = [["".join(tokens)]] * 6 + [[], [lines[at]] * 2, [rng.choice(lines)]]
    rest = lines[at + 1 :] if rng.random() < 0.97 else []
    return "\n".join([*lines[:at], *rng.choice(own), *rest])


def accepted(kernels, file, rounds):
    launches = [one.compiled(file, range(1)).recording.launches[0] for one in kernels]
    count = 0
    for seed in range(rounds):
        launch = (rng := random.Random(seed)).choice(launches)
        try:
            text = damaged(launch.hivm.text, rng)
            count += bool(hivm.read_launch(text, launch.grid, launch.arguments, launch.target))
        except autotile.AutotileError:
            pass
        except Exception as error:
            raise AssertionError(f"seed {seed}") from error
    return count


def test_damaged_hivm_gives_a_launch_or_a_refusal(written):
    assert 0 < accepted(*written, ROUNDS) < ROUNDS


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    with tempfile.TemporaryDirectory() as scratch:
        print(accepted(*kernels_in(Path(scratch)), int(sys.argv[1])), "accepted")
