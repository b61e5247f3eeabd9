"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from modelsieve.schemas.jobs import Progress

Show = Callable[[str, Progress], None]

_DELAY_SECONDS = 0.3


def is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


@contextmanager
def progress_bar(shown: bool) -> Iterator[Show]:
    """Give a function that shows a label and a count. The bar leaves no trace."""
    if not shown:
        yield lambda label, progress: None
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {n}/{total} [{elapsed}]"
    with tqdm(
        total=1, leave=False, delay=_DELAY_SECONDS, mininterval=0, miniters=0, bar_format=layout
    ) as bar:

        def show(label: str, progress: Progress) -> None:
            bar.set_description_str(label, refresh=False)
            bar.total = max(progress.total, 1)
            bar.update(progress.done - bar.n)

        yield show
