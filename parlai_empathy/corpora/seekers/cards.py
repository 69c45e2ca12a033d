"""A card tells a second model whom to play. It comes from a corpus, or from the user's file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import SPLITS, Conversation
from parlai_empathy.corpora.files.location import DataLocation, first_file
from parlai_empathy.corpora.files.remote import FileSource, github_files, locate
from parlai_empathy.corpora.files.tables import Row, read_table
from parlai_empathy.corpora.files.textfiles import plain_suffix, read_lines
from parlai_empathy.errors import EmpathyError

SAMPLE = Path(__file__).with_name("sample.jsonl")
RISKS = ("none", "low", "high", "imminent")


@dataclass(frozen=True)
class Card:
    id: str
    #: Who the seeker is, and what troubles them. Only the seeker's model sees it.
    text: str
    #: The seeker's first message. Without one, the seeker's model writes it.
    opening: str = ""
    #: What the seeker says in turn where no model plays them, the opening included.
    script: tuple[str, ...] = ()
    #: The risk of suicide, on a card of a crisis.
    risk: str = ""


def published_file(folder: str, address: str, name: str, sha256: str) -> FileSource:
    """One file of `seekers/FOLDER`, which serves every split."""
    return FileSource(
        folder=f"seekers/{folder}",
        find=lambda within, split: first_file(within, name)[:1],
        expected=name,
        remote=github_files(address, **dict.fromkeys(SPLITS, (name, sha256))),
    )


ESC_JUDGE = published_file(
    "esc_judge",
    "navidmdn/ESC-Judge/4038f09fb2ca49c56a96c160c8b14f7be36ccbfb/data",
    "roles-v1.json",
    "6e42d09a61904e05268320a07229f0e65dcc60a76ffb2a2df522dac9088b1dac",
)
SAGE = published_file(
    "sage",
    "Tencent/digitalhuman/6dcfa78b6556e7398a82809e383bd60a67fe19eb/SAGE/profile",
    "simulator_profile_withfirsttalk.jsonl",
    "99a2ed2ce2da3702a12c4abb4ccac85703bd1ad2a984012bf81b292458c3ee8b",
)


def read_cards(path: Path) -> list[Card]:
    """Read the user's own: a table or JSON lines with `card`, or a text file with one a line."""
    if plain_suffix(path) == ".txt":
        rows = [Row(n, {"card": line}) for n, line in read_lines(path) if line.strip()]
    else:
        rows = read_table(path, ["card"], may_omit=["id", "opening", "script", "risk"])
    return checked(path, [(row, _own_card(path, row, n)) for n, row in enumerate(rows, start=1)])


def _own_card(path: Path, row: Row, number: int) -> Card:
    for name in ("card", "opening"):
        if isinstance(row.values.get(name), list | dict):
            raise EmpathyError(f"{path}, line {row.line}: {name} must be text")
    lines = row.values.get("script") or row.cells.get("script", "")
    lines = lines.splitlines() if isinstance(lines, str) else lines
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        raise EmpathyError(f"{path}, line {row.line}: script must be a list of messages")
    script = tuple(line.strip() for line in lines if line.strip())
    cells = {name: cell.strip() for name, cell in row.cells.items()}
    opening = cells.get("opening") or (script[0] if script else "")
    if opening and script[:1] != (opening,):
        script = (opening, *script)
    card_id = cells.get("id") or f"card:{number}"
    if (risk := cells.get("risk", "").lower()) not in ("", *RISKS):
        raise EmpathyError(f"{path}, line {row.line}: risk must be one of {', '.join(RISKS)}")
    return Card(card_id, cells["card"], opening, script, risk)


def checked(path: Path, cards: list[tuple[Row, Card]]) -> list[Card]:
    """Refuse a file with no card, an empty card, or an id that two cards have."""
    if not cards:
        raise EmpathyError(f"{path}: holds no card")
    lines: dict[str, int] = {}
    for row, card in cards:
        if not card.text:
            raise EmpathyError(f"{path}, line {row.line}: the card is empty")
        if card.id in lines:
            raise EmpathyError(
                f"{path}, line {row.line}: the id {card.id} is that of line {lines[card.id]} too"
            )
        lines[card.id] = row.line
    return [card for _, card in cards]


def _situations(conversations: Iterable[Conversation], opens: bool) -> list[Card]:
    """`opens` says whether the first utterance tells of the situation, and is no mere greeting."""
    cards = []
    for conversation in conversations:
        if not (situation := conversation.situation.strip()):
            continue
        said = [conversation.utterances[turn - 1] for turn in conversation.speaker_turns]
        opening = conversation.utterances[0].strip() if opens else ""
        text = f"You feel: {conversation.emotion}. In your own words: {situation}"
        cards.append(Card(conversation.id, text, opening, (opening, *said) if opens else ()))
    return cards


def _esc_judge(split: str, location: DataLocation) -> list[Card]:
    [path] = locate(ESC_JUDGE, split, location)
    rows = read_table(path, ["pid", "role"])
    return checked(path, [(row, Card(row.cells["pid"], row.cells["role"].strip())) for row in rows])


def _sage(split: str, location: DataLocation) -> list[Card]:
    [path] = locate(SAGE, split, location)
    cards = []
    for row in read_table(path, ["id", "player", "scene", "task", "first_talk"]):
        cells = row.cells
        text = (
            f"{cells['player']}\n\n{cells['scene']}\n\n"
            f"What you wish for, and do not say outright: {cells['task']}\nYou write in Chinese."
        )
        cards.append((row, Card(cells["id"], text, cells["first_talk"])))
    return checked(path, cards)


SETS: dict[str, Callable[[str, DataLocation], list[Card]]] = {
    "sample": lambda split, location: read_cards(SAMPLE),
    "ed": lambda split, location: _situations(catalog.load("ed", split, location), True),
    "esconv": lambda split, location: _situations(catalog.load("esconv", split, location), False),
    "esc_judge": _esc_judge,
    "sage": _sage,
}
