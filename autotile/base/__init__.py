"""The foundations: element types, integer expressions, documents and limits."""
