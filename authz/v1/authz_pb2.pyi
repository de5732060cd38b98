from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_ALLOW: _ClassVar[Verdict]
    VERDICT_MODIFY: _ClassVar[Verdict]
    VERDICT_ASK: _ClassVar[Verdict]
    VERDICT_DENY: _ClassVar[Verdict]

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTCOME_UNSPECIFIED: _ClassVar[Outcome]
    OUTCOME_RAN: _ClassVar[Outcome]
    OUTCOME_FAILED: _ClassVar[Outcome]
    OUTCOME_RESTED: _ClassVar[Outcome]
    OUTCOME_LEFT: _ClassVar[Outcome]
VERDICT_UNSPECIFIED: Verdict
VERDICT_ALLOW: Verdict
VERDICT_MODIFY: Verdict
VERDICT_ASK: Verdict
VERDICT_DENY: Verdict
OUTCOME_UNSPECIFIED: Outcome
OUTCOME_RAN: Outcome
OUTCOME_FAILED: Outcome
OUTCOME_RESTED: Outcome
OUTCOME_LEFT: Outcome

class Session(_message.Message):
    __slots__ = ("host", "workspace", "id", "subagent_id", "subagent_kind", "temp_dir", "known_projects_only", "profile", "settings_paths", "prompts", "confines", "worker", "task", "gate")
    HOST_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    SUBAGENT_ID_FIELD_NUMBER: _ClassVar[int]
    SUBAGENT_KIND_FIELD_NUMBER: _ClassVar[int]
    TEMP_DIR_FIELD_NUMBER: _ClassVar[int]
    KNOWN_PROJECTS_ONLY_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_PATHS_FIELD_NUMBER: _ClassVar[int]
    PROMPTS_FIELD_NUMBER: _ClassVar[int]
    CONFINES_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    GATE_FIELD_NUMBER: _ClassVar[int]
    host: str
    workspace: str
    id: str
    subagent_id: str
    subagent_kind: str
    temp_dir: str
    known_projects_only: bool
    profile: str
    settings_paths: _containers.RepeatedScalarFieldContainer[str]
    prompts: bool
    confines: bool
    worker: str
    task: str
    gate: str
    def __init__(self, host: _Optional[str] = ..., workspace: _Optional[str] = ..., id: _Optional[str] = ..., subagent_id: _Optional[str] = ..., subagent_kind: _Optional[str] = ..., temp_dir: _Optional[str] = ..., known_projects_only: _Optional[bool] = ..., profile: _Optional[str] = ..., settings_paths: _Optional[_Iterable[str]] = ..., prompts: _Optional[bool] = ..., confines: _Optional[bool] = ..., worker: _Optional[str] = ..., task: _Optional[str] = ..., gate: _Optional[str] = ...) -> None: ...

class Call(_message.Message):
    __slots__ = ("token", "operations", "tool", "id", "turn", "cwd", "permission_mode", "fault", "detail", "part_of", "wants_footprint")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    TURN_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    PERMISSION_MODE_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    PART_OF_FIELD_NUMBER: _ClassVar[int]
    WANTS_FOOTPRINT_FIELD_NUMBER: _ClassVar[int]
    token: str
    operations: _containers.RepeatedCompositeFieldContainer[Operation]
    tool: str
    id: str
    turn: str
    cwd: str
    permission_mode: str
    fault: str
    detail: str
    part_of: str
    wants_footprint: bool
    def __init__(self, token: _Optional[str] = ..., operations: _Optional[_Iterable[_Union[Operation, _Mapping]]] = ..., tool: _Optional[str] = ..., id: _Optional[str] = ..., turn: _Optional[str] = ..., cwd: _Optional[str] = ..., permission_mode: _Optional[str] = ..., fault: _Optional[str] = ..., detail: _Optional[str] = ..., part_of: _Optional[str] = ..., wants_footprint: _Optional[bool] = ...) -> None: ...

class Operation(_message.Message):
    __slots__ = ("read", "write", "delete", "exec", "network", "dispatch", "use", "search", "patch", "code")
    READ_FIELD_NUMBER: _ClassVar[int]
    WRITE_FIELD_NUMBER: _ClassVar[int]
    DELETE_FIELD_NUMBER: _ClassVar[int]
    EXEC_FIELD_NUMBER: _ClassVar[int]
    NETWORK_FIELD_NUMBER: _ClassVar[int]
    DISPATCH_FIELD_NUMBER: _ClassVar[int]
    USE_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    PATCH_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    read: str
    write: str
    delete: str
    exec: str
    network: str
    dispatch: str
    use: ToolUse
    search: Search
    patch: str
    code: Code
    def __init__(self, read: _Optional[str] = ..., write: _Optional[str] = ..., delete: _Optional[str] = ..., exec: _Optional[str] = ..., network: _Optional[str] = ..., dispatch: _Optional[str] = ..., use: _Optional[_Union[ToolUse, _Mapping]] = ..., search: _Optional[_Union[Search, _Mapping]] = ..., patch: _Optional[str] = ..., code: _Optional[_Union[Code, _Mapping]] = ...) -> None: ...

class ToolUse(_message.Message):
    __slots__ = ("name", "server", "unknown", "arguments")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SERVER_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    server: str
    unknown: bool
    arguments: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., server: _Optional[str] = ..., unknown: _Optional[bool] = ..., arguments: _Optional[_Iterable[str]] = ...) -> None: ...

class Search(_message.Message):
    __slots__ = ("path", "globs", "unmasked")
    PATH_FIELD_NUMBER: _ClassVar[int]
    GLOBS_FIELD_NUMBER: _ClassVar[int]
    UNMASKED_FIELD_NUMBER: _ClassVar[int]
    path: str
    globs: _containers.RepeatedScalarFieldContainer[str]
    unmasked: bool
    def __init__(self, path: _Optional[str] = ..., globs: _Optional[_Iterable[str]] = ..., unmasked: _Optional[bool] = ...) -> None: ...

class Code(_message.Message):
    __slots__ = ("language", "source")
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    language: str
    source: str
    def __init__(self, language: _Optional[str] = ..., source: _Optional[str] = ...) -> None: ...

class Decision(_message.Message):
    __slots__ = ("id", "verdict", "message", "rules", "policy_version", "rewritten", "observed", "approval", "abort", "ticket", "footprint")
    ID_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    POLICY_VERSION_FIELD_NUMBER: _ClassVar[int]
    REWRITTEN_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    ABORT_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    FOOTPRINT_FIELD_NUMBER: _ClassVar[int]
    id: str
    verdict: Verdict
    message: str
    rules: _containers.RepeatedCompositeFieldContainer[Rule]
    policy_version: str
    rewritten: _containers.RepeatedCompositeFieldContainer[Operation]
    observed: Verdict
    approval: str
    abort: bool
    ticket: str
    footprint: Footprint
    def __init__(self, id: _Optional[str] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., message: _Optional[str] = ..., rules: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ..., policy_version: _Optional[str] = ..., rewritten: _Optional[_Iterable[_Union[Operation, _Mapping]]] = ..., observed: _Optional[_Union[Verdict, str]] = ..., approval: _Optional[str] = ..., abort: _Optional[bool] = ..., ticket: _Optional[str] = ..., footprint: _Optional[_Union[Footprint, _Mapping]] = ...) -> None: ...

class Footprint(_message.Message):
    __slots__ = ("project", "root", "reads", "changes", "open_ended", "limits", "by_git", "readable")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    ROOT_FIELD_NUMBER: _ClassVar[int]
    READS_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    OPEN_ENDED_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    BY_GIT_FIELD_NUMBER: _ClassVar[int]
    READABLE_FIELD_NUMBER: _ClassVar[int]
    project: str
    root: str
    reads: _containers.RepeatedScalarFieldContainer[str]
    changes: _containers.RepeatedScalarFieldContainer[bytes]
    open_ended: bool
    limits: LedgerLimits
    by_git: bool
    readable: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, project: _Optional[str] = ..., root: _Optional[str] = ..., reads: _Optional[_Iterable[str]] = ..., changes: _Optional[_Iterable[bytes]] = ..., open_ended: _Optional[bool] = ..., limits: _Optional[_Union[LedgerLimits, _Mapping]] = ..., by_git: _Optional[bool] = ..., readable: _Optional[_Iterable[bytes]] = ...) -> None: ...

class LedgerLimits(_message.Message):
    __slots__ = ("days", "bytes", "file_bytes")
    DAYS_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    FILE_BYTES_FIELD_NUMBER: _ClassVar[int]
    days: int
    bytes: int
    file_bytes: int
    def __init__(self, days: _Optional[int] = ..., bytes: _Optional[int] = ..., file_bytes: _Optional[int] = ...) -> None: ...

class Rule(_message.Message):
    __slots__ = ("id", "reason", "layer", "source")
    ID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    id: str
    reason: str
    layer: str
    source: str
    def __init__(self, id: _Optional[str] = ..., reason: _Optional[str] = ..., layer: _Optional[str] = ..., source: _Optional[str] = ...) -> None: ...

class AccessResult(_message.Message):
    __slots__ = ("action", "target", "verdict", "rules", "observed", "operation", "foreign")
    ACTION_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_FIELD_NUMBER: _ClassVar[int]
    OPERATION_FIELD_NUMBER: _ClassVar[int]
    FOREIGN_FIELD_NUMBER: _ClassVar[int]
    action: str
    target: str
    verdict: Verdict
    rules: _containers.RepeatedCompositeFieldContainer[Rule]
    observed: Verdict
    operation: int
    foreign: bool
    def __init__(self, action: _Optional[str] = ..., target: _Optional[str] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., rules: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ..., observed: _Optional[_Union[Verdict, str]] = ..., operation: _Optional[int] = ..., foreign: _Optional[bool] = ...) -> None: ...

class CheckRequest(_message.Message):
    __slots__ = ("call",)
    CALL_FIELD_NUMBER: _ClassVar[int]
    call: Call
    def __init__(self, call: _Optional[_Union[Call, _Mapping]] = ...) -> None: ...

class CheckResponse(_message.Message):
    __slots__ = ("decision",)
    DECISION_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ...) -> None: ...

class CheckBatchRequest(_message.Message):
    __slots__ = ("calls",)
    CALLS_FIELD_NUMBER: _ClassVar[int]
    calls: _containers.RepeatedCompositeFieldContainer[Call]
    def __init__(self, calls: _Optional[_Iterable[_Union[Call, _Mapping]]] = ...) -> None: ...

class CheckBatchResponse(_message.Message):
    __slots__ = ("decisions",)
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    decisions: _containers.RepeatedCompositeFieldContainer[Decision]
    def __init__(self, decisions: _Optional[_Iterable[_Union[Decision, _Mapping]]] = ...) -> None: ...

class CheckStreamRequest(_message.Message):
    __slots__ = ("call",)
    CALL_FIELD_NUMBER: _ClassVar[int]
    call: Call
    def __init__(self, call: _Optional[_Union[Call, _Mapping]] = ...) -> None: ...

class CheckStreamResponse(_message.Message):
    __slots__ = ("decision",)
    DECISION_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ...) -> None: ...

class DryRunRequest(_message.Message):
    __slots__ = ("call", "confined")
    CALL_FIELD_NUMBER: _ClassVar[int]
    CONFINED_FIELD_NUMBER: _ClassVar[int]
    call: Call
    confined: bool
    def __init__(self, call: _Optional[_Union[Call, _Mapping]] = ..., confined: _Optional[bool] = ...) -> None: ...

class DryRunResponse(_message.Message):
    __slots__ = ("decision", "accesses")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    ACCESSES_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    accesses: _containers.RepeatedCompositeFieldContainer[AccessResult]
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., accesses: _Optional[_Iterable[_Union[AccessResult, _Mapping]]] = ...) -> None: ...

class GetCapabilitiesRequest(_message.Message):
    __slots__ = ("token", "settings_only")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_ONLY_FIELD_NUMBER: _ClassVar[int]
    token: str
    settings_only: bool
    def __init__(self, token: _Optional[str] = ..., settings_only: _Optional[bool] = ...) -> None: ...

class GetCapabilitiesResponse(_message.Message):
    __slots__ = ("workspace", "policy_version", "policy_error", "denies", "asks", "observes", "notices", "roots", "write", "ungoverned", "sandbox", "ledger", "ledger_limits", "root", "supervised", "leased")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    POLICY_VERSION_FIELD_NUMBER: _ClassVar[int]
    POLICY_ERROR_FIELD_NUMBER: _ClassVar[int]
    DENIES_FIELD_NUMBER: _ClassVar[int]
    ASKS_FIELD_NUMBER: _ClassVar[int]
    OBSERVES_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    ROOTS_FIELD_NUMBER: _ClassVar[int]
    WRITE_FIELD_NUMBER: _ClassVar[int]
    UNGOVERNED_FIELD_NUMBER: _ClassVar[int]
    SANDBOX_FIELD_NUMBER: _ClassVar[int]
    LEDGER_FIELD_NUMBER: _ClassVar[int]
    LEDGER_LIMITS_FIELD_NUMBER: _ClassVar[int]
    ROOT_FIELD_NUMBER: _ClassVar[int]
    SUPERVISED_FIELD_NUMBER: _ClassVar[int]
    LEASED_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    policy_version: str
    policy_error: str
    denies: _containers.RepeatedCompositeFieldContainer[Rule]
    asks: _containers.RepeatedCompositeFieldContainer[Rule]
    observes: _containers.RepeatedCompositeFieldContainer[Rule]
    notices: _containers.RepeatedScalarFieldContainer[str]
    roots: _containers.RepeatedScalarFieldContainer[str]
    write: Verdict
    ungoverned: bool
    sandbox: bool
    ledger: bool
    ledger_limits: LedgerLimits
    root: str
    supervised: bool
    leased: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, workspace: _Optional[str] = ..., policy_version: _Optional[str] = ..., policy_error: _Optional[str] = ..., denies: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ..., asks: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ..., observes: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ..., notices: _Optional[_Iterable[str]] = ..., roots: _Optional[_Iterable[str]] = ..., write: _Optional[_Union[Verdict, str]] = ..., ungoverned: _Optional[bool] = ..., sandbox: _Optional[bool] = ..., ledger: _Optional[bool] = ..., ledger_limits: _Optional[_Union[LedgerLimits, _Mapping]] = ..., root: _Optional[str] = ..., supervised: _Optional[bool] = ..., leased: _Optional[_Iterable[str]] = ...) -> None: ...

class Command(_message.Message):
    __slots__ = ("verb", "arguments", "id")
    VERB_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    verb: str
    arguments: str
    id: str
    def __init__(self, verb: _Optional[str] = ..., arguments: _Optional[str] = ..., id: _Optional[str] = ...) -> None: ...

class RequestRequest(_message.Message):
    __slots__ = ("token", "ticket", "command")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    token: str
    ticket: str
    command: Command
    def __init__(self, token: _Optional[str] = ..., ticket: _Optional[str] = ..., command: _Optional[_Union[Command, _Mapping]] = ...) -> None: ...

class RequestResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: str
    def __init__(self, result: _Optional[str] = ...) -> None: ...

class OpenSessionRequest(_message.Message):
    __slots__ = ("session",)
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: Session
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ...) -> None: ...

class OpenSessionResponse(_message.Message):
    __slots__ = ("token",)
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    token: str
    def __init__(self, token: _Optional[str] = ...) -> None: ...

class ReportOutcomeRequest(_message.Message):
    __slots__ = ("token", "call_id", "outcome")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    token: str
    call_id: str
    outcome: Outcome
    def __init__(self, token: _Optional[str] = ..., call_id: _Optional[str] = ..., outcome: _Optional[_Union[Outcome, str]] = ...) -> None: ...

class ReportOutcomeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Ticket(_message.Message):
    __slots__ = ("token", "cwd", "tool", "command", "approved_paths", "approver_roles", "approved_queries", "writes", "deletes", "only_looks", "replaces", "installs_hooks", "environment", "credentials", "checkouts", "known", "work", "leases", "leased_entries")
    class EnvironmentEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    APPROVED_PATHS_FIELD_NUMBER: _ClassVar[int]
    APPROVER_ROLES_FIELD_NUMBER: _ClassVar[int]
    APPROVED_QUERIES_FIELD_NUMBER: _ClassVar[int]
    WRITES_FIELD_NUMBER: _ClassVar[int]
    DELETES_FIELD_NUMBER: _ClassVar[int]
    ONLY_LOOKS_FIELD_NUMBER: _ClassVar[int]
    REPLACES_FIELD_NUMBER: _ClassVar[int]
    INSTALLS_HOOKS_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    CREDENTIALS_FIELD_NUMBER: _ClassVar[int]
    CHECKOUTS_FIELD_NUMBER: _ClassVar[int]
    KNOWN_FIELD_NUMBER: _ClassVar[int]
    WORK_FIELD_NUMBER: _ClassVar[int]
    LEASES_FIELD_NUMBER: _ClassVar[int]
    LEASED_ENTRIES_FIELD_NUMBER: _ClassVar[int]
    token: str
    cwd: str
    tool: str
    command: str
    approved_paths: _containers.RepeatedScalarFieldContainer[bytes]
    approver_roles: _containers.RepeatedScalarFieldContainer[str]
    approved_queries: _containers.RepeatedScalarFieldContainer[str]
    writes: _containers.RepeatedScalarFieldContainer[bytes]
    deletes: _containers.RepeatedScalarFieldContainer[bytes]
    only_looks: bool
    replaces: bool
    installs_hooks: bool
    environment: _containers.ScalarMap[str, str]
    credentials: _containers.RepeatedScalarFieldContainer[str]
    checkouts: _containers.RepeatedScalarFieldContainer[bytes]
    known: _containers.RepeatedScalarFieldContainer[bytes]
    work: str
    leases: _containers.RepeatedScalarFieldContainer[str]
    leased_entries: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, token: _Optional[str] = ..., cwd: _Optional[str] = ..., tool: _Optional[str] = ..., command: _Optional[str] = ..., approved_paths: _Optional[_Iterable[bytes]] = ..., approver_roles: _Optional[_Iterable[str]] = ..., approved_queries: _Optional[_Iterable[str]] = ..., writes: _Optional[_Iterable[bytes]] = ..., deletes: _Optional[_Iterable[bytes]] = ..., only_looks: _Optional[bool] = ..., replaces: _Optional[bool] = ..., installs_hooks: _Optional[bool] = ..., environment: _Optional[_Mapping[str, str]] = ..., credentials: _Optional[_Iterable[str]] = ..., checkouts: _Optional[_Iterable[bytes]] = ..., known: _Optional[_Iterable[bytes]] = ..., work: _Optional[str] = ..., leases: _Optional[_Iterable[str]] = ..., leased_entries: _Optional[_Iterable[bytes]] = ...) -> None: ...

class ConfineRequest(_message.Message):
    __slots__ = ("ticket", "call", "environment", "host_program")
    class EnvironmentEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TICKET_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    HOST_PROGRAM_FIELD_NUMBER: _ClassVar[int]
    ticket: str
    call: Call
    environment: _containers.ScalarMap[str, str]
    host_program: str
    def __init__(self, ticket: _Optional[str] = ..., call: _Optional[_Union[Call, _Mapping]] = ..., environment: _Optional[_Mapping[str, str]] = ..., host_program: _Optional[str] = ...) -> None: ...

class Wall(_message.Message):
    __slots__ = ("path", "kind", "missing")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        KIND_UNSPECIFIED: _ClassVar[Wall.Kind]
        KIND_HIDDEN: _ClassVar[Wall.Kind]
        KIND_READ_ONLY: _ClassVar[Wall.Kind]
        KIND_WRITABLE: _ClassVar[Wall.Kind]
    KIND_UNSPECIFIED: Wall.Kind
    KIND_HIDDEN: Wall.Kind
    KIND_READ_ONLY: Wall.Kind
    KIND_WRITABLE: Wall.Kind
    PATH_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    path: bytes
    kind: Wall.Kind
    missing: bool
    def __init__(self, path: _Optional[bytes] = ..., kind: _Optional[_Union[Wall.Kind, str]] = ..., missing: _Optional[bool] = ...) -> None: ...

class ConfineResponse(_message.Message):
    __slots__ = ("walls", "workspace", "ticket", "network_restricted", "programs", "unconfined", "vacate", "hosts_agent", "session")
    class ProgramsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    WALLS_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    NETWORK_RESTRICTED_FIELD_NUMBER: _ClassVar[int]
    PROGRAMS_FIELD_NUMBER: _ClassVar[int]
    UNCONFINED_FIELD_NUMBER: _ClassVar[int]
    VACATE_FIELD_NUMBER: _ClassVar[int]
    HOSTS_AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    walls: _containers.RepeatedCompositeFieldContainer[Wall]
    workspace: str
    ticket: str
    network_restricted: bool
    programs: _containers.ScalarMap[str, str]
    unconfined: bool
    vacate: _containers.RepeatedScalarFieldContainer[bytes]
    hosts_agent: bool
    session: str
    def __init__(self, walls: _Optional[_Iterable[_Union[Wall, _Mapping]]] = ..., workspace: _Optional[str] = ..., ticket: _Optional[str] = ..., network_restricted: _Optional[bool] = ..., programs: _Optional[_Mapping[str, str]] = ..., unconfined: _Optional[bool] = ..., vacate: _Optional[_Iterable[bytes]] = ..., hosts_agent: _Optional[bool] = ..., session: _Optional[str] = ...) -> None: ...

class CheckStepRequest(_message.Message):
    __slots__ = ("ticket", "cwd", "program", "checkout", "network", "settings")
    class Program(_message.Message):
        __slots__ = ("name", "arguments", "environment")
        class EnvironmentEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: str
            def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
        NAME_FIELD_NUMBER: _ClassVar[int]
        ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
        ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
        name: str
        arguments: _containers.RepeatedScalarFieldContainer[str]
        environment: _containers.ScalarMap[str, str]
        def __init__(self, name: _Optional[str] = ..., arguments: _Optional[_Iterable[str]] = ..., environment: _Optional[_Mapping[str, str]] = ...) -> None: ...
    class Checkout(_message.Message):
        __slots__ = ("changes", "proofs", "command")
        CHANGES_FIELD_NUMBER: _ClassVar[int]
        PROOFS_FIELD_NUMBER: _ClassVar[int]
        COMMAND_FIELD_NUMBER: _ClassVar[int]
        changes: _containers.RepeatedScalarFieldContainer[bytes]
        proofs: _containers.RepeatedCompositeFieldContainer[CheckStepRequest.Proof]
        command: str
        def __init__(self, changes: _Optional[_Iterable[bytes]] = ..., proofs: _Optional[_Iterable[_Union[CheckStepRequest.Proof, _Mapping]]] = ..., command: _Optional[str] = ...) -> None: ...
    class Proof(_message.Message):
        __slots__ = ("path", "digest")
        PATH_FIELD_NUMBER: _ClassVar[int]
        DIGEST_FIELD_NUMBER: _ClassVar[int]
        path: bytes
        digest: bytes
        def __init__(self, path: _Optional[bytes] = ..., digest: _Optional[bytes] = ...) -> None: ...
    class Settings(_message.Message):
        __slots__ = ("keys",)
        KEYS_FIELD_NUMBER: _ClassVar[int]
        keys: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, keys: _Optional[_Iterable[str]] = ...) -> None: ...
    TICKET_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    CHECKOUT_FIELD_NUMBER: _ClassVar[int]
    NETWORK_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    ticket: str
    cwd: str
    program: CheckStepRequest.Program
    checkout: CheckStepRequest.Checkout
    network: str
    settings: CheckStepRequest.Settings
    def __init__(self, ticket: _Optional[str] = ..., cwd: _Optional[str] = ..., program: _Optional[_Union[CheckStepRequest.Program, _Mapping]] = ..., checkout: _Optional[_Union[CheckStepRequest.Checkout, _Mapping]] = ..., network: _Optional[str] = ..., settings: _Optional[_Union[CheckStepRequest.Settings, _Mapping]] = ...) -> None: ...

class CheckStepResponse(_message.Message):
    __slots__ = ("decision", "environment", "direct_network", "proven")
    class EnvironmentEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    DECISION_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    DIRECT_NETWORK_FIELD_NUMBER: _ClassVar[int]
    PROVEN_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    environment: _containers.ScalarMap[str, str]
    direct_network: bool
    proven: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., environment: _Optional[_Mapping[str, str]] = ..., direct_network: _Optional[bool] = ..., proven: _Optional[_Iterable[bytes]] = ...) -> None: ...

class ScreenPathsRequest(_message.Message):
    __slots__ = ("token", "action", "paths", "after_decision")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    AFTER_DECISION_FIELD_NUMBER: _ClassVar[int]
    token: str
    action: str
    paths: _containers.RepeatedScalarFieldContainer[bytes]
    after_decision: str
    def __init__(self, token: _Optional[str] = ..., action: _Optional[str] = ..., paths: _Optional[_Iterable[bytes]] = ..., after_decision: _Optional[str] = ...) -> None: ...

class ScreenPathsResponse(_message.Message):
    __slots__ = ("refused", "policy_version")
    REFUSED_FIELD_NUMBER: _ClassVar[int]
    POLICY_VERSION_FIELD_NUMBER: _ClassVar[int]
    refused: _containers.RepeatedCompositeFieldContainer[AccessResult]
    policy_version: str
    def __init__(self, refused: _Optional[_Iterable[_Union[AccessResult, _Mapping]]] = ..., policy_version: _Optional[str] = ...) -> None: ...
