"""Winners on their way out of a store, and into one."""

from autotile.exports.entries import Entry, Selection, select_winners
from autotile.exports.files import write_atomically
from autotile.exports.formats import formatter
from autotile.exports.importing import ImportSummary, import_dims

__all__ = [
    "Entry",
    "ImportSummary",
    "Selection",
    "formatter",
    "import_dims",
    "select_winners",
    "write_atomically",
]
