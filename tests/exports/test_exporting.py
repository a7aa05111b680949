import csv
import io
import json
import os

import pytest

import autotile
from autotile.base.files import write_atomically
from autotile.compiler.lowering.design import tile_knobs
from autotile.errors import AutotileError, InputError
from autotile.exports.exporting import export_dims


def tuned(workload):
    return autotile.tune(workload, trials=2, verify=False)


def export(format_name, **selection):
    return export_dims(format_name, **selection).text


def tables(source):
    names = {}
    exec(source, names)
    return {name: table for name, table in names.items() if not name.startswith("__")}


def test_python_tables_are_keyed_by_shapes_dtype_and_attributes(make_workload):
    attrs = {"paddings": [[5, 0], [5, 0]], "block_shape": [2, 2]}
    workload = make_workload((1, 33, 33, 1024), op="space_to_batch_nd", attrs=attrs)
    dims, axes, source = tuned(workload).dims, tile_knobs(workload), export("python")
    key = "((1, 33, 33, 1024), 'float16', (2, 2), ((5, 0), (5, 0)))"
    assert tables(source) == {
        "space_to_batch_nd_set_dim_map": {key: tuple((dims[axis], 1) for axis in axes)},
        "space_to_batch_nd_other_knobs": {key: {k: v for k, v in dims.items() if k not in axes}},
    }
    assert f"us modelled; axes: {', '.join(axes)}\n" in source
    assert "not AKG's scheduled loops" in source


def test_a_dtype_attribute_is_plain_text(make_workload):
    tuned(make_workload((64,), op="cast", attrs={"to": "fp32"}))
    assert list(tables(export("python"))["cast_set_dim_map"]) == ["((64,), 'float16', 'float32')"]


def test_any_name_gives_python_that_imports(make_workload):
    tuned(make_workload((64,), op="2x-gate", name='a"""\\ é', compute="y[i] = x[i] * 2"))
    assert list(tables(export("python"))) == ["_2x_gate_set_dim_map", "_2x_gate_other_knobs"]


def test_two_winners_with_one_key_must_be_told_apart(make_workload, workload):
    tuned(workload)
    tuned(make_workload(target="ascend910b3"))
    with pytest.raises(InputError, match=r"same key.*FILE.*--target"):
        export("python")
    assert "'ascend910b3'" in export("python", target="Ascend910B3")
    assert "'ascend910'" in export("python", workloads=[workload, workload])
    assert len(json.loads(export("json"))) == 2


def test_json_holds_what_compile_needs(workload):
    result = tuned(workload)
    (entry,) = json.loads(export("json"))
    kernel = autotile.compile(autotile.Workload.from_dict(entry["workload"]), dims=entry["dims"])
    assert (kernel.time_us, entry["timing"]) == (entry["time_us"], "modelled")
    assert entry["dims"] == result.dims


def test_csv_keeps_a_formula_as_text(make_workload):
    result = tuned(make_workload(name='=SUM(1,"2")'))
    (row,) = csv.DictReader(io.StringIO(export("csv")))
    assert row["name"] == '\'=SUM(1,"2")'
    assert (json.loads(row["dims"]), float(row["time_us"])) == (result.dims, result.time_us)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "dims.py"
    write_atomically(path, "old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(AutotileError, match="No space left"):
        write_atomically(path, "new")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_write_follows_a_link_and_keeps_the_mode(tmp_path):
    path, link = tmp_path / "dims.py", tmp_path / "link.py"
    path.touch(mode=0o600)
    link.symlink_to(path)
    write_atomically(link, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
