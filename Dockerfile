# For those who build with a container tool. `make image` needs none.
FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=unknown
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.release=$VERSION" \
    -o /sketchlog-operator ./cmd/sketchlog-operator
RUN go run ./cmd/tools/licenses ./cmd/sketchlog-operator >/licenses.txt

FROM scratch
ARG VERSION=unknown
ARG SOURCE=sketchlog.io/operator
ARG REVISION
LABEL org.opencontainers.image.title=sketchlog-operator \
      org.opencontainers.image.version=$VERSION \
      org.opencontainers.image.source=$SOURCE \
      org.opencontainers.image.revision=$REVISION
COPY --from=build /licenses.txt /licenses/THIRD_PARTY_LICENSES.txt
COPY --from=build /sketchlog-operator /sketchlog-operator
USER 65532:65532
ENTRYPOINT ["/sketchlog-operator"]
