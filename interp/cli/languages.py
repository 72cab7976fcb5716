"""The options that languages add to the command line."""

from collections.abc import Callable
from typing import Any

from interp.embedding import registry
from interp.errors import UsageError
from interp.language import Language


def add_options(parser: Any, kind: type[Language], prefix: str = "") -> None:
    """One that isn't given is left to the constructor's own default."""
    from argparse import SUPPRESS

    with registry.blaming(kind, "options"):
        for keyword, how in kind.options.items():
            how = {"default": SUPPRESS, **how, "dest": prefix + keyword}
            action = parser.add_argument("--" + keyword.replace("_", "-"), **how)
            if not (action.metavar or action.choices):
                action.metavar = keyword.upper()


def guess(name: str | None, argv: list[str], new_parser: Callable[[], Any]) -> Any:
    """The language whose options are on the command line, if any.

    Until they are known, any word could be the program or an option's value. So try the language of
    each, to see whether it leaves that word as the program.
    """
    if name:
        return registry.find(name)
    words = [word for word in reversed(argv) if not word.startswith("-")]
    fault = None
    for word in sorted(words, key=lambda word: not registry.is_reserved(word)):
        try:
            kind = registry.find_for(word, warn=len)
            if kind.options:
                add_options(parser := new_parser(), kind, "its ")
                if parser.parse_known_args(argv)[0].program == word:
                    return kind
        except UsageError as error:
            fault = fault or error
    if fault:
        raise fault
    return None


def help_text(chosen: str | None) -> str:
    """A section for each language. Two may have the same flag, so each gets its own parser."""
    from argparse import SUPPRESS, ArgumentParser

    sections, places = [], registry.places()
    for name in dict.fromkeys([*places, *filter(None, [chosen])]):
        try:
            kind, parser = registry.find(name), ArgumentParser(usage=SUPPRESS, add_help=False)
            title = f"--lang {name}" + f" ({', '.join(kind.suffixes)})" * bool(kind.suffixes)
            summary = (kind.__doc__ or registry.name_of(kind)).strip().partition("\n")[0]
            add_options(parser.add_argument_group(title, summary), kind)
            with registry.blaming(kind, "options"):
                sections.append(parser.format_help())
        except UsageError as error:
            sections.append(f"--lang {name}:\n  {error}\n")
    return "\n".join(sections)
