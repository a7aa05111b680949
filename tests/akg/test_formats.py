import json

import pytest
from commands import run

import autotile
from autotile.akg.dims import dim_string, from_entry, to_entry
from autotile.akg.graphs import fused_graph
from autotile.akg.repository import graph_key, look_up
from autotile.store import Key, Trial, open_for_writing


def scaled(factor=2, **keys):
    inputs = {"x": {"shape": [64, 32], "dtype": "float16"}, "y": {"shape": [32], "dtype": "fp16"}}
    compute = f"z[i, j] = (x[i, j] + y[j]) * {factor}"
    return autotile.Workload.from_dict(
        {"op": "scaled", "inputs": inputs, "compute": compute} | keys
    )


def crown(workload, dims, backend="akg"):
    with open_for_writing(None) as store:
        study = store.open_study(Key.of(workload, backend), workload)
        store.offer_winner(study, Trial(dims, 1.0), None)


def export(*arguments, status=0):
    return run("export", "dims", "--format", "akg", *arguments, status=status)


def test_a_key_spells_the_operations_shapes_and_types():
    assert graph_key(fused_graph(scaled())) == ("2.Add12.Mul1.3", "64_32.32.64_32", "float16--")


def test_loops_are_written_in_the_order_of_their_numbers():
    dims = {"band1_loop0": 5, "loop10": 7, "loop2": 8, "loop2_l0": 4, "enable_auto_inline": 1}
    assert dim_string(dims) == "0 2 8 4 0 10 7 7 1 0 5 5"


@pytest.mark.parametrize(
    "dims",
    [
        {},
        {"loop0": 16, "loop0_l0": 8, "loop1": 3, "band1_loop0": 9, "bypass": 2},
        {"pragma_sink_last_axis": 0, "enable_auto_inline": 1},
        {"peel0": 96, "peel3": 8, "part1_loop0": 4, "part2_loop0": 2, "part2_loop1": 16},
    ],
)
def test_an_entry_reads_back_and_shuts_out_its_graphs_shared_attrs(dims):
    assert (
        from_entry(json.loads(json.dumps(to_entry(dims))), {"enable_double_buffer": True}) == dims
    )


def test_an_entrys_labels_do_not_count_and_shared_attrs_do():
    dims = from_entry({"dim": " 0 1 8 8 0 0 2 2 "}, {"enable_double_buffer": True})
    assert dims == {"loop0": 8, "loop1": 2, "enable_double_buffer": 1}


def test_the_backends_dims_never_mix():
    crown(scaled(), {"loop0": 4})
    assert autotile.compile(scaled()).dims_from == "heuristic"
    assert json.loads(run("export", "dims", "--json").stdout) == []
    crown(other := scaled(compute="z[i, j] = x[i, j] - y[j]"), {"blocks": 2}, "native")
    result = export()
    table = json.loads(result.stdout)
    assert (look_up(fused_graph(scaled()), table), look_up(fused_graph(other), table)) == (
        {"loop0": 4},
        {},
    )
    assert "native winners left out: 1" in result.stderr
    assert "--merge" in result.stderr


def test_a_stored_winner_is_shown_in_its_own_backends_words():
    crown(scaled(), {})
    assert "dims    AKG's own choice" in run("show", "scaled").stdout


def test_another_databases_winners_stay_akgs(db, tmp_path):
    crown(scaled(), {"loop0": 4})
    run("import", "dims", db, "--db", copy := tmp_path / "copy.db")
    assert export("--db", copy).stdout == export().stdout


def test_graphs_that_compute_the_same_in_other_steps_keep_their_own_dims():
    graph = fused_graph(scaled())
    plain, renamed, stitched = (
        Key.of(scaled(akg_graph=graph | more), "akg")
        for more in ({}, {"op": "other"}, {"buffer_stitch": {"stitch_op": [["output_0_0"]]}})
    )
    assert plain == renamed != stitched


def test_two_workloads_with_one_key_are_named_in_a_warning():
    crown(scaled(2, name="double"), {"loop0": 4})
    crown(scaled(3, name="triple"), {"loop0": 8})
    result = export()
    assert "warning: double on ascend910 and triple on ascend910" in result.stderr
    assert look_up(fused_graph(scaled()), json.loads(result.stdout)) == {"loop0": 4}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_merging_keeps_all_other_entries(tmp_path, encoding):
    crown(scaled(), {"loop0": 4})
    compute, shapes, dtypes = graph_key(fused_graph(scaled()))
    theirs = {
        "1.Neg1.1": {"8-": {"float32-": {"dim": "0 0 8 1"}}},
        compute: {
            "metadata": {"attrs": {"a": True}},
            shapes: {dtypes: {"dim": "0 0 1 1"}, "b": {}},
        },
    }
    (path := tmp_path / "repository.json").write_text(json.dumps(theirs), encoding)
    assert export("--merge", path, "-o", path).stderr == ""
    theirs[compute][shapes][dtypes] = to_entry({"loop0": 4})
    assert json.loads(path.read_text()) == theirs


@pytest.mark.parametrize("text", ["[1]", '{"a": 1}', '{"a": {"b": []}}', '{"a": ', "{} {}"])
def test_a_file_that_is_no_repository_is_refused_and_kept(tmp_path, text):
    crown(scaled(), {"loop0": 4})
    (path := tmp_path / "repository.json").write_text(text)
    assert "repository.json" in export("--merge", path, "-o", path, status=2).stderr
    assert path.read_text() == text


def test_a_workload_tuned_only_natively_is_missing_from_the_export(tmp_path):
    crown(scaled(), {"blocks": 2}, "native")
    (path := tmp_path / "op.json").write_text(json.dumps(scaled().to_dict()))
    assert "tune it first with --backend akg" in export(path, status=1).stderr
