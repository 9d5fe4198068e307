"""The figures of peers.py, held against Lamarck's targets: two Markdown tables and a plot."""

from collections.abc import Callable, Iterable

from benchmarks.peers_agents import BARE, HERMES, LAMARCK, NANOBOT

Figures = dict[str, dict[str, float]]  # by measure, then by program or home
Unit = Callable[[float], str]

PROGRAMS = (LAMARCK, HERMES, NANOBOT, BARE)
EMPTY, LARGEST = "Empty home", "100,000 messages, 1,000 skills"
HOMES = {EMPTY: (0, 0), "10,000 messages, 100 skills": (10_000, 100), LARGEST: (100_000, 1_000)}
# The defaults of [skills] catalogue_chars and offer_chars, and of [context] prefetch_chars.
PROMPT_BUDGET = 2_000 + 4_000 + 1_200

SECONDS: Unit = "{:.2f} s".format
BYTES: Unit = "{:,.0f} B".format
MIB: Unit = "{:.0f} MiB".format
COUNT: Unit = "{:.0f}".format
TIMES: Unit = "{:.2f}×".format


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms"


def verdict(value: float, limit: float, unit: Unit, of: str = "") -> str:
    outcome = "met" if value <= limit else "**missed**"
    return f"{unit(value)}{of and ' '}{of}, target {unit(limit)}: {outcome}"


def tables(figures: Figures) -> str:
    def ours(measure: str) -> float:
        return figures[measure][LAMARCK]

    def beside(measure: str, other: str, limit: float) -> str:
        return verdict(ours(measure) / figures[measure][other], limit, TIMES, other)

    prompt = verdict(ours("prompt") / figures["start"][BARE], 0.5, TIMES, "the bare SDK's start")
    a_round = f"{beside('round', BARE, 2.4)}. {beside('round', NANOBOT, 0.35)}"
    listing = verdict(ours("memory list") / figures["help"][HERMES], 0.5, TIMES, "Hermes's `--help`")
    growth = verdict(ours("round 300") / ours("round 10"), 2, TIMES, "round 10")
    programs = [
        ("Start to first request", "start", SECONDS, beside("start", BARE, 1.2)),
        ("CPU to first request", "start cpu", SECONDS, beside("start cpu", BARE, 1.2)),
        ("`--help`", "help", SECONDS, beside("help", HERMES, 0.5)),
        ("`memory list`", "memory list", SECONDS, listing),
        ("Start to chat prompt", "prompt", SECONDS, prompt),
        ("First request", "first bytes", BYTES, verdict(ours("first bytes"), 7_000, BYTES)),
        ("Time per tool round", "round", milliseconds, a_round),
        ("CPU per tool round", "round cpu", milliseconds, ""),
        ("Round 10 of a long run", "round 10", milliseconds, ""),
        ("Round 300", "round 300", milliseconds, growth),
        ("Peak memory", "memory", MIB, beside("memory", BARE, 1.3)),
        ("Learning traffic", "side bytes", BYTES, beside("side bytes", HERMES, 0.1)),
        ("Requests in that traffic", "side requests", COUNT, ""),
    ]
    starts, sizes = figures["home start"], figures["home bytes"]
    slower = verdict(max(starts.values()) / starts[EMPTY], 1.2, TIMES, "empty")
    larger = verdict(max(sizes.values()) - sizes[EMPTY], PROMPT_BUDGET, BYTES, "more")
    slowest = verdict(max(figures["search p95"].values()), 0.05, milliseconds)
    homes = [
        ("Start to first request", "home start", SECONDS, slower),
        ("First request", "home bytes", BYTES, larger),
        ("Search, median", "search", milliseconds, ""),
        ("Search, p95", "search p95", milliseconds, slowest),
    ]
    return f"{_table(figures, [*PROGRAMS], programs)}\n\n{_table(figures, [*HOMES], homes)}"


def _table(figures: Figures, columns: list[str], rows: Iterable[tuple[str, str, Unit, str]]) -> str:
    lines = [["Measure", *columns, "Against the target"], ["---", *["--:"] * len(columns), "---"]]
    for title, measure, unit, target in rows:
        cells = (unit(figures[measure][name]) if name in figures[measure] else "" for name in columns)
        lines.append([title, *cells, target])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


PANELS: list[tuple[str, str, Unit]] = [
    ("Start to first request", "start", SECONDS),
    ("Start to chat prompt", "prompt", SECONDS),
    ("Time per tool round", "round", milliseconds),
    ("Peak memory", "memory", MIB),
    ("First request", "first bytes", BYTES),
    ("Learning traffic, 10 turns", "side bytes", BYTES),
]
COLOURS = {LAMARCK: "#00796b", HERMES: "#78909c", NANOBOT: "#78909c", BARE: "#cfd8dc"}
PANEL_WIDTH, PANEL_HEIGHT, BAR_LENGTH = 370, 126, 205


def plot(figures: Figures) -> str:
    """A panel of bars for each measure. Each starts at zero and has a scale of its own."""
    width, height = 2 * PANEL_WIDTH + 20, len(PANELS) // 2 * PANEL_HEIGHT + 30
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img" '
        'font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#37474f">',
        "<title>Lamarck beside Hermes, nanobot and a bare SDK call</title>",
        f'<rect width="{width}" height="{height}" rx="10" fill="#fafafa"/>',
        f'<text x="20" y="{height - 14}">Shorter is better. Each panel has its own scale, from zero.</text>',
    ]
    for number, (title, measure, unit) in enumerate(PANELS):
        x, y = 20 + number % 2 * PANEL_WIDTH, 28 + number // 2 * PANEL_HEIGHT
        parts.append(f'<text x="{x}" y="{y}" font-size="14" font-weight="bold">{title}</text>')
        for name, value in figures[measure].items():
            y, length = y + 22, round(BAR_LENGTH * value / max(figures[measure].values()))
            parts += [
                f'<text x="{x}" y="{y}">{name}</text>',
                f'<rect x="{x + 66}" y="{y - 12}" width="{length}" height="15" fill="{COLOURS[name]}"/>',
                f'<text x="{x + 72 + length}" y="{y}">{unit(value)}</text>',
            ]
    return "\n".join([*parts, "</svg>\n"])
