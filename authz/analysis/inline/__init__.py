"""Inline code: only what a literal plainly hands to a file or process call. The rest is the sandbox's to hold."""

from authz.access import Effect
from authz.analysis.call import Call
from authz.analysis.entry import Language
from authz.analysis.inline import python, scripts, sql
from authz.analysis.values import derived


def analyse(call: Call, language: Language, text: str) -> None:
    if language == "python":
        python.analyse(call, text)
    elif language != "sql":
        scripts.Script(call, language, text).analyse(scripts.SINKS[language])
    elif sql.destroys_data(text):
        call.effects.add(Effect.DESTROY_DATA)
    call.output = derived([text, call.stdin])
