"""Which setting goes where in a standard figure."""

from collections.abc import Mapping

PANELS = {"columns": ("activation",), "rows": ("init",)}
# For each kind of figure, the places inside a panel, and the settings that have first call on them
KINDS: dict[str, dict[str, tuple[str, ...]]] = {
    "lines": {"hue": ("depth", "hidden")},
    "rates": {"x": ("lr",), "hue": ("depth", "hidden")},
    "map": {"y": ("depth", "hidden"), "x": ("width",)},
    "panels": {},
}
MOST_VALUES = {"hue": 10, "x": 400, "y": 400, "columns": 16, "rows": 16}
MOST_PANELS = 36
FEW_RATES = 8  # that get a map each


def asked_of(kind: str, asked: Mapping[str, str]) -> dict[str, str]:
    """Those of the user's choices that this kind of figure can follow."""
    places = {"x": "lr"} if kind == "rates" else {}
    for place, setting in asked.items():
        if place in KINDS[kind] | PANELS and place not in places and setting not in places.values():
            places[place] = setting
    return places


def places_for(kind: str, asked: Mapping[str, str], counts: Mapping[str, int]) -> dict[str, str]:
    """counts: how many values each setting has that varies."""
    wanted, places = KINDS[kind] | PANELS, asked_of(kind, asked)
    left = [axis for axis in counts if axis not in places.values()]

    def offer(place: str, settings: list[str]) -> None:
        if place not in places and (first := [name for name in settings if name in left]):
            places[place] = first[0]
            left.remove(first[0])

    if kind == "map":  # only its sides have room for a setting that was swept finely
        fine = [axis for axis in left if counts[axis] > MOST_VALUES["columns"]]
        for place in "xy":
            offer(place, sorted(fine, key=lambda axis: (axis not in wanted[place], axis != "lr")))
    for place, settings in wanted.items():
        offer(place, list(settings))
    # Other settings take what is free. Failing those, panels are merged to fill a place.
    spare = [place for place in reversed(PANELS) if place in places.keys() - asked.keys()]
    for place in wanted:
        offer(place, [axis for axis in left if axis != "lr"])
        if kind == "map" and (place in "xy" or counts.get("lr", 0) <= FEW_RATES):
            offer(place, ["lr"])
        if place not in places and place in KINDS[kind] and spare:
            places[place] = places.pop(spare.pop(0))
    if not places:
        offer(next(iter(wanted)), ["lr"])
    return places
