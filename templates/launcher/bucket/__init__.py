"""The copy in a bucket, as the programs restore, backup and ask share it. They run Litestream."""
