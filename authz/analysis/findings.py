"""What one analysis has found so far, and the means that all of its parts share."""

from dataclasses import replace

from authz.access import UNKNOWN, Access, Action, Command, Effect, File, Resource
from authz.analysis.disk import Disk
from authz.analysis.limits import Budget
from authz.analysis.outline import Hidden
from authz.analysis.scene import Scene
from authz.analysis.values import Selection, selection_mark


class Findings:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.budget = Budget()
        self.disk = Disk(self.budget)
        self.hidden = Hidden()
        self.accesses: list[Access] = []
        self.selections: list[Selection] = []

    def add(self, action: Action, resource: Resource, part: str) -> None:
        self.accesses.append(Access(action, resource, part))

    def add_file(self, action: Action, file: File, part: str) -> None:
        """Record an access, and another for where it lands if a link made by this command is on the way."""
        self.budget.paths.spend()
        self.add(action, file, part)
        path = self.disk.through_links(file.path, follow=file.follow)
        contents = file.contents and self.disk.through_links(file.contents, follow=file.follow)
        if path != file.path or contents != file.contents:
            self.add(action, replace(file, path=path, contents=contents), part)
        if action is Action.WRITE and not file.select:
            self.disk.make(file.path, directory=file.directory)
        if not file.select and (
            file.directory if action is Action.WRITE else action is Action.DELETE and file.contents
        ):
            self.disk.settle(file.path, directory=action is Action.WRITE)

    def give_up(self, part: str, note: str) -> None:
        command = Command("", effects=frozenset({Effect.UNANALYSED}))
        self.accesses.append(Access(Action.EXEC, command, part.replace(UNKNOWN, ""), f"{note[0].upper()}{note[1:]}."))

    def mark(self, selection: Selection) -> str:
        """A word that stands for any path of the selection."""
        self.budget.steps.spend()
        self.selections.append(selection)
        return selection_mark(len(self.selections) - 1)
