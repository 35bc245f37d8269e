"""The language of searches and trackers. Its words mean what the analyzer reads in them."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from ...schemas.errors import QueryError
from ...schemas.settings.text import TextSettings
from .analyzer import Analyzer
from .stemming import WordStemmer, by_language, frozen
from .tokens import BREAK, HASHTAG, PART

if TYPE_CHECKING:
    import lark

MOST_CHARACTERS, MOST_TERMS = 4000, 200

_GRAMMAR = r"""
    ?any: all (OR all)*
    ?all: one (AND? one)*
    ?one: TERM | PHRASE | "(" any ")" | NOT one -> without
    OR.2: /OR(?![^\s()"“”„«»])/
    AND.2: /AND(?![^\s()"“”„«»])/
    NOT.2: /NOT(?![^\s()"“”„«»])|-(?=[^\s\d-])/
    PHRASE: /["“„«][^"“”„«»]*["“”»]/
    TERM: /[^\s()"“”„«»]+/
    %ignore /\s+/
"""
_WORDS = re.compile(r"[^\W_]+(?:['’][^\W_]+)*")
_UNSEARCHABLE = "common words, numbers, single letters and links are not kept"


class Word(NamedTuple):
    """A token that has one of the stems `keys`, or whose stem begins with `start`, or with
    `inside` holds it anywhere.
    """

    keys: tuple[int, ...]
    start: str = ""
    hashtag: bool = False
    inside: bool = False


class Phrase(NamedTuple):
    """One word, or several in a row."""

    words: tuple[Word, ...]


class Account(NamedTuple):
    """A post that names this politician, or with `wrote`, is by them."""

    politician: int
    wrote: bool


@dataclass(frozen=True)
class Language:
    """A post that was read in the model's language with this number."""

    number: int


class Logic(NamedTuple):
    operator: Literal["OR", "AND", "NOT"]
    parts: tuple["Node", ...]


Node = Phrase | Account | Language | Logic


class Query(NamedTuple):
    text: str
    tree: Node
    reading: str  # what is looked for, without the words that the analyzer drops
    accounts: dict[str, int]  # the politician behind each one that it names


class QueryReader:
    """`find_politician` gives the number of an account's owner, or -1.

    >>> QueryReader().read('"Stop the Steal" OR #Rigged* ballots').reading
    '("stop steal" OR #stopthesteal) OR (#rigged* AND ballots)'
    """

    def __init__(
        self,
        settings: TextSettings | None = None,
        find_politician: Callable[[str], int] = lambda account: -1,
    ) -> None:
        first, *further = by_language(frozen(settings or TextSettings()))
        self._analyzer, self._find_politician = Analyzer(first), find_politician
        self._further = [QueryReader(language, find_politician) for language in further]
        self._accounts: dict[str, int] = {}
        self.stemmer = WordStemmer(self._analyzer.settings)

    def read(self, text: str, accounts: Mapping[str, int] | None = None) -> Query:
        """Raises a `QueryError` that points at the first fault. `accounts` are known already."""
        self._accounts = dict(accounts or {})
        if len(text) > MOST_CHARACTERS:
            problem = f"A query has {MOST_CHARACTERS:,} characters at most."
            raise QueryError(problem, text, MOST_CHARACTERS, len(text))
        if stray := re.search("[\ud800-\udfff\0]", text):
            raise QueryError("This is not text. Type it again in UTF-8.", text, *stray.span())
        tree, reading = (
            self._in_each_language(text) if self._further else self._node(text, _parse(text))
        )
        return Query(text, tree, reading, self._accounts)

    def _in_each_language(self, text: str) -> tuple[Node, str]:
        """A post meets the query as its own language reads it. In one, it may be all stop words."""
        trees, readings, faults = [], [], []
        for number, reader in enumerate([self, *self._further]):
            try:
                if reader is self:
                    tree, reading = self._node(text, _parse(text))
                else:
                    _, tree, reading, self._accounts = reader.read(text, self._accounts)
            except QueryError as fault:
                faults.append(fault)
            else:
                trees.append(Logic("AND", (Language(number), tree)))
                readings.append(reading)
        if not trees:
            raise faults[0]
        return Logic("OR", tuple(trees)), readings[0]

    def _node(self, text: str, node: "lark.ParseTree | lark.Token") -> tuple[Node, str]:
        if isinstance(node, str):
            if found := self._term(text, node):
                return found
            raise _fault(f"This cannot be searched for: {_UNSEARCHABLE}.", text, node)
        parts: list[tuple[Node, str]] = []
        operands = [c for c in node.children if getattr(c, "type", "") not in ("OR", "AND", "NOT")]
        for child in operands:
            # In `stop the steal`, the common word drops out, as it does from the posts.
            if node.data == "all" and isinstance(child, str) and child.type == "TERM":
                parts += filter(None, [self._term(text, child)])
            else:
                parts.append(self._node(text, child))
        if not parts:
            return self._node(text, operands[0])
        return _joined({"any": "OR", "all": "AND"}.get(node.data, "NOT"), parts)

    def _term(self, text: str, token: "lark.Token") -> tuple[Node, str] | None:
        term = token[1:-1] if token.type == "PHRASE" else str(token)
        if token.type == "TERM":
            if problem := _misspelt(term):
                raise _fault(problem, text, token)
            if term.startswith(("@", "from:")):
                return self._account(text, token)
        if "*" in term:
            return self._prefix(text, token)
        if token.type == "PHRASE" and "@" in term:
            raise _fault("Put an account outside the quotes.", text, token)
        tokens = self._analyzer.analyze([term])
        kept = (tokens.flags & PART == 0).nonzero()[0].tolist()
        if not kept:
            return None
        if (tokens.flags[kept[1:]] & BREAK).any():
            problem = "A phrase cannot cross the end of a sentence. Join its parts with AND."
            raise _fault(problem, text, token)
        keys, tags = tokens.keys[tokens.stems].tolist(), (tokens.flags & HASHTAG > 0).tolist()
        spelt = tokens.spell(0)
        phrase = Phrase(tuple(Word((keys[at],), hashtag=tags[at]) for at in kept))
        reading = " ".join("#" * tags[at] + spelt[at] for at in kept)
        words = _WORDS.findall(term)
        if len(kept) == 1 and (len(words) < 2 or (term.startswith("#") and " " not in term)):
            return phrase, reading
        tag = "".join(filter(str.isalnum, term))
        if len(kept) == 1:  # or "not my president" would count every president
            problem = f"Only {reading} could be searched for here: {_UNSEARCHABLE}."
            raise _fault(f"{problem} Write {reading}, or #{tag}.", text, token)
        # A hashtag without capitals cannot be cut into its words.
        whole = self._analyzer.analyze([f"#{tag}"])
        if any(tags) or len(words) < 2 or not len(whole.stems):
            return phrase, f'"{reading}"'
        hashtag = Phrase((Word((int(whole.keys[whole.stems[0]]),), hashtag=True),))
        return _joined("OR", [(phrase, f'"{reading}"'), (hashtag, f"#{whole.spell(0)[0]}")])

    def _prefix(self, text: str, token: "lark.Token") -> tuple[Node, str]:
        if not (parts := re.fullmatch(r"(#?)(\*?)(\w+)\*", token)):
            problem = "A * goes at the end of a word, or at both its ends, and outside quotes."
            raise _fault(problem, text, token)
        if len(parts[3]) < 2 + len(parts[2]):
            raise _fault("This would match too much. Give more letters.", text, token)
        start, keys = self.stemmer.beginning_with(parts[3])
        return Phrase((Word(keys, start, bool(parts[1]), bool(parts[2])),)), token.lower()

    def _account(self, text: str, token: "lark.Token") -> tuple[Node, str]:
        handle = token.removeprefix("from:").lstrip("@")
        if handle not in self._accounts:
            self._accounts[handle] = self._find_politician(handle)
        if (politician := self._accounts[handle]) < 0:
            problem = "This is not an account of a listed politician. No one else's can be tracked."
            raise _fault(problem, text, token)
        return Account(politician, wrote=token.startswith("from:")), str(token)


def leaves(node: Node) -> Iterator[Phrase | Account | Language]:
    if isinstance(node, Logic):
        for part in node.parts:
            yield from leaves(part)
    else:
        yield node


def _joined(operator: str, parts: list[tuple[Node, str]]) -> tuple[Node, str]:
    if len(parts) == 1 and operator != "NOT":
        return parts[0]
    readings = [
        f"({reading})" if isinstance(node, Logic) and node.operator != "NOT" else reading
        for node, reading in parts
    ]
    nodes = tuple(node for node, _ in parts)
    if operator == "NOT":
        return Logic("NOT", nodes), f"NOT {readings[0]}"
    return Logic("OR" if operator == "OR" else "AND", nodes), f" {operator} ".join(readings)


def _misspelt(term: str) -> str | None:
    """Other search boxes' spellings, which would otherwise quietly mean something else."""
    if term.upper() in ("OR", "AND", "NOT"):
        return f"Write {term.upper()} in capitals, or leave the word out."
    if re.search(r"[,;|]|^&+$", term):
        return "Put OR between alternatives, and AND or a blank between words that must all occur."
    if re.match(r"(?!from:|https?:)\w+:\w|NEAR\b|.*[~?\[\]{}]", term):
        return 'A query has only words, "phrases", prefix*, #tags, @accounts, OR, AND, NOT and ( ).'
    return None


def _parse(text: str) -> "lark.ParseTree | lark.Token":
    import lark

    try:
        for count, token in enumerate(_parser().lex(text)):
            if count >= 2 * MOST_TERMS:
                raise _fault(f"A query has about {MOST_TERMS} terms at most.", text, token)
        return _parser().parse(text)
    except lark.UnexpectedCharacters as error:
        problem, at = "This quotation mark has no partner.", error.pos_in_stream or 0
        raise QueryError(problem, text, at, at + 1) from None
    except lark.UnexpectedToken as error:
        tokens, found = [*_parser().lex(text)], error.token
        opened = []
        for token in tokens:
            if token == "(":
                opened.append(token)
            elif token == ")" and not opened:
                raise _fault("This bracket was never opened.", text, token) from None
            elif token == ")":
                opened.pop()
        if not tokens:
            raise QueryError("The query is empty. Give it a word.", text, 0, 0) from None
        if found.type != "$END":
            raise _fault("A word or a phrase is missing before this.", text, found) from None
        if tokens[-1].type in ("OR", "AND", "NOT"):
            raise _fault("A word or a phrase is missing after this.", text, tokens[-1]) from None
        raise _fault("This bracket is never closed.", text, opened[-1]) from None


def _fault(problem: str, text: str, token: "lark.Token") -> QueryError:
    return QueryError(problem, text, token.start_pos or 0, token.end_pos or 0)


@cache
def _parser() -> "lark.Lark":
    import lark

    return lark.Lark(_GRAMMAR, start="any", parser="lalr", lexer="basic")
