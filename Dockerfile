# `make image` compiles the static binary and then builds this, so no base image is needed.
FROM scratch
COPY .build/image/sketchlog-operator /sketchlog-operator
USER 65532:65532
ENTRYPOINT ["/sketchlog-operator"]
