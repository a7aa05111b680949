import json

import pytest

import autotile
from autotile.errors import InputError
from autotile.exports.entries import select_winners
from autotile.exports.exporting import export_dims
from autotile.exports.importing import ImportSummary, import_dims
from autotile.store import Key, Trial, open_for_writing


@pytest.fixture
def export_file(tmp_path):
    def write(content):
        path = tmp_path / "dims.json"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return str(path)

    return write


def entry(workload, **dims):
    return {"workload": workload.to_dict(), "dims": dims, "time_us": 0.001}


def test_an_export_brings_its_custom_target_along(make_workload, tmp_path, export_file):
    chip, theirs = tmp_path / "chip.yaml", tmp_path / "theirs.db"
    chip.write_text("{base: ascend910, cores: 30}")
    workload = make_workload(target=str(chip))
    result = autotile.tune(workload, theirs, trials=3, verify=False)
    chip.unlink()
    import_dims(export_file(export_dims("json", theirs).text))
    kernel = autotile.compile(workload)
    assert (kernel.dims_from, kernel.dims) == ("tuned", result.dims)


def test_the_better_entry_is_kept_whatever_time_it_claims(workload, export_file):
    slow, fast = entry(workload, blocks=1), entry(workload, blocks=8) | {"time_us": 1e9}
    assert import_dims(export_file([slow, fast])) == ImportSummary(imported=2, kept=0, skipped=0)
    assert import_dims(export_file([slow, fast])) == ImportSummary(imported=0, kept=2, skipped=0)
    (stored,) = select_winners(None).entries
    assert stored.winner.time_us == autotile.compile(workload, dims={"blocks": 8}).time_us


def test_an_older_releases_winners_are_scored_again(make_workload, workload, tmp_path):
    theirs = tmp_path / "theirs"
    with open_for_writing(theirs) as store:
        for old, blocks in (workload, 8), (make_workload((5, 5)), 0):
            study = store.open_study(Key.of(old)._replace(compiler_version="old"), old)
            store.offer_winner(study, Trial({"blocks": blocks}, 0.001), 1.0)
    assert import_dims(str(theirs)) == ImportSummary(imported=1, kept=0, skipped=1)
    assert autotile.compile(workload).dims_from == "tuned"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dims": {"blocks": 0}}, "blocks"),
        ({"dims": {"blocks": "many"}}, "blocks"),
        ({"dims": {"blokcs": 2}}, "did you mean 'blocks'"),
        ({"dims": [1]}, "dims: expected a mapping"),
        ({"dimz": {}}, "did you mean 'dims'"),
        ({"workload": {"op": "softmax"}}, "inputs"),
    ],
)
def test_one_bad_entry_stops_the_whole_import(db, workload, export_file, change, message):
    good = entry(workload, blocks=8)
    with pytest.raises(InputError, match=rf"dims\.json, entry 2: .*{message}"):
        import_dims(export_file([good, good | change]))
    assert not db.exists()


@pytest.mark.parametrize("content", ["", "{}", "[1]", "[{"])
def test_what_is_not_an_export_is_refused(export_file, content):
    with pytest.raises(InputError, match=r"dims\.json"):
        import_dims(export_file(content))
