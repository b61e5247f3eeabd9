"""Getting a process ready, so that no job waits for the compiler or for an import."""

import gc
import os
import sys

import psutil
from loky import cpu_count

from modelsieve.kinds import registry
from modelsieve.stats.precompile import precompile


def warm_up() -> None:
    """Import every kind and response, which loads their kernels or else compiles them."""
    precompile(cpu_count())
    # The collector would otherwise walk every imported object again and again, also mid-request.
    gc.disable()
    # Only now, since it has kernels, which would otherwise be compiled on one core.
    from modelsieve.responses import registry as responses

    for name in registry.NAMES:
        registry.kind(name)
    for family in responses.NAMES:
        responses.response_type(family)
    gc.freeze()
    gc.enable()


def yield_to_the_api() -> None:
    """Lower this process's priority, so that the API's short requests go first."""
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(10)
