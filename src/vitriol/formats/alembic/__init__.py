"""Internal: Alembic files."""
