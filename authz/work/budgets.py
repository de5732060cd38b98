"""Reporting costs, borrowing from the pool, and a human's additions."""

from authz.errors import InputError
from authz.policy.config import Amount, Budget
from authz.store.chain import Body
from authz.work import leases
from authz.work.desk import BaseDesk, RefusedError, verb
from authz.work.fields import Name
from authz.work.models import CALLS, EVERY_AGENT, POOL, Account
from authz.work.standing import allowance


@verb("budget.report")
def report(desk: BaseDesk, *, kind: Name, amount: Amount, to: Name | None = None) -> list[Body]:
    _budget(desk, kind, counted=False)
    if to and not desk.by_human:
        raise RefusedError("an agent reports only its own costs")
    name = _account(desk, to, kind) if to else desk.standing.account
    desk.ask("request", desk.standing.task)
    desk.note("cost-reported", f"{amount} {kind} by {name}", task=name if name.startswith("t-") else "")
    return [
        _shown(desk, desk.sheet.put(desk.sheet.account(one).plus("spent", kind, amount)), kind) for one in (name, POOL)
    ]


@verb("budget.borrow")
def borrow(desk: BaseDesk, *, kind: Name, amount: Amount) -> list[Body]:
    budget, sheet = _budget(desk, kind, counted=False), desk.sheet
    account, pool = sheet.account(desk.standing.account).plus("borrowed", kind, amount), sheet.account(POOL)
    if budget.each is None or (limit := allowance(pool, kind, budget)) is None:
        raise InputError(f"borrowing needs both `each` and `pool` under `[budgets.{kind}]`")
    share = min(-(-100 * account.borrowed[kind] // budget.each), 1 << 62)
    desk.ask("request", desk.standing.task, request={"borrowed_percent": share})
    promised = sum(
        min(one.borrowed[kind], max((allowance(one, kind, budget) or 0) - one.spent.get(kind, 0), 0))
        for one in sheet.live(Account)
        if kind in one.borrowed
    )
    if amount > (left := limit - pool.spent.get(kind, 0) - promised):
        raise RefusedError(f"the pool has only {max(left, 0)} {kind} left")
    desk.note("budget-borrowed", f"{amount} {kind} by {account.id}", task=desk.standing.task)
    return [_shown(desk, sheet.put(account), kind)]


@verb("budget.add")
def add(desk: BaseDesk, *, kind: Name, amount: Amount, to: Name = POOL) -> list[Body]:
    account = desk.sheet.account(POOL if to == POOL else _account(desk, to, kind))
    if allowance(account, kind, _budget(desk, kind, counted=True)) is None:
        raise InputError(f"`[budgets.{kind}]` sets no limit for {account.id}: name another with `--to`")
    desk.ask("grant")
    desk.note("budget-added", f"{amount} {kind} to {account.id}", task=account.id if to.startswith("t-") else "")
    return [_shown(desk, desk.sheet.put(account.plus("added", kind, amount)), kind)]


@verb("budget.list")
def listed(desk: BaseDesk) -> list[Body]:
    desk.ask("request")
    accounts = {POOL: desk.view.account(POOL), **desk.view.shelf(Account).by_id}
    return [
        _shown(desk, account, kind)
        for account in accounts.values()
        for kind, budget in desk.settings.budgets.items()
        if (account.id == POOL and budget.pool)
        or any(kind in sums for sums in (account.spent, account.added, account.borrowed))
    ]


def _budget(desk: BaseDesk, kind: str, *, counted: bool) -> Budget:
    desk.supervised()
    if kind == CALLS and not counted:
        raise InputError("the service counts calls itself, and only a human adds to them")
    if kind not in desk.settings.budgets:
        raise InputError(f"there is no `[budgets.{kind}]`: the policy has {', '.join(desk.settings.budgets) or 'none'}")
    return desk.settings.budgets[kind]


def _account(desk: BaseDesk, name: str, kind: str) -> str:
    """Costs go to the task, where there is one. Calls are each worker's own."""
    if name.startswith("w-") and kind == CALLS:
        return leases.holder_named(desk.sheet, name)[0]
    if kind == CALLS or not (name == EVERY_AGENT or name.startswith(("w-", "t-"))):
        raise InputError(f"`{name}` has no budget for {kind}: name a worker{', a task or `*`' * (kind != CALLS)}")
    return leases.holder_named(desk.sheet, name)[1] or name


def _shown(desk: BaseDesk, account: Account, kind: str) -> Body:
    sums = {field: getattr(account, field).get(kind, 0) for field in ("spent", "added", "borrowed")}
    limit = allowance(account, kind, desk.settings.budgets[kind])
    return {"version": 1, "account": account.id, "kind": kind, "limit": limit, **sums}
