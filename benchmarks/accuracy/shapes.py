"""The share of true columns that `select` establishes, and of false ones, whatever the shapes."""

import argparse

import numpy as np

from benchmarks.harness import show, show_row
from testbed import shapes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=20)
    replicates = parser.parse_args().replicates
    for title, designs in {
        "Developed on": shapes.DEVELOPED,
        "Not developed on": shapes.UNSEEN,
    }.items():
        show(title, ["table", "found", "false", "found by straight lines", "false"], [])
        every = []
        for name, design in designs.items():
            straight = shapes.rates(design, replicates, shapes="straight", wild="keep")
            every.append([*shapes.rates(design, replicates), *straight])
            show_row([name, *(f"{own:.0%}" for own in every[-1])])
        show_row(["mean", *(f"{own:.1%}" for own in np.nanmean(every, axis=0))])


if __name__ == "__main__":
    main()
