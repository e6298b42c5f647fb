"""Runs the makers' server so that it keeps nothing: each write goes to storage before its reply, and each read asks storage first."""
