"""Runs the storage logic on PostgreSQL, from within a server.

Each commit and fold first takes an advisory lock for each of its streams, in a fixed order. A server that is cut off
would keep its locks, so the others end any transaction of theirs that has waited 5 s for its client.
"""
