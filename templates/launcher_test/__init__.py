"""Unit tests of the launcher. cmd/tests/launcher runs them, and tests the programs as a whole."""
