"""Runs on a claim of an earlier release, and sends its file to the store."""
