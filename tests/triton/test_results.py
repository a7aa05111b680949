"""What is done with a user's kernel once it compiles: ranges, explanations, exports, a card."""

import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from commands import printed

import autotile
from autotile.explanation import explain, screen
from autotile.explanation.explanations import explain_kernel
from autotile.triton import installation

pytestmark = pytest.mark.skipif("none" in installation.versions(), reason="needs the triton extra")


def floats(*shape):
    return {"shape": list(shape), "dtype": "float32"}


def workload_of(kernel, args, grid, **keys):
    document = {"triton": f"user_kernels.py:{kernel}", "args": args, "grid": grid, **keys}
    return autotile.Workload.from_dict(document, base=Path(__file__).parent)


def scaling(n, **keys):
    args = {"x": floats(n), "out": floats(n), "n": n, "factor": 3.0, "BLOCK": 64}
    return workload_of("scale", args, "vector_cores", **keys)


def executed(text, monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", SimpleNamespace(Config=dict))
    exec(text, names := {})
    return names


def traps_of(*call):
    return explain_kernel(autotile.compile(workload_of(*call))).traps


@pytest.mark.slow
def test_an_explanation_has_the_users_lines_and_the_neighbours():
    explanation = explain(scaling(400_000))
    assert (explanation.lines[0].place, explanation.traps) == ("user_kernels.py:11", [])
    assert explanation.lines[0].code.startswith("tl.store(out + at")
    slowdowns = {str(one.changes): one.slowdown for one in explanation.neighbours}
    assert slowdowns["{'BLOCK': 128}"] < 1 < slowdowns["{'BLOCK': 32}"]
    assert "user_kernels.py:11" in screen(explanation)
    json.dumps(explanation.to_dict())


def test_thousands_of_short_programs_are_named():
    args = {"x": floats(2**18), "out": floats(2**18), "BLOCK": 64}
    (trap,) = traps_of("negate_whole_blocks", args, 4096)
    assert "negate_whole_blocks runs 4,096 short programs" in trap.sentence


@pytest.mark.slow
def test_an_unaligned_row_and_a_scalar_loop_are_named():
    def kinds(name, n):
        args = {"x": floats(40 * 128, n), "out": floats(40 * 128, n), "N": n, "ROWS": 128}
        return {trap.kind for trap in traps_of(name, args, 40)}

    assert (kinds("copy_half_rows", 48), kinds("copy_half_rows", 50)) == (set(), {"unaligned row"})
    assert "scalar loop" in kinds("square_indices", 16)


@pytest.mark.slow
def test_an_export_has_only_right_configs_and_every_command_takes_the_winner(tmp_path, monkeypatch):
    args = {"x": floats(40_960), "out": floats(40_960), "BLOCK": 64}
    space = {"BLOCK": [128, 256, 1008, 1024], "multibuffer": 1}
    workload = workload_of("negate_whole_blocks", args, "40960 // BLOCK", space=space, name="neg")
    (file := tmp_path / "w.json").write_text(json.dumps(workload.to_dict()))
    printed("tune", file)
    text = printed("export", "dims", file, "--format", "triton")
    assert installation.versions() in text
    configs = executed(text, monkeypatch)["neg_configs"]
    assert configs == [{"BLOCK": n, "multibuffer": True} for n in (1024, 256, 128)]
    monkeypatch.delitem(sys.modules, "triton")
    assert "BLOCK=1024" in printed("show", "neg")
    printed("report", "-o", tmp_path / "report.html")
    assert "BLOCK=1024" in (tmp_path / "report.html").read_text()
    assert "1024xf32" in printed("compile", file)


@pytest.mark.slow
def test_a_card_chooses_among_the_modelled(tmp_path):
    (card := tmp_path / "card.py").write_text(
        "import json, sys\nrequest = json.load(sys.stdin)\n"
        "assert request['launches'][0]['grid'] == [40, 1, 1] and 'hivm' in request['source']\n"
        "print(5 + abs(request['dims']['BLOCK'] - 128))"
    )
    workload = scaling(20_011, space={"BLOCK": [128, 512], "multibuffer": 1})
    result = autotile.tune(workload, measure=[sys.executable, card])
    assert (result.dims["BLOCK"], result.time_us, result.timing) == (128, 5, "measured")
    assert autotile.compile(workload).measured_time_us == 5
    times = re.findall(r"# (\S+) us measured", printed("export", "dims", "--format", "triton"))
    assert times == ["5.00", "69.00", "389.00"]


@pytest.mark.slow
def test_a_range_is_shared_among_pieces(tmp_path, monkeypatch):
    space = {"BLOCK": [64, 2048], "multibuffer": 1}
    workload = scaling("n", ranges={"n": [2000, 70_000]}, space=space)
    result = autotile.tune(workload)
    assert [piece["dims"]["BLOCK"] for piece in result.dims["pieces"]] == [64, 2048]
    assert (result.verified, autotile.tune(workload).trials) == ("full", 0)
    kernel, x = autotile.compile(workload), np.arange(3333, dtype=np.float32)
    assert (kernel.dims, kernel.time_us) == (result.dims, pytest.approx(result.time_us))
    assert result.time_us < result.baseline_time_us
    assert (kernel.run(x=x)["out"] == 3 * x).all()
    assert "n = 70000" in screen(explain(workload)).replace("n=", "n = ")
    assert "scale_set_dim_map" in printed("export", "dims")
    printed("report", "-o", tmp_path / "report.html")
    printed("export", "dims", "--format", "json", "-o", tmp_path / "dims.json")
    assert "1 imported" in printed(
        "import", "dims", tmp_path / "dims.json", "--db", tmp_path / "o.db"
    )
    configs = executed(printed("export", "dims", "--format", "triton"), monkeypatch)[
        "scale_configs"
    ]
    assert configs(70_000) == [{"BLOCK": 2048, "multibuffer": True}]


@pytest.mark.slow
def test_dims_that_are_wrong_at_an_odd_size_serve_no_piece():
    args = {"x": floats("n", 256), "out": floats("n", 256), "BLOCK": 256}
    keys = {"ranges": {"n": [128, 256]}, "space": {"BLOCK": [1024], "multibuffer": 1}}
    result = autotile.tune(workload_of("negate_whole_blocks", args, "n * 256 // BLOCK", **keys))
    assert result.dims == {"pieces": [{"up_to": 256, "dims": {"BLOCK": 256, "multibuffer": 1}}]}
    assert "BLOCK=1024 multibuffer=1 is rejected at n = 193: it leaves" in result.notes[-1]
