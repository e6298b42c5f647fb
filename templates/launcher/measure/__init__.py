"""Looks at a claim while an earlier release's pod still uses it."""
