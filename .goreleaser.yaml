# `goreleaser release --clean` on a tag; add --snapshot to build without publishing.
version: 2
project_name: remrag

builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags:
      - -s -w -X github.com/rem-rag/remrag/internal/surface/cli.version={{ .Version }}
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README*, docs/*]

checksum:
  name_template: checksums.txt

release:
  github:
    owner: rem-rag
    name: remrag
