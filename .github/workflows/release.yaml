# Publishes a tag such as v1.2.3: an executable for each platform, the image and the chart. See docs/install.md.
name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

env:
  # This Node becomes part of each executable.
  NODE_VERSION: 24

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - name: Compare the tag with the package and the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          expect() {
            grep -qxF -- "$2" "$1" || { echo "::error::The tag is $GITHUB_REF_NAME, but $1 has no line $2"; exit 1; }
          }
          expect package.json "  \"version\": \"$version\","
          expect deploy/helm/tenure/Chart.yaml "version: $version"
          expect deploy/helm/tenure/Chart.yaml "appVersion: $version"

  executable:
    needs: version
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ env.NODE_VERSION }}
      # This also starts the executable, and fails unless it prints its version.
      - run: npm run package
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.runner }}
          path: release/*.tar.gz
          if-no-files-found: error

  # Nothing is published until every executable has been built.
  image-and-chart:
    needs: executable
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - name: Name the image and the chart
        # A registry accepts only lower case.
        run: |
          {
            echo "VERSION=${GITHUB_REF_NAME#v}"
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >> "$GITHUB_ENV"
      - uses: azure/setup-helm@v4
        with: { version: v4.2.0 }
      - name: Package the chart, with the published image as its default
        run: |
          sed -i "s|^  repository: tenure\$|  repository: $IMAGE|" deploy/helm/tenure/values.yaml
          grep -xF "  repository: $IMAGE" deploy/helm/tenure/values.yaml
          helm package deploy/helm/tenure --destination "$RUNNER_TEMP"
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      # Helm reads this login too.
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v6
        with:
          context: .
          file: deploy/Dockerfile
          platforms: linux/amd64,linux/arm64
          tags: ${{ env.IMAGE }}:${{ env.VERSION }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          push: true
      - run: helm push "$RUNNER_TEMP/tenure-$VERSION.tgz" "$CHARTS"

  release:
    needs: image-and-chart
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ env.NODE_VERSION }}
      - uses: actions/download-artifact@v5
        with:
          pattern: archive-*
          path: release
          merge-multiple: true
      - name: Write the checksums and the krew manifest
        run: npm run package -- --index-only --url="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--verify-tag --notes 'CHANGELOG.md lists the changes, and the steps to upgrade.')
          if [[ $GITHUB_REF_NAME == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" release/* "${flags[@]}"
