"""The store: keeps every stream of a cluster in one SQLite file. It never imports the makers' package."""
