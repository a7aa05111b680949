"""The key of a user's function follows what it says, however its file is saved."""

import pytest

from autotile.language.workloads.sources import Function

SOURCE = "def helper(v):\n    return v * 2  # é\n\ndef kernel(x):\n    return helper(x)\n"


def digest_of(folder, source):
    (folder / "kernels.py").write_bytes(source if isinstance(source, bytes) else source.encode())
    digest = Function.from_spec("kernels.py:kernel", folder).digest()
    assert digest
    return digest


@pytest.mark.parametrize(
    "saved",
    [
        SOURCE.encode("utf-8-sig"),
        f"# coding: latin-1\n{SOURCE}".encode("latin-1"),
        SOURCE.replace("\n", "\r\n"),
        SOURCE.replace("    ", "\t").rstrip(),
    ],
)
def test_the_way_of_saving_is_no_part_of_it(saved, tmp_path):
    assert digest_of(tmp_path, saved) == digest_of(tmp_path, SOURCE)


@pytest.mark.parametrize(
    "source",
    [
        "".join(f"def f{n + 1}(): return f{n}()\n" for n in range(1000))
        + "def f0(): return LAST\ndef kernel(): return f1000()",
        "def kernel(x): return LAST" + " + x" * 400,
    ],
    ids=["a long chain of helpers", "a long sum"],
)
def test_the_farthest_constant_is_part_of_it(source, tmp_path):
    one, other = (digest_of(tmp_path, source.replace("LAST", last)) for last in "12")
    assert one != other
