"""The store's SQLite file, for every program that opens it."""
