"""Runs beside the store, keeps the copy in the bucket up to date, and proves that it restores."""
