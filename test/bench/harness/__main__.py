"""Runs benchmarks: the files in test/bench, each of which has a run() that yields Figures."""
import importlib
import sys
from pathlib import Path

from harness import Server

ROW = "{:<62} {:>10} {:<6} {:>12}  {}"


def number(value):
    return f"{value:,.2f}" if abs(value) < 10 else f"{value:,.0f}"


def report(figure):
    target = verdict = ""
    if figure.at_most is not None:
        target = f"<= {number(figure.at_most)}"
        verdict = "met" if figure.value <= figure.at_most else "MISSED"
    row = ROW.format(figure.name, number(figure.value), figure.unit, target, verdict)
    print(row.rstrip(), flush=True)


def main(chosen):
    known = sorted(path.stem for path in Path(__file__).parent.parent.glob("*.py"))
    for name in chosen:
        if name not in known:
            sys.exit(f"there is no benchmark named {name}; choose from: {' '.join(known)}")
    for name in chosen or known:
        print("\n" + ROW.format(name, "measured", "", "target", "").rstrip(), flush=True)
        for figure in importlib.import_module(name).run():
            report(figure)
        while Server.running:
            Server.running[0].stop()


main(sys.argv[1:])
