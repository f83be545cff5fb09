"""What halving has measured of each run at each rung. Only a cache: it can be measured again."""

import json
from contextlib import suppress
from pathlib import Path

from fastnet.plumbing.files import replacing
from fastnet.store.folder import RECORD, RUNGS, names_in

Standings = dict[str, float]  # by "RUN_ID STEP MEASURE"; lower is better


def read_standings(folder: Path) -> Standings:
    found: Standings = {}
    for name in filter(RECORD.fullmatch, names_in(folder / RUNGS)):
        with suppress(OSError, ValueError, TypeError, AttributeError):
            stored = json.loads((folder / RUNGS / name).read_bytes())
            found |= {key: float(value) for key, value in stored.items()}
    return found


def write_standings(folder: Path, name: str, standings: Standings) -> None:
    (folder / RUNGS).mkdir(exist_ok=True)
    with replacing(folder / RUNGS / f"{name}.json") as file:
        file.write(json.dumps(standings).encode())
