"""The one interface of the commands backup, restore and status. They run it in a server's container, or for the bucket in the store's sidecar."""
