#!/bin/sh
# Stands where a coding agent would: reads page names from the prompt and checks their relative Markdown links.
while read -r page; do
  [ -s "$page" ] || { echo "ERROR: $page is empty"; exit 1; }
  grep -o ']([^):#]*)' "$page" | sed 's/^](//; s/)$//' | while read -r link; do
    if [ -e "$(dirname "$page")/$link" ]; then echo "ok: $link"; else echo "broken: $link"; fi
  done
done
