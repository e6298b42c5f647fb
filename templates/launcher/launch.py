"""Runs the makers' server so that a write is answered with success only once it is on the disk.

The operator gives this folder to the pods of a cluster with spec.storage.durable. It replaces the
server's storage and holds back its replies, and changes nothing else about it.
"""

from faults import TESTED_IMAGES, stop

try:
    import serve
except ImportError as error:
    stop("UnsupportedImage", f"this image lacks a library that comes with the server: {error}; {TESTED_IMAGES}")

serve.main()
