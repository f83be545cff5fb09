"""What a figure says, and whether all of it can be read."""

from itertools import combinations

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text


def texts(figure):
    hidden = {
        text
        for panel in figure.axes
        for axis in (panel.xaxis, panel.yaxis)
        for part in (
            axis.majorTicks[len(axis.get_majorticklocs()) :] if axis.get_visible() else [axis]
        )
        for text in part.findobj(Text)
    }
    return [t for t in figure.findobj(Text) if t.get_visible() and t.get_text() and t not in hidden]


def words(figure):
    return " ".join(text.get_text().replace("\n", " ") for text in texts(figure))


def check_layout(figure):
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw(renderer)
    boxes = [(text.get_text(), text.get_window_extent(renderer)) for text in texts(figure)]
    for text, box in boxes:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), f"cut off: {text}"
    for (first, a), (second, b) in combinations(boxes, 2):
        assert not a.overlaps(b), f"overlap: {first} and {second}"
