# A tag such as v0.3.0 publishes binaries, a krew manifest, an image, the chart, and attestations.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  # Cargo.toml's rust-version.
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  # It also refuses a tag that is not the version of the crate and the chart.
  chart:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - id: names
        run: |
          version=${GITHUB_REF_NAME#v} image=ghcr.io/${GITHUB_REPOSITORY,,}
          printf 'version=%s\nimage=%s\n' "$version" "$image" >>"$GITHUB_OUTPUT"
          .github/scripts/chart.sh "$version" "$image"
      - uses: actions/upload-artifact@v7
        with: {name: chart, path: dist, if-no-files-found: error}

  build:
    needs: chart
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {arch: arm64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      TARGET: ${{ matrix.target }}
      IMAGE: ${{ needs.chart.outputs.image }}:${{ needs.chart.outputs.version }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - name: Build the static binary
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq --yes musl-tools
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
          TARGET_CC=musl-gcc .github/scripts/binary.sh "$TARGET"
      - uses: actions/upload-artifact@v7
        with: {name: "${{ matrix.arch }}", path: dist, if-no-files-found: error}
      # The image has its own build, with the allocator that the server's figures were measured with.
      - name: Build and try the image
        run: |
          docker build --tag "$IMAGE" .
          docker run --rm --network none --read-only "$IMAGE" explain removed-api
      - name: Push it
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$IMAGE"

  macos:
    needs: chart
    strategy:
      matrix:
        include:
          - {runner: macos-15-intel, target: x86_64-apple-darwin}
          - {runner: macos-15, target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          .github/scripts/binary.sh "$TARGET"
      - uses: actions/upload-artifact@v7
        with: {name: "${{ matrix.target }}", path: dist, if-no-files-found: error}

  publish:
    needs: [chart, build, macos]
    runs-on: ubuntu-24.04
    permissions:
      artifact-metadata: write
      attestations: write
      contents: write
      id-token: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
      IMAGE: ${{ needs.chart.outputs.image }}:${{ needs.chart.outputs.version }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v8
        with: {path: dist, merge-multiple: true}
      - name: Join the two images under one tag
        id: image
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE" "$IMAGE-amd64" "$IMAGE-arm64"
          digest=$(docker buildx imagetools inspect "$IMAGE" --format '{{json .Manifest}}' | jq -r .digest)
          echo "digest=$digest" >>"$GITHUB_OUTPUT"
      - uses: actions/attest@v4
        with:
          subject-name: ${{ needs.chart.outputs.image }}
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true
      - name: Write the krew manifest
        working-directory: dist
        run: ../.github/scripts/krew.sh "${GITHUB_REF_NAME#v}" "$GITHUB_SERVER_URL/$GH_REPO" >krew.yaml
      - uses: actions/attest@v4
        with: {subject-path: dist/*}
      - name: Create the release
        working-directory: dist
        run: |
          sums=$(sha256sum -- *)
          echo "$sums" >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
