"""The solve stage for photos: matching first, and a pretrained model for what that leaves out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .core import store
from .core.values import Photo, Solve
from .errors import InputError
from .events import Advance, within
from .guided.proposals import Proposal
from .guided.proposals import Request as GuidedRequest
from .options import Options
from .pretrained.catalogue import CATALOGUE, choose
from .solver_process import run_apart

SOLVE_FILE = "solve.npz"
NOTES_FILE = "notes.npz"

_MATCHING_SHARE = 0.6  # of the stage's time, where a model may follow
_FEW = 7  # so few photos, or half of all, may have been placed with a wrong lens, and are solved anew with the rest
_ATTEMPTS = 3  # each asks the model again about those still left out, with the cameras that are exact by then


@dataclass(frozen=True)
class Request:
    photos: tuple[Photo, ...]
    cameras: Path | None


def model_in_use(options: Options) -> str | None:
    """The pretrained model that this job may call on."""
    return choose(options.model)


def place(photos: Sequence[Photo], options: Options, work: Path, advance: Advance, tell: Callable[[str], None]) -> None:
    """Leave SOLVE_FILE and colmap/ in `work`."""
    model, everyone = model_in_use(options), tuple(photos)

    def ask(held: Solve | None, advance: Advance) -> tuple[Proposal, ...]:
        from .guided import asking, chunks

        def propose(geometer: asking.Geometer, size: int) -> tuple[Proposal, ...]:
            return chunks.propose(geometer, everyone, held, size, advance)

        return asking.ask(model, options.device, propose, tell) if model else ()

    if len(photos) == 1 and not options.cameras:
        proposals = ask(None, within(advance, 0, _MATCHING_SHARE)) if model else ()
        run_apart("solve.jobs:solve_alone", GuidedRequest(everyone, proposals, None), work, advance)
        for note in store.load(tuple[str, ...], work / NOTES_FILE):
            tell(note)
        return
    request, rest = Request(everyone, options.cameras), within(advance, _MATCHING_SHARE, 1)
    try:
        run_apart("solve.jobs:solve_photos", request, work, within(advance, 0, _MATCHING_SHARE if model else 1))
    except InputError as error:
        if options.cameras or not (model or options.model == "auto"):
            raise
        if not model:
            raise InputError(f"{error} {_offer('can place photos that are far apart or plain')}") from error
        if not _rescue(everyone, None, False, ask, work, rest):
            raise
    else:
        solve = store.load(Solve, work / SOLVE_FILE)
        if solve.left_out and model:
            _rescue(everyone, solve, bool(options.cameras), ask, work, rest)
        elif solve.left_out and options.model == "auto":
            tell(_offer("may place the photos that were left out"))


def why_no_depth(solve: Solve, options: Options) -> str | None:
    """The message for a job that ends with its cameras, although more was asked for."""
    if len(solve.placed) > 1 or (model_in_use(options) and len(solve.points)):
        return None
    if model_in_use(options):
        return "One photo gives only a camera here: the pretrained model found no depth in it."
    if options.model == "bundled":
        return "One photo gives only a camera with the bundled network. A mesh and splats need --model auto."
    return f"One photo gives only a camera. {_offer('adds a mesh and splats')}"


def _offer(what: str) -> str:
    model = next(iter(CATALOGUE.values()))
    return (
        f"The pretrained model {model.title} {what}. Download it ({model.terms}) in the Setpiece panel, "
        f"or with: setpiece models download {model.name}"
    )


def _rescue(
    photos: tuple[Photo, ...], solve: Solve | None, given: bool,
    ask: Callable[[Solve | None, Advance], tuple[Proposal, ...]], work: Path, advance: Advance,
) -> Solve | None:  # fmt: skip
    """Replaces the solve in `work` wherever the photos bear the model out, and returns the last."""
    for attempt in range(_ATTEMPTS):
        before = len(solve.placed) if solve else 0
        anew = attempt == 0 and not given and before <= max(_FEW, len(photos) / 2)
        held, start, stop = None if anew else solve, 1 - 0.3**attempt, 1 - 0.3 ** (attempt + 1)
        if proposals := ask(held, within(advance, start, (start + stop) / 2)):
            request = GuidedRequest(photos, proposals, held, before)
            with suppress(InputError):
                run_apart("solve.jobs:solve_proposed", request, work, within(advance, (start + stop) / 2, stop))
                solve = store.load(Solve, work / SOLVE_FILE)
        if not solve or not solve.left_out or (len(solve.placed) == before and not anew):
            break
    return solve
