"""Unit tests of the launcher. cmd/tools/launcher runs them, and tests the programs as a whole."""
