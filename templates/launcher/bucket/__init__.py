"""The copy in a bucket, as the programs restore and backup share it. Both run Litestream."""
