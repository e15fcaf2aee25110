"""Keeps text as text inside Markdown."""

import re


def fenced(text: str, language: str = "") -> str:
    """A code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    body = text.removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def code(text: str) -> str:
    """A span of code that nothing in the text can close."""
    text = text.replace("\n", " ")
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def inert(text: str) -> str:
    """Prose in which nothing reads as markup. A lone underscore within a word never does."""
    return re.sub(r"[\\`*\[<]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def unmarked(text: str) -> str:
    """What `code`, `fenced` and `inert` wrote, for a place that draws no Markdown."""
    marked = r"\\([\\`*\[<_])|(`+)(.+?)\2"
    return re.sub(marked, lambda found: found[1] or found[3].strip(), text, flags=re.DOTALL)
