from authz.v1 import authz_pb2 as _authz_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetStatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetStatusResponse(_message.Message):
    __slots__ = ("pid", "version", "started", "state_dir", "records", "projects", "installed_at", "public_key", "frozen", "workers", "hub")
    PID_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    STARTED_FIELD_NUMBER: _ClassVar[int]
    STATE_DIR_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    PROJECTS_FIELD_NUMBER: _ClassVar[int]
    INSTALLED_AT_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_KEY_FIELD_NUMBER: _ClassVar[int]
    FROZEN_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    HUB_FIELD_NUMBER: _ClassVar[int]
    pid: int
    version: str
    started: str
    state_dir: str
    records: int
    projects: _containers.RepeatedScalarFieldContainer[str]
    installed_at: str
    public_key: str
    frozen: _containers.RepeatedScalarFieldContainer[str]
    workers: _containers.RepeatedScalarFieldContainer[str]
    hub: str
    def __init__(self, pid: _Optional[int] = ..., version: _Optional[str] = ..., started: _Optional[str] = ..., state_dir: _Optional[str] = ..., records: _Optional[int] = ..., projects: _Optional[_Iterable[str]] = ..., installed_at: _Optional[str] = ..., public_key: _Optional[str] = ..., frozen: _Optional[_Iterable[str]] = ..., workers: _Optional[_Iterable[str]] = ..., hub: _Optional[str] = ...) -> None: ...

class DirectRequest(_message.Message):
    __slots__ = ("directory", "command")
    DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    directory: str
    command: _authz_pb2.Command
    def __init__(self, directory: _Optional[str] = ..., command: _Optional[_Union[_authz_pb2.Command, _Mapping]] = ...) -> None: ...

class DirectResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: str
    def __init__(self, result: _Optional[str] = ...) -> None: ...

class StopRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class StopResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class AcceptProjectRequest(_message.Message):
    __slots__ = ("workspace", "withdraw")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    WITHDRAW_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    withdraw: bool
    def __init__(self, workspace: _Optional[str] = ..., withdraw: _Optional[bool] = ...) -> None: ...

class AcceptProjectResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RecordFilter(_message.Message):
    __slots__ = ("verdicts", "since_us", "until_us", "host", "session", "workspace", "action", "rule", "observed", "governance", "outcome", "user", "agent", "repository", "path", "machine", "changes", "task")
    VERDICTS_FIELD_NUMBER: _ClassVar[int]
    SINCE_US_FIELD_NUMBER: _ClassVar[int]
    UNTIL_US_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_FIELD_NUMBER: _ClassVar[int]
    GOVERNANCE_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    REPOSITORY_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    MACHINE_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    verdicts: _containers.RepeatedScalarFieldContainer[str]
    since_us: int
    until_us: int
    host: str
    session: str
    workspace: str
    action: str
    rule: str
    observed: bool
    governance: bool
    outcome: str
    user: str
    agent: str
    repository: str
    path: str
    machine: str
    changes: bool
    task: str
    def __init__(self, verdicts: _Optional[_Iterable[str]] = ..., since_us: _Optional[int] = ..., until_us: _Optional[int] = ..., host: _Optional[str] = ..., session: _Optional[str] = ..., workspace: _Optional[str] = ..., action: _Optional[str] = ..., rule: _Optional[str] = ..., observed: _Optional[bool] = ..., governance: _Optional[bool] = ..., outcome: _Optional[str] = ..., user: _Optional[str] = ..., agent: _Optional[str] = ..., repository: _Optional[str] = ..., path: _Optional[str] = ..., machine: _Optional[str] = ..., changes: _Optional[bool] = ..., task: _Optional[str] = ...) -> None: ...

class ListRecordsRequest(_message.Message):
    __slots__ = ("filter", "page_size", "page", "after")
    FILTER_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    filter: RecordFilter
    page_size: int
    page: int
    after: int
    def __init__(self, filter: _Optional[_Union[RecordFilter, _Mapping]] = ..., page_size: _Optional[int] = ..., page: _Optional[int] = ..., after: _Optional[int] = ...) -> None: ...

class ListRecordsResponse(_message.Message):
    __slots__ = ("records", "next_page", "head")
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_FIELD_NUMBER: _ClassVar[int]
    HEAD_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedScalarFieldContainer[str]
    next_page: int
    head: int
    def __init__(self, records: _Optional[_Iterable[str]] = ..., next_page: _Optional[int] = ..., head: _Optional[int] = ...) -> None: ...

class CountRecordsRequest(_message.Message):
    __slots__ = ("filter", "by", "limit")
    FILTER_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    filter: RecordFilter
    by: str
    limit: int
    def __init__(self, filter: _Optional[_Union[RecordFilter, _Mapping]] = ..., by: _Optional[str] = ..., limit: _Optional[int] = ...) -> None: ...

class CountRecordsResponse(_message.Message):
    __slots__ = ("counts", "total")
    class CountsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    counts: _containers.ScalarMap[str, int]
    total: int
    def __init__(self, counts: _Optional[_Mapping[str, int]] = ..., total: _Optional[int] = ...) -> None: ...

class GetPolicyRequest(_message.Message):
    __slots__ = ("version",)
    VERSION_FIELD_NUMBER: _ClassVar[int]
    version: str
    def __init__(self, version: _Optional[str] = ...) -> None: ...

class GetPolicyResponse(_message.Message):
    __slots__ = ("layers",)
    LAYERS_FIELD_NUMBER: _ClassVar[int]
    layers: str
    def __init__(self, layers: _Optional[str] = ...) -> None: ...

class ExplainRequest(_message.Message):
    __slots__ = ("id", "session", "operation")
    ID_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    OPERATION_FIELD_NUMBER: _ClassVar[int]
    id: str
    session: _authz_pb2.Session
    operation: _authz_pb2.Operation
    def __init__(self, id: _Optional[str] = ..., session: _Optional[_Union[_authz_pb2.Session, _Mapping]] = ..., operation: _Optional[_Union[_authz_pb2.Operation, _Mapping]] = ...) -> None: ...

class ExplainResponse(_message.Message):
    __slots__ = ("explanation",)
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    explanation: str
    def __init__(self, explanation: _Optional[str] = ...) -> None: ...

class ExportLogRequest(_message.Message):
    __slots__ = ("since_us", "until_us", "session", "workspace", "unsigned")
    SINCE_US_FIELD_NUMBER: _ClassVar[int]
    UNTIL_US_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    UNSIGNED_FIELD_NUMBER: _ClassVar[int]
    since_us: int
    until_us: int
    session: str
    workspace: str
    unsigned: bool
    def __init__(self, since_us: _Optional[int] = ..., until_us: _Optional[int] = ..., session: _Optional[str] = ..., workspace: _Optional[str] = ..., unsigned: _Optional[bool] = ...) -> None: ...

class ExportLogResponse(_message.Message):
    __slots__ = ("text", "done", "total")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    text: str
    done: int
    total: int
    def __init__(self, text: _Optional[str] = ..., done: _Optional[int] = ..., total: _Optional[int] = ...) -> None: ...

class PruneLogRequest(_message.Message):
    __slots__ = ("dry_run",)
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    dry_run: bool
    def __init__(self, dry_run: _Optional[bool] = ...) -> None: ...

class PruneLogResponse(_message.Message):
    __slots__ = ("records", "days", "refusal_days")
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    DAYS_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_DAYS_FIELD_NUMBER: _ClassVar[int]
    records: int
    days: int
    refusal_days: int
    def __init__(self, records: _Optional[int] = ..., days: _Optional[int] = ..., refusal_days: _Optional[int] = ...) -> None: ...

class FlushLogRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class FlushLogResponse(_message.Message):
    __slots__ = ("records",)
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    records: int
    def __init__(self, records: _Optional[int] = ...) -> None: ...

class FreezeRequest(_message.Message):
    __slots__ = ("session", "lift", "reason")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    LIFT_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    session: str
    lift: bool
    reason: str
    def __init__(self, session: _Optional[str] = ..., lift: _Optional[bool] = ..., reason: _Optional[str] = ...) -> None: ...

class FreezeResponse(_message.Message):
    __slots__ = ("frozen",)
    FROZEN_FIELD_NUMBER: _ClassVar[int]
    frozen: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, frozen: _Optional[_Iterable[str]] = ...) -> None: ...

class RecordDraftRequest(_message.Message):
    __slots__ = ("workspace", "path", "origin", "sha256")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    path: str
    origin: str
    sha256: str
    def __init__(self, workspace: _Optional[str] = ..., path: _Optional[str] = ..., origin: _Optional[str] = ..., sha256: _Optional[str] = ...) -> None: ...

class RecordDraftResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetRecordRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class GetRecordResponse(_message.Message):
    __slots__ = ("record", "joined")
    RECORD_FIELD_NUMBER: _ClassVar[int]
    JOINED_FIELD_NUMBER: _ClassVar[int]
    record: str
    joined: str
    def __init__(self, record: _Optional[str] = ..., joined: _Optional[str] = ...) -> None: ...

class VerifyLogRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class VerifyLogResponse(_message.Message):
    __slots__ = ("checked", "total", "done", "signed_through", "problems")
    CHECKED_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    SIGNED_THROUGH_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    checked: int
    total: int
    done: bool
    signed_through: int
    problems: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, checked: _Optional[int] = ..., total: _Optional[int] = ..., done: _Optional[bool] = ..., signed_through: _Optional[int] = ..., problems: _Optional[_Iterable[str]] = ...) -> None: ...

class ListApprovalsRequest(_message.Message):
    __slots__ = ("id", "all")
    ID_FIELD_NUMBER: _ClassVar[int]
    ALL_FIELD_NUMBER: _ClassVar[int]
    id: str
    all: bool
    def __init__(self, id: _Optional[str] = ..., all: _Optional[bool] = ...) -> None: ...

class ListApprovalsResponse(_message.Message):
    __slots__ = ("approval",)
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    approval: str
    def __init__(self, approval: _Optional[str] = ...) -> None: ...

class AnswerApprovalRequest(_message.Message):
    __slots__ = ("id", "approve", "seconds")
    ID_FIELD_NUMBER: _ClassVar[int]
    APPROVE_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    id: str
    approve: bool
    seconds: int
    def __init__(self, id: _Optional[str] = ..., approve: _Optional[bool] = ..., seconds: _Optional[int] = ...) -> None: ...

class AnswerApprovalResponse(_message.Message):
    __slots__ = ("approval",)
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    approval: str
    def __init__(self, approval: _Optional[str] = ...) -> None: ...

class GovernRequest(_message.Message):
    __slots__ = ("action", "workspace", "task", "summary", "declined")
    ACTION_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    DECLINED_FIELD_NUMBER: _ClassVar[int]
    action: str
    workspace: str
    task: str
    summary: str
    declined: str
    def __init__(self, action: _Optional[str] = ..., workspace: _Optional[str] = ..., task: _Optional[str] = ..., summary: _Optional[str] = ..., declined: _Optional[str] = ...) -> None: ...

class GovernResponse(_message.Message):
    __slots__ = ("id", "user")
    ID_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    id: str
    user: str
    def __init__(self, id: _Optional[str] = ..., user: _Optional[str] = ...) -> None: ...
