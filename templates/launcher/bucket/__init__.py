"""The copy in a bucket: one program fills an empty claim from it, and one keeps it up to date. Both run Litestream."""
