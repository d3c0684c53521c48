"""An episode may save a file again unchanged. Whether that shows can hang on a timestamp inside it."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from probeid.model.calls import Observation
from probeid.model.values import Json


def aligned(
    expected: Sequence[Observation],
    observed: Sequence[Observation],
    unchanged: Callable[[int, str, Json], bool],
) -> list[Observation]:
    """`observed`, with each file that an earlier step wrote reported at the same steps as in `expected`.

    `unchanged(step, path, content)` says whether that is still what the recorded step wrote there.
    """
    result = []
    on_disk: dict[str, Json] = {}
    writers: dict[str, int] = {}
    for step, (model, seen) in enumerate(zip(expected, observed, strict=False)):
        files = {path: on_disk[path] for path in model.files if path in on_disk} | {
            path: content
            for path, content in seen.files.items()
            if path in model.files or path not in writers or not unchanged(writers[path], path, content)
        }
        result.append(seen if files.keys() == seen.files.keys() else replace(seen, files=files))
        on_disk |= seen.files
        writers |= dict.fromkeys(model.files, step)
    return result
