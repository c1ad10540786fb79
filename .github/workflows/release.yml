name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: write

jobs:
  draft:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - run: make dist VERSION="$GITHUB_REF_NAME"
        env:
          GOFLAGS: -trimpath
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes out/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
