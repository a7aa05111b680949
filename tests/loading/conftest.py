import sys

import pytest


@pytest.fixture
def transformers(monkeypatch):
    """It would take the tests' module `kernels` for Hugging Face's package of that name."""
    monkeypatch.setitem(sys.modules, "kernels", None)
    return pytest.importorskip("transformers")
