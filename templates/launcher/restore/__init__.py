"""Runs before the store. It fills an empty claim from the bucket, and refuses a claim that is older than its copy."""
