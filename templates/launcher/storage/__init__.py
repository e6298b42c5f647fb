"""What servers and the store share: the logic on the tables, and the way to call it from afar. It knows no sketch."""
