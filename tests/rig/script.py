"""Decide the model's next move, and keep what it was told."""

import threading
from collections import deque

from tests.rig.dialects import text_of
from tests.rig.steps import calls_of

# A refused subagent never starts, so its parent waits only this long for the first sign of it.
SUBAGENT_START_SECONDS = 15
SUBAGENT_SECONDS = 60


class Agent:
    """The steps that the main agent, or one subagent, has left."""

    def __init__(self, steps, last_call=None):
        self.steps = deque(steps)
        self.last_call = last_call
        self.children = []
        self.started = threading.Event()
        self.finished = threading.Event()

    def wait_for_children(self):
        while self.children:
            child = self.children.pop()
            if child.started.wait(SUBAGENT_START_SECONDS):
                child.finished.wait(SUBAGENT_SECONDS)

    def next_calls(self):
        while self.steps:
            step = self.steps.popleft()
            if not callable(step):
                return calls_of(step)
            step()
        self.finished.set()
        last_call, self.last_call = self.last_call, None
        return [last_call] if last_call else []


class Script:
    def __init__(self, host, steps):
        self.requests = []
        self.told = {}
        self._host = host
        self._main = Agent(steps)
        self._subagents = {}
        self._issued = {}
        self._lock = threading.Lock()

    def answer(self, request):
        """The tool calls to answer `request` with, by id."""
        with self._lock:
            self.requests.append(request)
            answered = self._note_results(request)
            agent = self._asker(request, answered)
        if not request.tools():  # the host wants a title or a summary
            return {}
        agent.started.set()
        if self._host.background_subagents:
            agent.wait_for_children()
        calls = agent.next_calls()
        with self._lock:
            return {self._issue(agent, call): call.spell(self._host) for call in calls}

    def _note_results(self, request):
        # A host may add to the id that it was given.
        answered = {
            call: text_of(result)
            for seen, result in request.results().items()
            for key, call in self._issued.items()
            if key in seen
        }
        self.told = answered | self.told
        return answered

    def _asker(self, request, answered):
        # A parent may be shown its subagent's prompt too, but only the parent holds the result of starting it.
        text = request.user_text()
        for call, agent in reversed(self._subagents.items()):
            if call.prompt in text and call not in answered:
                return agent
        return self._main

    def _issue(self, agent, call):
        key = f"call{len(self._issued):05}"
        self._issued[key] = call
        if call.prompt:
            self._subagents[call] = Agent(call.steps, self._host.subagent_last_call)
            agent.children.append(self._subagents[call])
        return key
