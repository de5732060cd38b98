"""Whether text for a database client destroys data."""

import re

_NOT_CODE = re.compile(r"'(?:[^']|'')*+'|--[^\n]*|/\*(?!!)(?:[^*]|\*(?!/))*+(?:\*/)?")
_DESTROYS = re.compile(
    r"""\s*(?:
        drop\s+(?:table|database|schema|keyspace|owned|user|role|tablespace)\b
      | truncate\b
      | alter\s+table\b.*\bdrop\s+(?!constraint|default|not\s+null|index)
      | (?:delete\s+from|update\s+\S+\s+set)\b(?!.*\bwhere\b(?!\s+(?:1\s*=\s*1|true|1)\s*$))
      | flush(?:all|db)\b
    )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_DESTROYING_METHOD = re.compile(r"\.(?:dropDatabase\(|drop\(|(?:deleteMany|remove)\(\s*(?:\{\s*\}\s*)?\))")

SERVER_DRIVER = re.compile(
    r"""\b(?:psycopg2?|asyncpg|pg8000|pymysql|MySQLdb|mysql\.connector|pyodbc|django\.db|PrismaClient)\b
    | ['"](?:pg|postgres|mysql2?(?:/promise)?)['"] | \b(?:postgres(?:ql)?|mysql)(?:\+\w+)?://""",
    re.VERBOSE,
)
"""In a script, a sign that its queries go to a server, and not to a scratch database of its own."""


def destroys_data(text: str) -> bool:
    """True for a drop, a truncation, or a delete or update of every row."""
    code = re.sub(r"(?m)^[\\.][a-z].*", ";", _NOT_CODE.sub(" ", text))  # a client's own commands end with the line
    return any(map(_DESTROYS.match, code.split(";"))) or _DESTROYING_METHOD.search(code) is not None
