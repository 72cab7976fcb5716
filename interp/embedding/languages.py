"""The languages of one VM: which are set up, and which of them words each value and error."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from interp.bundled import Assembly
from interp.embedding import registry
from interp.errors import GuestError, RunError, TracebackLine
from interp.language import Language
from interp.machine.subs import LoadedSub

PLAIN = Assembly()  # it words everything in the VM's own way


class Languages:
    def __init__(self, owner: Callable[[], Any]) -> None:
        self._owner = owner  # weak, so that an unused VM can be freed
        self._ready: list[Language] = []
        self._of_sub: list[Language | None] = []  # by the sub's number
        self._setting_up = 0  # how many are at it
        self.current: Language = PLAIN  # that of the host's latest program
        self.is_showing = False

    def choose(self, lang: str | Language | None, path: str = "") -> Language:
        """A name or a suffix means the instance that this VM has, and so its options."""
        if isinstance(lang, Language):
            return lang
        if isinstance(lang, str):
            for each in reversed(self._ready):
                if each.name == lang and lang not in registry.BUNDLED:
                    return each
            kind = registry.find(lang)
        elif lang is None:
            for each in () if registry.is_reserved(path) else reversed(self._ready):
                if registry.claims(each, path):
                    return each
            kind = registry.find_for(path, _warn)
        else:
            raise TypeError(f"lang must be a name or an instance of Language, not {lang!r}")
        known = (each for each in reversed(self._ready) if type(each) is kind)
        return next(known, None) or registry.make(kind)

    def enter(self, language: Language | None, is_nested: bool) -> bool:
        """Get ready for a program. Gives whether it is the host's, and not a language's own."""
        if language and language not in self._ready:
            self._ready.append(language)  # first, as it may load programs
            self._setting_up += 1
            try:
                with registry.blaming(language, "set_up"):
                    language.set_up(self._owner())
            except BaseException:
                self._ready = [each for each in self._ready if each is not language]
                raise
            finally:
                self._setting_up -= 1
        is_hosts = not (is_nested or self._setting_up or self.is_showing)
        if language and is_hosts:
            self.current = language
        return is_hosts

    def loaded(self, subs: Sequence[LoadedSub], language: Language | None) -> None:
        first = subs[0].number
        self._of_sub += [None] * (first - len(self._of_sub))
        self._of_sub[first : first + len(subs)] = [language] * len(subs)

    def of(self, sub: LoadedSub) -> Language | None:
        return self._of_sub[sub.number]

    def explains(self, sub: LoadedSub) -> bool:
        return (self.of(sub) or self.current).explains_errors

    def shows(self, language: Language) -> bool:
        return type(language).show is not Language.show and not self.is_showing

    def show(self, language: Language, value: Any) -> str:
        self.is_showing = True
        try:
            return _ask(language, "show", self._owner(), value)
        finally:
            self.is_showing = False

    def word(self, error: RunError, frames: Sequence[LoadedSub]) -> None:
        """By the language of the outermost frame. It may call the guest, which must be idle."""
        language = next(filter(None, map(self.of, reversed(frames))), self.current)
        if type(error) is GuestError and type(error.value) is not str and self.shows(language):
            with suppress(RunError):  # the first error matters more than one in showing it
                error.message = self.show(language, error.value)
        error.text = ""
        error.text = _ask(language, "describe_error", error)

    def word_frame(self, frame: TracebackLine, sub: LoadedSub) -> TracebackLine:
        return frame._replace(text=_ask(self.of(sub) or PLAIN, "describe_frame", frame))


def _ask(language: Language, member: str, *arguments: Any) -> str:
    with registry.blaming(language, member):
        text = getattr(language, member)(*arguments)
        if not isinstance(text, str):
            raise TypeError(f"it gave {text!r:.60}, not a str")
        return text


def _warn(message: str) -> None:
    from warnings import warn

    warn(message, RuntimeWarning, stacklevel=2)
