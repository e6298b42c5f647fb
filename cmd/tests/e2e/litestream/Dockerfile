# Litestream where its makers' image has it, and cp. Like theirs, it runs as root. ../run fills rootfs.
FROM scratch
COPY rootfs /
ENV PATH=/usr/local/bin
ENTRYPOINT ["/usr/local/bin/litestream"]
