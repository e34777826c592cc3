"""Prints the figures of docs/speed.md as Markdown. Name some parts to run only those. It needs Linux and a quiet machine."""

import sys

import against_peer
import alone

PARTS = (against_peer.index, against_peer.read, against_peer.quick)
PARTS += (alone.commands, alone.questions, alone.agreement, alone.memory, alone.cohort, alone.tiles)

if __name__ == "__main__":
    named = {part.__name__: part for part in PARTS}
    if unknown := set(sys.argv[1:]) - named.keys():
        raise SystemExit(f"No part is called {min(unknown)}; use {', '.join(named)}.")
    for name in sys.argv[1:] or named:
        named[name]()
