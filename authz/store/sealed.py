"""The format of an export: JSON Lines, the last of which signs all the others. Reading one needs no store."""

import hashlib
import json
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable
from dataclasses import dataclass, field

from authz.store import chain
from authz.store.chain import Body, Link, Signer

VERSION = 1

_BODY = ',"body":'
_RECORD = '{"type":"record",'


def line(kind: str, fields: Body) -> str:
    return json.dumps({"type": kind} | fields, separators=(",", ":")) + "\n"


def record_line(seq: int, previous: str, link: str, preface: str, body: str) -> str:
    """The body goes in as it was hashed, byte for byte."""
    head = json.dumps({"seq": seq, "previous": previous, "hash": link, "preface": preface}, separators=(",", ":"))
    return f"{_RECORD}{head[1:-1]}{_BODY}{body}}}\n"


class Seal:
    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, data: bytes) -> None:
        self._hash.update(data)

    @property
    def statement(self) -> bytes:
        return f"cedargate export {VERSION}\n{self._hash.hexdigest()}".encode()

    def line(self, signer: Signer) -> str:
        return line("seal", {"signature": signer.signature(self.statement)})


@dataclass
class Checked:
    header: Body = field(default_factory=dict)
    records: int = 0
    problems: list[str] = field(default_factory=list)


def check(lines: Iterable[bytes], public_key: str) -> Checked:
    """Stops at the first line that is wrong."""
    found, seal, before = Checked(), Seal(), Link()
    rest = enumerate(lines, 1)
    for number, data in rest:
        if number == 1 and (change := _conversion(data)):
            found.problems.append(f"{change} on its way, and the seal covers every byte: get an exact copy")
            return found
        try:
            text = data.decode()
            entry = _entry(text)
            if number == 1:
                found.header = entry | {"selection": dict(entry["selection"])}
                if (entry["type"], entry["version"]) != ("header", VERSION):
                    raise ValueError  # noqa: TRY301 - the same end as any other line that cannot be read
            elif entry["type"] == "seal":
                signed = chain.signed_by(public_key, entry["signature"], seal.statement) and not next(rest, None)
                found.problems += [f"on the machine, {problem}" for problem in found.header["problems"]]
                found.problems += [] if signed else ["the export was edited, or was not signed with this key"]
                return found
            elif entry["type"] in {"record", "pruned"}:
                if not _follows(entry, before, found.header) and not found.header["problems"]:
                    found.problems.append(
                        f"line {number}: record {entry['seq']} was edited, or one before it is missing"
                    )
                    return found
                before, found.records = Link(entry["seq"], entry["hash"]), found.records + 1
        except (ValueError, KeyError, TypeError):
            found.problems.append(f"line {number} is not a line of a version {VERSION} export")
            return found
        seal.add(data)
    found.problems.append("the export is cut short: it has no seal")
    return found


def _conversion(first: bytes) -> str:
    """What an editor, git or a transfer in text mode does to a file."""
    if first.startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)):
        return "the export was given a byte order mark"
    return "the export's line ends were converted to CRLF" if first.endswith(b"\r\n") else ""


def _entry(text: str) -> Body:
    """A record's body stays text."""
    if not text.startswith(_RECORD):
        return dict(json.loads(text))
    head, _, body = text.partition(_BODY)
    entry: Body = json.loads(head + "}")
    entry["digest"] = chain.digest(entry["preface"], body[:-2])
    return entry


def _follows(entry: Body, before: Link, header: Body) -> bool:
    adjacent = entry["seq"] == before.seq + 1
    if (adjacent and entry["previous"] != before.hash) or (not adjacent and not header["selection"]):
        return False
    return bool(chain.link_hash(header["machine"], entry["seq"], entry["previous"], entry["digest"]) == entry["hash"])
