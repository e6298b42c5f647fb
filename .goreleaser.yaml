# The archives, SBOMs and checksums of `make release`, which sets VERSION and RELEASE. Nothing is published.
version: 2
project_name: sketchlog-operator
dist: .build/goreleaser
snapshot:
  version_template: "{{ .Env.VERSION }}"

builds:
  - &build
    id: sketchlog-operator
    binary: sketchlog-operator
    main: ./cmd/sketchlog-operator
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release={{ .Version }}"]
  # The same program under the name by which kubectl finds a plugin. A zip file cannot hold a link.
  - <<: *build
    id: kubectl-sketchlog
    binary: kubectl-sketchlog

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - README.md
      - {src: .build/THIRD_PARTY_LICENSES.txt, strip_parent: true}

# Syft reads the modules from the binaries in each archive.
sboms:
  - artifacts: archive
    documents: ["{{ .ArtifactName }}.spdx.json"]
    args: [$artifact, --output, spdx-json=$document]
    env: [SYFT_CHECK_FOR_APP_UPDATE=false, SYFT_GOLANG_SEARCH_LOCAL_MOD_CACHE_LICENSES=true]

checksum:
  name_template: checksums.txt
  extra_files:
    - glob: "{{ .Env.RELEASE }}/*"

release:
  disable: true
