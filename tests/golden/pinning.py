"""What a version number stands for. Under one version, a pinned value never changes."""

import json

from store.releases.make import RELEASES

from autotile.store import open_for_reading


def released(*names):
    """The versions, by their names in the key, under which a release has stored winners."""
    versions = set()
    for db in RELEASES.glob("*/winners.db"):
        with open_for_reading(db) as store:
            keys = (winner.key for winner in store.winners() if winner.key.backend == "native")
            versions |= {tuple(getattr(key, name) for name in names) for key in keys}
    return versions


def check_pin(path, version, values, *, update=False, repin=False, is_released=False):
    """`version` is a list of numbers, and `values` what they give today, by case.

    Updating pins new cases, and all cases of a raised version. Only `repin` changes a value under
    its version, and only while no release has that version.
    """
    pin = json.loads(path.read_text()) if path.exists() else {"version": version, "values": {}}
    is_lowered = any(new < old for new, old in zip(version, pin["version"], strict=True))
    assert not is_lowered, f"{path.name} pins {pin['version']}, which is later than {version}"
    if pin["version"] == version and (is_released or not repin):
        changed = [case for case, old in pin["values"].items() if values.get(case, old) != old]
        assert not changed, (
            f"{path.name}: these changed while the version stayed {version}: {changed}. Raise it, "
            "then run with --update-golden"
            + "; or, as it is unreleased, --repin"
            * (not is_released)
        )
    today = {"version": version, "values": values}
    if update or repin:
        path.write_text(json.dumps(today, indent=2) + "\n")
    else:
        assert pin == today, f"{path.name} is out of date; run with --update-golden"
