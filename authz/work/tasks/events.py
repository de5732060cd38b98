"""Adding to a task's events, and reading them back."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

from sqlalchemy import insert, select

from authz.store.tables import task_events
from authz.work.books import Sheet
from authz.work.fields import digest
from authz.work.tasks.model import Event, Task, applied

_c = task_events.c


class Writer(NamedTuple):
    sheet: Sheet
    actor: str

    logged: Mapping[str, object]
    """What the log's record has beside the event."""

    def add(self, task: Task | str, kind: str, data: Mapping[str, object], reason: str = "") -> Task:
        """A new task is given by its id."""
        sheet = self.sheet
        before, name = (None, task) if isinstance(task, str) else (task, task.id)
        place = {"task": name, "seq": before.seq + 1 if before else 1}
        given = Event(
            **place,
            workspace=sheet.workspace,
            time=sheet.now,
            actor=self.actor,
            kind=kind,
            reason=reason,
            data=dict(data),
        )
        # As it will be read back.
        event = Event.model_validate_json(text := given.model_dump_json())
        sheet.entry.connection.execute(insert(task_events), place | {"body": text})
        after = sheet.put(applied(before, event))
        moved = f"{before.state} to {after.state}" if before and before.state != after.state else ""
        summary = " ".join(filter(None, [name, moved, reason]))
        sheet.note(
            f"task-{kind}", summary, **{**self.logged, "task": name, "event": event.seq}, event_digest=digest(text)
        )
        return after


def history(sheet: Sheet, task: str) -> list[Event]:
    rows = sheet.rows(select(_c.body).where(_c.task == task).order_by(_c.seq))
    return [Event.model_validate_json(row.body) for row in rows]


def rebuilt(events: list[Event]) -> Task | None:
    return reduce(applied, events, None)
