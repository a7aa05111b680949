import pytest
from golden.pinning import check_pin, released


@pytest.fixture
def pin(tmp_path):
    check_pin(path := tmp_path / "pin.json", [2], {"case": "old"}, update=True)
    return path


@pytest.mark.parametrize("options", [{}, {"update": True}, {"repin": True, "is_released": True}])
def test_a_change_under_one_version_fails_and_leaves_the_pin(pin, options):
    with pytest.raises(AssertionError, match="changed while the version stayed"):
        check_pin(pin, [2], {"case": "new"}, **options)
    check_pin(pin, [2], {"case": "old"})


@pytest.mark.parametrize(
    ("version", "values", "option"),
    [
        ([3], {"case": "new"}, "update"),
        ([2], {"case": "old", "another": "new"}, "update"),
        ([2], {"case": "new"}, "repin"),
    ],
)
def test_what_may_be_pinned_fails_until_it_is(pin, version, values, option):
    with pytest.raises(AssertionError):
        check_pin(pin, version, values)
    check_pin(pin, version, values, **{option: True})
    check_pin(pin, version, values)


def test_a_version_cannot_go_back(pin):
    with pytest.raises(AssertionError, match="later than"):
        check_pin(pin, [1], {"case": "new"}, update=True)


def test_the_first_release_counts_as_released():
    assert ("1", "1") in released("compiler_version", "model_version")
