"""Inline code: only what a literal plainly hands to a file or process call. The rest is the sandbox's to hold."""

from authz.access import Effect
from authz.analysis.call import Call
from authz.analysis.entry import Language
from authz.analysis.inline import sql


def analyse(call: Call, language: Language, text: str) -> None:
    if language == "sql" and sql.destroys_data(text):
        call.effects.add(Effect.DESTROY_DATA)
