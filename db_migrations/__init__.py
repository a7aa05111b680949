"""The Alembic migrations of the store, applied when it is opened for writing."""
