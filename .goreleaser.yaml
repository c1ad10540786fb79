# Run by hack/dist.sh, which sets the DIST_ variables and makes out/share.
version: 2
project_name: localkube
dist: out/goreleaser

snapshot:
  version_template: "{{ .Env.DIST_VERSION }}"

builds:
  - main: ./cmd/localkube
    env: [CGO_ENABLED=0]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
    ldflags: -s -w -X main.version=v{{ .Version }} -X main.commit={{ .Env.DIST_COMMIT }}

# With no version in their names, releases/latest/download/NAME always works.
archives:
  - name_template: "localkube_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - { src: out/share/completions/*, dst: completions, strip_parent: true }
      - { src: out/share/man/*, dst: man, strip_parent: true }

nfpms:
  - formats: [deb, rpm]
    file_name_template: "localkube_{{ .Version }}_{{ .Arch }}"
    maintainer: The localkube authors
    homepage: https://github.com/localkube/localkube
    license: Apache-2.0
    section: devel
    description: |-
      Real Kubernetes clusters on this machine
      When start exits 0, what it waited for works. When it cannot, it says why.
    contents:
      - { src: out/share/man/*, dst: /usr/share/man/man1/ }
      - { src: out/share/completions/localkube.bash, dst: /usr/share/bash-completion/completions/localkube }
      - { src: out/share/completions/localkube.fish, dst: /usr/share/fish/vendor_completions.d/localkube.fish }
      - { src: out/share/completions/localkube.zsh, dst: /usr/share/zsh/vendor-completions/_localkube, packager: deb }
      - { src: out/share/completions/localkube.zsh, dst: /usr/share/zsh/site-functions/_localkube, packager: rpm }
      - { src: LICENSE, dst: /usr/share/doc/localkube/copyright, packager: deb }
      - { src: LICENSE, dst: /usr/share/licenses/localkube/LICENSE, type: license, packager: rpm }
    # Only the native driver needs these.
    overrides:
      deb:
        recommends: [iproute2, iptables]
      rpm:
        recommends: [iproute, iptables]

checksum:
  name_template: checksums.txt
