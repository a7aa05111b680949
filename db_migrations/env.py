"""Runs the migrations on the store's own connection, inside the transaction that it holds."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
