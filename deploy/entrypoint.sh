#!/bin/sh
# Starts Forge in a container. Without these three settings Forge would keep its database and its
# key on the container's disk, which a deploy wipes, and would print a password into the log.
set -eu

case "${1:-}" in
  -h | --help | help | -V | --version) exec forge "$@" ;;
esac

missing=
for name in FORGE_DB_URL FORGE_PASSWORD FORGE_ENCRYPTION_KEY; do
  printenv "$name" | grep -q '[^[:space:]]' || missing="${missing:+$missing, }$name"
done
if [ -n "$missing" ]; then
  echo "forge: a container keeps nothing on its own disk, so set these in its environment: $missing" >&2
  exit 1
fi

exec forge "$@"
