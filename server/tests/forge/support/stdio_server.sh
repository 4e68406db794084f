#!/bin/sh
# An MCP server over stdio. Its tool `env` gives its environment, and `crash` ends it.
while read -r line; do
  id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9][0-9]*\).*/\1/p')
  case $line in
  *'"notifications/'*) continue ;;
  *'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"}}' ;;
  *'"tools/list"'*) reply='"result":{"tools":[{"name":"env","inputSchema":{"type":"object"}},{"name":"crash","inputSchema":{"type":"object"}}]}' ;;
  *'"name":"env"'*) reply='"result":{"content":[{"type":"text","text":"'$(env | tr '\n"\134' '   ')'"}]}' ;;
  *'"name":"crash"'*) exit 1 ;;
  *) reply='"error":{"code":-32601,"message":"Method not found"}' ;;
  esac
  printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$reply"
done
