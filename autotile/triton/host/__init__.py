"""The process in which the user's Python runs, with stand-ins for a card."""
