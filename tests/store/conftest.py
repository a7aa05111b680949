import pytest


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def any_db(request, db, monkeypatch):
    """A new default database, of each kind in turn."""
    if request.param == "sqlite":
        return str(db)
    url = request.getfixturevalue("postgres").new_database()
    monkeypatch.setenv("AUTOTILE_DB", url)
    return url
