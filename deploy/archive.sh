#!/usr/bin/env bash
# Makes target/dist/forge-<version>-<processor>-<system>.tar.gz and its checksum. FORGE_BINARY names
# a program that is built already.
set -euo pipefail

binary=${FORGE_BINARY:+$(realpath "$FORGE_BINARY")}
cd "$(dirname "$0")/.."
target=${CARGO_TARGET_DIR:-target}
if [[ -z $binary ]]; then
  env -u FORGE_SKIP_UI cargo build --release --locked
  binary=$target/release/forge
fi

version=$("$binary" --version)
name=${version// /-}-$(uname -m)-$(uname -s | tr '[:upper:]' '[:lower:]')
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
install -d -m 755 "$stage/$name/docs"
install -m 755 "$binary" "$stage/$name/forge"
install -m 644 LICENSE README.md "$stage/$name"
install -m 644 docs/*.* "$stage/$name/docs"

mkdir -p "$target/dist"
cd "$target/dist"
tar --create --gzip --owner=0 --group=0 --numeric-owner --file "$name.tar.gz" --directory "$stage" "$name"
sha256sum "$name.tar.gz" >"$name.tar.gz.sha256"
echo "$PWD/$name.tar.gz"
