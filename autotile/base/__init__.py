"""What everything else builds on: element types, integer expressions, documents and limits."""
