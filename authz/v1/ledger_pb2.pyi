from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Answer(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ANSWER_UNSPECIFIED: _ClassVar[Answer]
    ANSWER_ACCEPT: _ClassVar[Answer]
    ANSWER_REJECT: _ClassVar[Answer]
    ANSWER_DEFER: _ClassVar[Answer]
ANSWER_UNSPECIFIED: Answer
ANSWER_ACCEPT: Answer
ANSWER_REJECT: Answer
ANSWER_DEFER: Answer

class ChangeFilter(_message.Message):
    __slots__ = ("id", "workspace", "path", "agent", "session", "turn", "task", "decision", "since_us", "until_us", "violations")
    ID_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    TURN_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    SINCE_US_FIELD_NUMBER: _ClassVar[int]
    UNTIL_US_FIELD_NUMBER: _ClassVar[int]
    VIOLATIONS_FIELD_NUMBER: _ClassVar[int]
    id: str
    workspace: str
    path: bytes
    agent: str
    session: str
    turn: str
    task: str
    decision: str
    since_us: int
    until_us: int
    violations: bool
    def __init__(self, id: _Optional[str] = ..., workspace: _Optional[str] = ..., path: _Optional[bytes] = ..., agent: _Optional[str] = ..., session: _Optional[str] = ..., turn: _Optional[str] = ..., task: _Optional[str] = ..., decision: _Optional[str] = ..., since_us: _Optional[int] = ..., until_us: _Optional[int] = ..., violations: _Optional[bool] = ...) -> None: ...

class ListChangesRequest(_message.Message):
    __slots__ = ("filter", "limit", "diffs")
    FILTER_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    DIFFS_FIELD_NUMBER: _ClassVar[int]
    filter: ChangeFilter
    limit: int
    diffs: bool
    def __init__(self, filter: _Optional[_Union[ChangeFilter, _Mapping]] = ..., limit: _Optional[int] = ..., diffs: _Optional[bool] = ...) -> None: ...

class ListChangesResponse(_message.Message):
    __slots__ = ("record",)
    RECORD_FIELD_NUMBER: _ClassVar[int]
    record: str
    def __init__(self, record: _Optional[str] = ...) -> None: ...

class RollbackRequest(_message.Message):
    __slots__ = ("filter", "include_uncertain", "answer", "digest")
    FILTER_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_UNCERTAIN_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    filter: ChangeFilter
    include_uncertain: bool
    answer: Answer
    digest: str
    def __init__(self, filter: _Optional[_Union[ChangeFilter, _Mapping]] = ..., include_uncertain: _Optional[bool] = ..., answer: _Optional[_Union[Answer, str]] = ..., digest: _Optional[str] = ...) -> None: ...

class RollbackResponse(_message.Message):
    __slots__ = ("plan",)
    PLAN_FIELD_NUMBER: _ClassVar[int]
    plan: str
    def __init__(self, plan: _Optional[str] = ...) -> None: ...
