"""Changes to a page's HTML that its Markdown cannot express."""

import re

from scripts.website.words import Language

DIAGRAM = re.compile(r'<p>(<img alt="([^"]*)" src="[^"]*"\s*/?>)</p>')
CELL = re.compile(r"<td\b.*?</td>", re.DOTALL)
WORD_IN_CODE = re.compile(r"(?<!</span>)<code>([^<]{1,34})</code>")


def finished(html: str, language: Language) -> str:
    # GitHub needs a | in a table's code to be escaped, and Python-Markdown keeps the backslash.
    html = CELL.sub(lambda cell: cell[0].replace("\\|", "|"), html)
    html = WORD_IN_CODE.sub(
        lambda code: code[0] if " " in code[1] else f'<code class="word">{code[1]}</code>', html
    )
    return DIAGRAM.sub(lambda found: diagram(found[1], found[2], language), html)


def diagram(image: str, description: str, language: Language) -> str:
    """It keeps its size on a phone, and scrolls. Its words are English, so the description is shown too."""
    hint = f'<span class="hint">{language.say("Scroll sideways to see all of it.")} </span>'
    caption = f'<figcaption aria-hidden="true" data-search-exclude>{hint}{description}</figcaption>'
    return f'<figure class="diagram"><div tabindex="0">{image}</div>{caption}</figure>'
