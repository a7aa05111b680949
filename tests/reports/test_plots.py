import pytest

import autotile
from autotile import reports
from autotile.errors import InputError
from autotile.reports import plots


@pytest.fixture(scope="module")
def around(results):
    return reports.landscape(results, results.study("rows", "ascend910"))


def test_the_map_holds_the_winner_and_what_the_compiler_says_of_each_cell(stored, around):
    winner, cells = stored.tuned[0], around.grid.set_index(["x", "y"])
    assert cells["time_us"][winner.dims[around.x], winner.dims[around.y]] == winner.time_us
    assert set(cells["overflows"].dropna()) == {"UB"}
    for (x, y), cell in cells.iloc[::-5].iterrows():
        dims = winner.dims | {around.x: x, around.y: y}
        if cell["overflows"] == "UB":
            with pytest.raises(autotile.CapacityError):
                autotile.compile(stored.rows, dims=dims)
        else:
            assert autotile.compile(stored.rows, dims=dims).time_us == cell["time_us"]


def test_the_limit_runs_between_the_cells_that_fit_and_those_that_do_not(around):
    (axes,) = plots.time_map(around).axes
    overflows = {text.get_position(): text.get_text() == "UB" for text in axes.texts}
    borders = {
        (x + dx / 2, y + dy / 2)
        for (x, y), here in overflows.items()
        for dx, dy in ((1, 0), (0, 1))
        if overflows.get((x + dx, y + dy), here) != here
    }
    assert borders
    assert {tuple(line.mean(axis=0)) for line in axes.collections[-1].get_segments()} == borders


def test_a_cube_map_moves_its_l0_tiles_with_its_l1_tiles():
    inputs = {name: {"shape": [1024, 1024], "dtype": "float16"} for name in "ab"}
    space = {"m1": 256, "m0": 256, "n1": 128, "n0": 128, "k1": 64}
    document = {"op": "matmul", "target": "ascend910b3", "inputs": inputs, "space": space}
    autotile.tune(autotile.Workload.from_dict(document), trials=1, verify=False)
    results = reports.read()
    around = reports.landscape(results, results.study())
    assert (around.x, around.y) == ("m1", "n1")
    assert around.grid.set_index(["x", "y"])["overflows"][256, 256] == "L0C"


def test_winners_that_we_cannot_build_have_no_map(results):
    unbuildable = results.winners.query("backend == 'akg' or stale").index
    assert [reports.landscape(results, study) for study in unbuildable] == [None, None]


def test_a_map_takes_any_two_knobs(results):
    study = results.study("rows")
    assert reports.landscape(results, study, ("buffers", "split_k")).x == "buffers"
    with pytest.raises(InputError, match="did you mean 'blocks'"):
        reports.landscape(results, study, ("block", "buffers"))


def test_bars_are_as_long_as_the_totals(results):
    model = results.model()
    (axes,) = plots.shares(model).axes
    assert [bar.get_width() for bar in axes.containers[1]] == list(model["total_us"])
    assert "modelled and measured" in axes.get_xlabel()
    assert axes.get_yticklabels()[2].get_text() == "old · exp (stale)"


def test_a_ranged_winner_is_mapped_at_its_largest_size_and_drawn_at_all(results):
    study = results.study("ranged")
    kernel, around = results.kernel(study), reports.landscape(results, study)
    assert kernel.at(n=4096).time_us in set(around.grid["time_us"])
    small, large = plots.pieces(kernel).axes[0].lines
    assert (list(small.get_xdata()), large.get_xdata()[0]) == ([1, 2, 4, 8], 9)
    assert small.get_ydata()[2] == kernel.at(n=4).time_us
