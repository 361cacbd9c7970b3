"""Tells what became of the training loader's workers: once in the output, and in the records."""

from __future__ import annotations

import os
import sys

from .. import is_measuring, variable
from ..recording.process import launchers_rank
from .choice import Loader
from .errors import caught

_MOST_LINES = 3
_WHY_LEFT = {
    "no_workers": "its data may not survive a fork. If it does, add --dp-loader=force",
    "doubt": "nothing showed in time that it trains. If it is the only one that does, shuffle it "
    "or add --dp-loader=force",
    "iterable": "the batches of an IterableDataset depend on that count. Set num_workers in the "
    "script",
    "reads_variable": "the script reads RANKFIT_WORKERS itself",
    "several": "the script reads several shuffled loaders at once. Set their num_workers in the "
    "script, or use --dp-workers=auto",
    "stateful": "its saved state depends on that count. Set num_workers in the script",
    "depends_on_count": "{}, so its samples would depend on the counts that auto picks. Give "
    "--dp-workers a number",
    "unexpected": "it is not built as rankfit expects. Set num_workers in the script",
}
_said: set[str] = set()


def say(text: str) -> None:
    """Every rank would say the same, so the first does."""
    distributed = sys.modules["torch"].distributed
    has_group = distributed.is_available() and distributed.is_initialized()
    rank = distributed.get_rank() if has_group else launchers_rank()[0]
    if rank == 0 and text not in _said and len(_said) < _MOST_LINES:
        _said.add(text)
        with caught(OSError):
            os.write(2, f"rankfit: {text}\n".encode(errors="replace"))


def _workers(count: int) -> str:
    return f"{count} worker{'' if count == 1 else 's'}"


def _text(known: Loader, reason: str | None) -> str:
    own, way_out = _workers(known.own_workers), "--dp-loader=keep leaves it alone"
    if reason:
        why = _WHY_LEFT[reason].format(known.tuning and known.tuning.dependence)
        return f"the training loader keeps its {own}, as {why}"
    if known.tuning:
        return f"the training loader's workers follow its need, from the script's {own}; {way_out}"
    if known.workers == known.own_workers:
        return f"the training loader has {own}, as the script asks"
    return (
        f"the training loader has {_workers(known.workers)} in place of the script's "
        f"{known.own_workers}; {way_out}"
    )


def tell(known: Loader) -> None:
    reason = "reads_variable" if known.reason and variable.was_read else known.reason
    say(_text(known, reason))
    if is_measuring:
        from ..recording.recorder import recorder

        recorder.describe_loader(
            {
                "state": "left" if known.reason else "tuned" if known.tuning else "set",
                "workers": known.workers,
                "own_workers": known.own_workers,
                "reason": reason,
                "limit": known.tuning.tuner.limit if known.tuning else None,
            }
        )
