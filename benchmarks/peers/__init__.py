"""These call other tools. A script that needs R or an environment of its own is run by its path."""

from pathlib import Path

SCRIPTS = Path(__file__).parent
