"""Reads what earlier releases have stored. No other folder knows their formats."""
