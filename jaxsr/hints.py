"""Suggestions for misspelt names."""

import difflib
from collections.abc import Collection, Iterable, Mapping


def did_you_mean(word: str, choices: Iterable[str], aliases: Mapping[str, str] = {}) -> str:
    """A sentence with a space before it, or nothing if no choice is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(aliases.get(word, word)[:200].lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[near[0]]!r}?" if near else ""


def refuse_unknown(
    given: Iterable[object], known: Collection[str], kind: str, aliases: Mapping[str, str] = {}
) -> None:
    for word in given:
        if not isinstance(word, str) or word not in known:
            hint = did_you_mean(str(word), known, aliases)
            raise ValueError(f"Unknown {kind} {word!r}.{hint} Choose from: {', '.join(known)}.")
