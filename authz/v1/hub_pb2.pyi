from authz.v1 import authz_pb2 as _authz_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class EnrolRequest(_message.Message):
    __slots__ = ("public_key", "machine", "checkpoint_key", "proof")
    PUBLIC_KEY_FIELD_NUMBER: _ClassVar[int]
    MACHINE_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_KEY_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    public_key: bytes
    machine: str
    checkpoint_key: str
    proof: str
    def __init__(self, public_key: _Optional[bytes] = ..., machine: _Optional[str] = ..., checkpoint_key: _Optional[str] = ..., proof: _Optional[str] = ...) -> None: ...

class EnrolResponse(_message.Message):
    __slots__ = ("name", "certificate", "bundle_key", "orders")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATE_FIELD_NUMBER: _ClassVar[int]
    BUNDLE_KEY_FIELD_NUMBER: _ClassVar[int]
    ORDERS_FIELD_NUMBER: _ClassVar[int]
    name: str
    certificate: bytes
    bundle_key: str
    orders: Orders
    def __init__(self, name: _Optional[str] = ..., certificate: _Optional[bytes] = ..., bundle_key: _Optional[str] = ..., orders: _Optional[_Union[Orders, _Mapping]] = ...) -> None: ...

class SignedBundle(_message.Message):
    __slots__ = ("text", "signature")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    text: str
    signature: str
    def __init__(self, text: _Optional[str] = ..., signature: _Optional[str] = ...) -> None: ...

class Orders(_message.Message):
    __slots__ = ("bundle", "frozen", "answers")
    BUNDLE_FIELD_NUMBER: _ClassVar[int]
    FROZEN_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    bundle: SignedBundle
    frozen: _containers.RepeatedScalarFieldContainer[str]
    answers: _containers.RepeatedCompositeFieldContainer[HubAnswer]
    def __init__(self, bundle: _Optional[_Union[SignedBundle, _Mapping]] = ..., frozen: _Optional[_Iterable[str]] = ..., answers: _Optional[_Iterable[_Union[HubAnswer, _Mapping]]] = ...) -> None: ...

class HubAnswer(_message.Message):
    __slots__ = ("approval", "state", "approver", "seconds")
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    APPROVER_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    approval: str
    state: str
    approver: str
    seconds: int
    def __init__(self, approval: _Optional[str] = ..., state: _Optional[str] = ..., approver: _Optional[str] = ..., seconds: _Optional[int] = ...) -> None: ...

class StoredRecord(_message.Message):
    __slots__ = ("seq", "id", "time_us", "kind", "verdict", "session", "workspace", "call", "salt", "digest", "hash", "body")
    SEQ_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    TIME_US_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    SALT_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    seq: int
    id: str
    time_us: int
    kind: str
    verdict: str
    session: str
    workspace: str
    call: str
    salt: str
    digest: str
    hash: str
    body: str
    def __init__(self, seq: _Optional[int] = ..., id: _Optional[str] = ..., time_us: _Optional[int] = ..., kind: _Optional[str] = ..., verdict: _Optional[str] = ..., session: _Optional[str] = ..., workspace: _Optional[str] = ..., call: _Optional[str] = ..., salt: _Optional[str] = ..., digest: _Optional[str] = ..., hash: _Optional[str] = ..., body: _Optional[str] = ...) -> None: ...

class StoredApproval(_message.Message):
    __slots__ = ("id", "created_us", "expires_us", "state", "workspace", "host", "session", "request", "approver")
    ID_FIELD_NUMBER: _ClassVar[int]
    CREATED_US_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_US_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    APPROVER_FIELD_NUMBER: _ClassVar[int]
    id: str
    created_us: int
    expires_us: int
    state: str
    workspace: str
    host: str
    session: str
    request: str
    approver: str
    def __init__(self, id: _Optional[str] = ..., created_us: _Optional[int] = ..., expires_us: _Optional[int] = ..., state: _Optional[str] = ..., workspace: _Optional[str] = ..., host: _Optional[str] = ..., session: _Optional[str] = ..., request: _Optional[str] = ..., approver: _Optional[str] = ...) -> None: ...

class SignedLink(_message.Message):
    __slots__ = ("seq", "hash", "signature")
    SEQ_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    seq: int
    hash: str
    signature: str
    def __init__(self, seq: _Optional[int] = ..., hash: _Optional[str] = ..., signature: _Optional[str] = ...) -> None: ...

class MachineReport(_message.Message):
    __slots__ = ("release", "bundle", "refused", "observing", "unsandboxed", "ungoverned")
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    BUNDLE_FIELD_NUMBER: _ClassVar[int]
    REFUSED_FIELD_NUMBER: _ClassVar[int]
    OBSERVING_FIELD_NUMBER: _ClassVar[int]
    UNSANDBOXED_FIELD_NUMBER: _ClassVar[int]
    UNGOVERNED_FIELD_NUMBER: _ClassVar[int]
    release: str
    bundle: int
    refused: str
    observing: _containers.RepeatedScalarFieldContainer[str]
    unsandboxed: _containers.RepeatedScalarFieldContainer[str]
    ungoverned: bool
    def __init__(self, release: _Optional[str] = ..., bundle: _Optional[int] = ..., refused: _Optional[str] = ..., observing: _Optional[_Iterable[str]] = ..., unsandboxed: _Optional[_Iterable[str]] = ..., ungoverned: _Optional[bool] = ...) -> None: ...

class SyncRequest(_message.Message):
    __slots__ = ("after", "records", "head", "checkpoint", "policies", "approvals", "report", "seen_bundle", "wants_shared")
    class PoliciesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    AFTER_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    HEAD_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    POLICIES_FIELD_NUMBER: _ClassVar[int]
    APPROVALS_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    SEEN_BUNDLE_FIELD_NUMBER: _ClassVar[int]
    WANTS_SHARED_FIELD_NUMBER: _ClassVar[int]
    after: int
    records: _containers.RepeatedCompositeFieldContainer[StoredRecord]
    head: int
    checkpoint: SignedLink
    policies: _containers.ScalarMap[str, str]
    approvals: _containers.RepeatedCompositeFieldContainer[StoredApproval]
    report: MachineReport
    seen_bundle: str
    wants_shared: bool
    def __init__(self, after: _Optional[int] = ..., records: _Optional[_Iterable[_Union[StoredRecord, _Mapping]]] = ..., head: _Optional[int] = ..., checkpoint: _Optional[_Union[SignedLink, _Mapping]] = ..., policies: _Optional[_Mapping[str, str]] = ..., approvals: _Optional[_Iterable[_Union[StoredApproval, _Mapping]]] = ..., report: _Optional[_Union[MachineReport, _Mapping]] = ..., seen_bundle: _Optional[str] = ..., wants_shared: _Optional[bool] = ...) -> None: ...

class SyncResponse(_message.Message):
    __slots__ = ("stored", "alarm", "orders", "shared")
    STORED_FIELD_NUMBER: _ClassVar[int]
    ALARM_FIELD_NUMBER: _ClassVar[int]
    ORDERS_FIELD_NUMBER: _ClassVar[int]
    SHARED_FIELD_NUMBER: _ClassVar[int]
    stored: int
    alarm: str
    orders: Orders
    shared: SharedFacts
    def __init__(self, stored: _Optional[int] = ..., alarm: _Optional[str] = ..., orders: _Optional[_Union[Orders, _Mapping]] = ..., shared: _Optional[_Union[SharedFacts, _Mapping]] = ...) -> None: ...

class SharedFacts(_message.Message):
    __slots__ = ("locks", "pool")
    LOCKS_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    locks: _containers.RepeatedScalarFieldContainer[str]
    pool: str
    def __init__(self, locks: _Optional[_Iterable[str]] = ..., pool: _Optional[str] = ...) -> None: ...

class SpendRequest(_message.Message):
    __slots__ = ("holder", "command")
    HOLDER_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    holder: str
    command: _authz_pb2.Command
    def __init__(self, holder: _Optional[str] = ..., command: _Optional[_Union[_authz_pb2.Command, _Mapping]] = ...) -> None: ...

class SpendResponse(_message.Message):
    __slots__ = ("result", "refusal", "shared")
    RESULT_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    SHARED_FIELD_NUMBER: _ClassVar[int]
    result: str
    refusal: str
    shared: SharedFacts
    def __init__(self, result: _Optional[str] = ..., refusal: _Optional[str] = ..., shared: _Optional[_Union[SharedFacts, _Mapping]] = ...) -> None: ...

class InviteRequest(_message.Message):
    __slots__ = ("names", "role", "group", "reusable", "seconds", "replace")
    NAMES_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    REUSABLE_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    role: str
    group: str
    reusable: bool
    seconds: int
    replace: bool
    def __init__(self, names: _Optional[_Iterable[str]] = ..., role: _Optional[str] = ..., group: _Optional[str] = ..., reusable: _Optional[bool] = ..., seconds: _Optional[int] = ..., replace: _Optional[bool] = ...) -> None: ...

class InviteResponse(_message.Message):
    __slots__ = ("tokens", "expires_us")
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_US_FIELD_NUMBER: _ClassVar[int]
    tokens: _containers.RepeatedScalarFieldContainer[str]
    expires_us: int
    def __init__(self, tokens: _Optional[_Iterable[str]] = ..., expires_us: _Optional[int] = ...) -> None: ...

class RevokeRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class RevokeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SetGroupRequest(_message.Message):
    __slots__ = ("name", "group")
    NAME_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    name: str
    group: str
    def __init__(self, name: _Optional[str] = ..., group: _Optional[str] = ...) -> None: ...

class SetGroupResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListMembersRequest(_message.Message):
    __slots__ = ("silent_seconds", "all")
    SILENT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ALL_FIELD_NUMBER: _ClassVar[int]
    silent_seconds: int
    all: bool
    def __init__(self, silent_seconds: _Optional[int] = ..., all: _Optional[bool] = ...) -> None: ...

class ListMembersResponse(_message.Message):
    __slots__ = ("members",)
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    members: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, members: _Optional[_Iterable[str]] = ...) -> None: ...

class PublishRequest(_message.Message):
    __slots__ = ("files", "group", "origin")
    class FilesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    FILES_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    files: _containers.ScalarMap[str, str]
    group: str
    origin: str
    def __init__(self, files: _Optional[_Mapping[str, str]] = ..., group: _Optional[str] = ..., origin: _Optional[str] = ...) -> None: ...

class PublishResponse(_message.Message):
    __slots__ = ("version",)
    VERSION_FIELD_NUMBER: _ClassVar[int]
    version: int
    def __init__(self, version: _Optional[int] = ...) -> None: ...
