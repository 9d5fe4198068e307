"""A report as one HTML file, with no script and nothing to fetch.

All markup is made by `tag`, which escapes any string that `tag` did not itself make. So there is no call to
`escape` to forget.
"""

import math
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from html import escape

from lamarck.cli.reports import charts
from lamarck.cli.reports.standing import WAITING, Standing
from lamarck.cli.reports.timeline import Timeline
from lamarck.cli.terminal.output import safe
from lamarck.insights.report import Totals, UsageReport, grouped
from lamarck.learning.journal.journal import STATE_CHANGES, VERBS, Entry

TOP, PLOT_HEIGHT = 10, 150  # in pixels. Widths are percentages, so that a plot fits any screen
COLOURS = 6  # the last is shared by every purpose that is left
MAX_ENTRY_CHARS = 300
POLICY = "default-src 'none'; style-src 'unsafe-inline'"
STYLE = """
:root {
  color-scheme: light dark;
  --page: #fafaf8; --card: #fff; --ink: #1f2428; --dim: #5d676f; --rule: #dfe2e4;
  --c0: #00796b; --c1: #d98a00; --c2: #6b46c1; --c3: #2b7fd4; --c4: #c8456b; --c5: #8a949b
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #15181b; --card: #1e2226; --ink: #e7eaec; --dim: #9aa5ad; --rule: #343a40;
    --c0: #3fbfae; --c1: #f0b23e; --c2: #a98bf0; --c3: #67aef2; --c4: #ee7f9f; --c5: #78838b
  }
}
body { max-width: 880px; margin: 0 auto; padding: 24px 16px; overflow-wrap: anywhere }
body { background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif }
h1 { margin: 0; font-size: 26px }
h2 { margin: 0 0 8px; font-size: 17px }
h3 { margin: 14px 0 4px; font-size: 14px }
p, small { margin: 4px 0; color: var(--dim) }
section, .figures div { background: var(--card); border: 1px solid var(--rule); border-radius: 8px }
section, .figures div { margin-top: 14px; padding: 14px 18px; overflow-x: auto }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(130px, 1fr)); gap: 0 14px }
.figures { margin-bottom: 12px }
.figures b { display: block; font-size: 24px }
svg { width: calc(100% - 64px); margin-left: 52px; overflow: visible }
svg text { fill: var(--dim); font-size: 12px }
svg line { stroke: var(--rule) }
.key { display: inline-block; margin-right: 16px }
.key i { font-style: normal; margin-right: 5px }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 5px 0 5px 14px; text-align: right; white-space: nowrap }
th { color: var(--dim); font-weight: normal }
td { border-top: 1px solid var(--rule) }
th:first-child, td:first-child { width: 32%; padding-left: 0; text-align: left }
ul { margin: 0 0 0 5px; padding: 0; border-left: 2px solid var(--rule); list-style: none }
li { position: relative; padding: 3px 0 3px 18px }
li small { display: block; margin: 0 }
li::before { content: ""; position: absolute; left: -6px; top: 10px; width: 10px; height: 10px }
li::before { border-radius: 50%; background: var(--c5) }
li b { color: var(--ink) }
li.in-force::before { background: var(--c0) }
li.waiting::before { background: var(--c1) }
li.ended { color: var(--dim) }
@media (max-width: 640px) {
  svg .minor, tr:first-child { display: none }
  tr { display: flex; flex-wrap: wrap; gap: 0 14px; padding: 6px 0; border-top: 1px solid var(--rule) }
  td { padding: 0; border: 0; text-align: left; white-space: normal }
  td:first-child { width: 100%; font-weight: bold }
  td + td::before { content: attr(data-name) " "; color: var(--dim) }
}
"""


class Markup(str):
    """Text that is HTML already."""


def tag(element: str, /, *children: str, **attributes: object) -> Markup:
    """Write `class_` for class and `text_anchor` for text-anchor."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{escape(str(value))}"' for name, value in attributes.items()
    )
    inside = "".join(child if isinstance(child, Markup) else escape(safe(child)) for child in children)
    return Markup(f"<{element}{written}>" + ("" if element == "meta" else f"{inside}</{element}>"))


def as_html(report: UsageReport, timeline: Timeline) -> str:
    period = f"{report.first_day} to {report.last_day}"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"Lamarck, {period}"),
        tag("style", Markup(STYLE)),
    )
    usage = _usage(report) if report.total.calls else [tag("p", "No model calls in these days.")]
    learned = _section("What was learned", *_timeline(timeline))
    body = tag("body", tag("h1", "Lamarck insights"), tag("p", period), *usage, learned)
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _usage(report: UsageReport) -> list[Markup]:
    total = report.total
    figures = {
        "cost": charts.cost_of(total),
        "tokens": charts.tokens_of(total),
        "input from cache": charts.cached_share(total),
        "model calls": f"{total.calls:,}",
        "median wait": charts.duration(total.median_ms),
    }
    tools = [
        [row.name, charts.outcomes_of(row), charts.duration(row.median_ms), charts.duration(row.p95_ms)]
        for row in report.tools
    ]
    return [
        tag("div", *(tag("div", tag("b", v), tag("small", k)) for k, v in figures.items()), class_="figures"),
        *(tag("p", f"+ {note}") for note in charts.left_out(report)),
        *(tag("p", f"Cap: {cap}.") for cap in report.caps),
        _plot("Tokens by day", report, lambda totals: totals.tokens, charts.compact),
        _plot("Cost by day", report, lambda totals: totals.usd, charts.dollars),
        _section("By purpose", _totals_table("purpose", report.by_purpose)),
        _section("By model", _totals_table("model", report.by_model)),
        _section(
            "Tools", _table(["tool", "outcomes", "median", "p95"], tools) if tools else "None was called."
        ),
    ]


def _plot(
    title: str, report: UsageReport, measure: Callable[[Totals], float | None], label: Callable[[float], str]
) -> Markup:
    """A column for each day, stacked by purpose. A day whose figure is unknown gets a question mark."""
    first = date.fromisoformat(report.first_day)
    days = (date.fromisoformat(report.last_day) - first).days + 1
    step = 100 / days
    width = min(max(step * 0.75, 0.3), 8)
    top = _round_up(max(measure(day) or 0 for day in report.by_day))
    colours = {p.name: f"var(--c{min(n, COLOURS - 1)})" for n, p in enumerate(report.by_purpose)}
    shapes = _axes(first, days, top, label)
    for day in report.by_day:
        middle = step * ((date.fromisoformat(day.name) - first).days + 0.5)
        y = float(TOP + PLOT_HEIGHT)
        if measure(day) is None:
            shapes.append(tag("text", "?", x=f"{middle:.2f}%", y=y - 4, text_anchor="middle"))
        parts = {part.name: part for part in report.by_day_and_purpose[day.name]}
        for part in (parts[purpose] for purpose in colours if purpose in parts):
            if value := measure(part):
                height = PLOT_HEIGHT * value / top
                y -= height
                across = {"x": f"{middle - width / 2:.2f}%", "width": f"{width:.2f}%"}
                box = across | {"y": f"{y:.2f}", "height": f"{height:.2f}"}
                tip = tag("title", f"{day.name}, {part.name}: {label(value)}")
                shapes.append(tag("rect", tip, fill=colours[part.name], **box))
    plot = tag("svg", *shapes, height=TOP + PLOT_HEIGHT + 24, role="img", aria_label=title)
    keys = (
        tag("span", tag("i", "■", style=f"color: {c}"), name, class_="key") for name, c in colours.items()
    )
    return _section(title, plot, tag("p", *keys))


def _axes(first: date, days: int, top: float, label: Callable[[float], str]) -> list[Markup]:
    shapes = []
    for share in (0, 0.5, 1) if top else (0,):
        y = TOP + PLOT_HEIGHT * (1 - share)
        shapes.append(tag("line", x1=0, x2="100%", y1=y, y2=y))
        shapes.append(tag("text", label(top * share), x=-6, y=y + 4, text_anchor="end"))
    for count, number in enumerate(range(days - 1, -1, -math.ceil(days / 8))):  # today always has a label
        day, x = first + timedelta(number), f"{100 * (number + 0.5) / days:.2f}%"
        name = f"{day:%b} {day.day if days <= 366 else day.year}"
        rank = "minor" if count % 2 else "major"
        shapes.append(tag("text", name, x=x, y=TOP + PLOT_HEIGHT + 18, text_anchor="middle", class_=rank))
    return shapes


def _round_up(value: float) -> float:
    """To one significant figure, for the top of an axis."""
    unit = 10.0 ** math.floor(math.log10(value)) if value else 1
    return math.ceil(value / unit) * unit


def _totals_table(what: str, rows: Sequence[Totals]) -> Markup:
    columns: dict[str, Callable[[Totals], str]] = {
        what: lambda row: row.name,
        "calls": lambda row: f"{row.calls:,}",
        "unfinished": lambda row: f"{row.unfinished:,}",
        "tokens": charts.tokens_of,
        "cached": charts.cached_share,
        "cost": charts.cost_of,
        "median": lambda row: charts.duration(row.median_ms),
        "p95": lambda row: charts.duration(row.p95_ms),
    }
    return _table(list(columns), [[cell(row) for cell in columns.values()] for row in rows])


def _timeline(timeline: Timeline) -> list[Markup]:
    parts = []
    for day, rows in grouped(timeline.rows, lambda row: row[0].time[:10]).items():
        parts += [tag("h3", day), tag("ul", *(_entry(*row) for row in rows))]
    if timeline.left_out:
        parts.append(tag("p", f"{timeline.left_out:,} older entries are in `lamarck learned list`."))
    return parts or [tag("p", "Nothing in these days.")]


def _entry(entry: Entry, standing: Standing) -> Markup:
    text = entry.text[:MAX_ENTRY_CHARS] + "…" * (len(entry.text) > MAX_ENTRY_CHARS)
    words, look = standing.words, "in-force" if standing.in_force else "ended"
    if entry.action in (*STATE_CHANGES, "delete"):  # it taught nothing, and the standing is its skill's
        text, look = text and f"{VERBS[entry.action]}: {text}", "ended"
        words = f"now {words}" if (entry.layer, entry.state) == ("skill", "applied") else words
    facts = f" · {entry.action}, {entry.layer} · by {entry.actor} · {entry.time[11:16]} · entry {entry.id}"
    shown = text or tag("i", "A request to forget." if entry.action == "forget" else "Its text is not shown.")
    small = tag("small", tag("b", words), facts)
    return tag("li", shown, small, class_="waiting" if standing == WAITING else look)


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> Markup:
    """On a narrow screen the headings are hidden, and each cell shows its own."""
    body = (
        tag("tr", *(tag("td", cell, data_name=head) for head, cell in zip(heads, row, strict=True)))
        for row in rows
    )
    return tag("table", tag("tr", *(tag("th", head) for head in heads)), *body)


def _section(title: str, *children: str) -> Markup:
    return tag("section", tag("h2", title), *children)
