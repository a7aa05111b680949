"""The examples of docs/extending.md, applied to a copy of the package."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]

USE = r'''
import numpy as np
import autotile
from autotile.cli import app

def run(*arguments):
    assert not app(arguments, standalone_mode=False)

for op in ("swish", "matmul"):
    run("init", op, "--target", "mychip", "-o", f"{op}.yaml")
run("tune", "swish.yaml", "--trials", "2")
run("tune", "matmul.yaml", "--trials", "1", "--for", "pypto")
run("export", "dims", "--format", "pypto")

kernel = autotile.read_cce("""
extern "C" __global__ __aicore__ void leak(__gm__ float *x) {
  __ubuf__ float *tile = (__ubuf__ float *)0;
  copy_gm_to_ubuf(tile, x, 0, 1, 8, 0, 0);
  pipe_barrier(PIPE_ALL);
  set_vector_mask(0, -1);
  vlrelu(tile, tile, 0.5f, 1, 1, 1, 8, 8);
  pipe_barrier(PIPE_ALL);
  copy_ubuf_to_gm(x, tile, 0, 1, 8, 0, 0, 0);
}""", target="mychip", blocks=1)
x = np.tile(np.float32([-4, 4]), 32)
kernel.run(x)
print("leaked", x[:2], kernel.cycles > 0)
'''


def test_an_operator_a_target_an_instruction_and_an_export_take_one_place_each(tmp_path):
    shutil.copytree(ROOT / "autotile", tmp_path / "autotile")
    for folder in ("search_spaces", "db_migrations"):
        shutil.copytree(ROOT / folder, tmp_path / "autotile" / folder)
    guide = (ROOT / "docs" / "extending.md").read_text()
    examples = re.findall(r"```(\w+)\n# (autotile/\S+)\n(.*?)```", guide, re.DOTALL)
    assert len(examples) == 4
    for language, name, content in examples:
        if language == "diff":
            before, added = (line[1:] for line in content.splitlines(keepends=True))
            content = (tmp_path / name).read_text().replace(before, before + added)
        (tmp_path / name).write_text(content)

    done = subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "swish on mychip" in done.stdout
    assert "matches the reference" in done.stdout
    assert '{"mL0": ' in done.stdout
    assert "leaked [-2.  4.] True" in done.stdout
