"""Files that are handed over by mistake."""

import pytest

import autotile
from autotile.errors import InputError


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("model.safetensors", "give the model's config.json"),
        ("op_summary.XLSX", "CSV UTF-8"),
        ("bench.ipynb", "save it as a script"),
        ("", "a folder without a config.json"),
    ],
)
def test_the_refusal_says_what_to_give_instead(tmp_path, name, advice):
    if name:
        (tmp_path / name).write_bytes(b"PK\x03\x04\xff")
    with pytest.raises(InputError, match=advice):
        autotile.load(tmp_path / name)
