"""Winners on their way out of a store, and into one."""

from autotile.exports.entries import Entry, SelectedEntries, select_winners
from autotile.exports.exporting import export_dims
from autotile.exports.files import write_atomically
from autotile.exports.importing import ImportSummary, import_dims
from autotile.exports.naming import parse_renames
from autotile.exports.records import export_records

__all__ = [
    "Entry",
    "ImportSummary",
    "SelectedEntries",
    "export_dims",
    "export_records",
    "import_dims",
    "parse_renames",
    "select_winners",
    "write_atomically",
]
