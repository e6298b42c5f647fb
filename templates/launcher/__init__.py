"""The programs that a cluster's pods run, in the makers' image. test_package.py holds the rules of its layout.

A stream is a run of entries, which add up to its sketch.

- A write gets a draft, which only notes the handler's calls. The server tries them on an empty sketch, and sends them as one entry.
  Storage knows each stream's occupied bins and its count, so it refuses exactly what the makers' sketch would. No entry can fail when it is replayed.
- A batch has the writes that arrived during the last commit. A server numbers its batches, and sends each until it has an answer,
  or its requests have had their 504. Storage saves the number with the entries, so a batch that comes again counts once.
- A read asks for the entries after the position in the server's cache, and replays them. A position is a version and a random stamp.
  If the stream no longer has it, as after a deletion or a restore, storage sends the whole stream.
- A fold puts one state in the place of a stream's entries. A server does it after 128 writes, 8 merges or 256 KiB, and sooner where many streams
  share a small volume. Each server also sweeps 50 streams a second, for those that have expired,
  and for entries that are an hour old, since entries have uniques in clear.

A pod tells the operator of a lasting fault by the status of its failed readiness probe, which observe/diagnose.go reads. A ready server
that has news passes the probe with a 300. The kubelet puts the body in a ProbeWarning Event, of which observe/notice.go makes a warning.
"""
