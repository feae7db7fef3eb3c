"""Draws each race of the headline as bars: the extension above its peers, with a scale for each race."""

from html import escape

from .report import number, with_unit
from .results import Result

WIDTH = 760
MARGIN = 20
LABELS = 170
BARS = 440
LINE = 20
OURS_COLOR = "#1f6fb2"
PEER_COLOR = "#b4bcc4"


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(content)}</text>'


def draw(results: list[Result]) -> str:
    shapes = []
    y = MARGIN
    for result in results:
        if result.target.unit != "× as fast":
            continue
        y += LINE - 6
        better = "longer" if result.measurements[0].unit.endswith("/s") else "shorter"
        shapes.append(
            text(MARGIN, y, f"{result.title}: {number(result.figure)}× as fast", 'font-weight="600"')
        )
        shapes.append(
            text(WIDTH - MARGIN, y, f"{better} is better", 'text-anchor="end" fill="#59636e" font-size="11"')
        )
        longest = max(measurement.value for measurement in result.measurements)
        for place, measurement in enumerate(result.measurements):
            y += LINE
            x, width = MARGIN + LABELS, BARS * measurement.value / longest
            color = PEER_COLOR if place else OURS_COLOR
            shapes.append(text(x - 8, y, measurement.label, 'text-anchor="end"'))
            shapes.append(f'<rect x="{x}" y="{y - 12}" width="{width:.1f}" height="15" fill="{color}"/>')
            shapes.append(text(x + width + 6, y, with_unit(measurement.value, measurement.unit)))
        y += LINE
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" viewBox="0 0 {WIDTH} {y}"',
            ' font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328" role="img">',
            "<title>The extension beside its peers</title>",
            '<rect width="100%" height="100%" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
