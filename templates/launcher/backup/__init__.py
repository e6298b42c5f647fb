"""Runs beside the store, and keeps the copy in the bucket up to date."""
