#!/usr/bin/env python3
"""Draws the figures of `compare.py --json` as an SVG. Usage: chart.py < FIGURES > CHART"""
import json, sys

COLOURS = {"ase": "#d9480f", "node": "#868e96", "deno": "#adb5bd", "bun": "#ced4da"}
LEFT, WIDTH, BAR, GAP = 170, 440, 14, 12

figures: dict[str, dict[str, dict[str, float]]] = json.load(sys.stdin)
parts, y = [], 36
for workload, row in figures.items():
    slowest = max(result["ms"] for result in row.values())
    parts.append(f'<text x="10" y="{y + 11}" font-weight="bold">{workload}</text>')
    for name, result in row.items():
        width = WIDTH * result["ms"] / slowest
        parts.append(f'<text x="{LEFT - 6}" y="{y + 11}" text-anchor="end">{name}</text>'
                     f'<rect x="{LEFT}" y="{y + 1}" width="{width:.1f}" height="{BAR - 2}" fill="{COLOURS[name]}"/>'
                     f'<text x="{LEFT + width + 5:.1f}" y="{y + 11}">{result["ms"]:,.0f} ms</text>')
        y += BAR
    y += GAP
print(f'<svg xmlns="http://www.w3.org/2000/svg" width="690" height="{y}" font-family="sans-serif" font-size="12" fill="#212529">'
      f'<rect width="100%" height="100%" fill="white"/>'
      f'<text x="10" y="20">Wall time of the whole process. Shorter is better; each workload has its own scale.</text>',
      *parts, "</svg>", sep="\n")
