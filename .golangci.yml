version: "2"
run:
  build-tags: [e2e]
  timeout: 30m
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, modernize, nolintlint, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
