"""Runs the storage logic on PostgreSQL, from within a server."""
