"""The programs that a cluster's pods run, in the makers' image. docs/architecture.md says how they fit together."""
