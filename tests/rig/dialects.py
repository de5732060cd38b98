"""The model APIs that the hosts speak: how to read a request, and how to stream an answer.

An answer is a dict of tool calls by id. With no calls, the model ends its turn.
"""

import json
from uuid import uuid4

LAST_WORDS = "Finished."


def text_of(value):
    """The prose in a piece of JSON, without the labels of its content blocks."""
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in {"type", "cache_control"}]
    if isinstance(value, list):
        return "\n".join(filter(None, map(text_of, value)))
    return value if isinstance(value, str) else ""


def _parts(messages, key):
    for message in messages:
        content = message.get(key) or []
        yield from [{"text": content}] if isinstance(content, str) else content


class Dialect:
    history_key = "messages"
    content_key = "content"

    def __init__(self, body):
        self.body = body
        self.history = body.get(self.history_key, [])

    def tools(self):
        return self.body.get("tools") or []

    def user_text(self):
        asked = [item for item in self.history if item.get("role") == "user" or item.get("type") == "agent_message"]
        return text_of([part.get("text") or part.get("encrypted_content") for part in _parts(asked, self.content_key)])

    def whole(self, calls):
        """The answer to a request that does not stream, or None."""


class Messages(Dialect):
    """Anthropic Messages."""

    def results(self):
        blocks = _parts(self.history, "content")
        return {block["tool_use_id"]: block.get("content") for block in blocks if block.get("type") == "tool_result"}

    def _message(self, calls):
        uses = [{"type": "tool_use", "id": key, "name": t.name, "input": t.arguments} for key, t in calls.items()]
        return {
            "id": f"msg_{uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": self.body["model"],
            "content": uses or [{"type": "text", "text": LAST_WORDS}],
            "stop_reason": "tool_use" if calls else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }

    def whole(self, calls):
        return None if self.body.get("stream") else self._message(calls)

    def events(self, calls):
        message = self._message(calls)
        yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
        for index, block in enumerate(message["content"]):
            if calls:
                empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            else:
                empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
        yield {"type": "message_stop"}


class Responses(Dialect):
    """OpenAI Responses."""

    history_key = "input"

    def tools(self):
        added = (item["tools"] for item in self.history if item.get("type") == "additional_tools")
        return super().tools() + [tool for tools in added for tool in tools]

    def results(self):
        return {item["call_id"]: item["output"] for item in self.history if "output" in item}

    @staticmethod
    def _item(key, tool):
        item = {"call_id": key, "name": tool.name} | ({"namespace": tool.namespace} if tool.namespace else {})
        if isinstance(tool.arguments, str):
            return item | {"type": "custom_tool_call", "input": tool.arguments}
        return item | {"type": "function_call", "arguments": json.dumps(tool.arguments)}

    def events(self, calls):
        response = {"id": f"resp_{uuid4().hex}"}
        goodbye = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": LAST_WORDS}]}
        yield {"type": "response.created", "response": response}
        for index, item in enumerate([self._item(*pair) for pair in calls.items()] or [goodbye]):
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": "response.completed", "response": response}


class Chat(Dialect):
    """OpenAI Chat Completions."""

    def results(self):
        return {item["tool_call_id"]: item["content"] for item in self.history if item["role"] == "tool"}

    def _completion(self, kind, **choice):
        return {"id": "chat", "object": kind, "created": 1, "model": self.body["model"], "choices": [choice]}

    @staticmethod
    def _turn(calls):
        if not calls:
            return {"role": "assistant", "content": LAST_WORDS}, "stop"
        functions = {key: {"name": tool.name, "arguments": json.dumps(tool.arguments)} for key, tool in calls.items()}
        uses = [{"index": n, "id": key, "type": "function", "function": functions[key]} for n, key in enumerate(calls)]
        return {"role": "assistant", "tool_calls": uses}, "tool_calls"

    def whole(self, calls):
        if self.body.get("stream"):
            return None
        message, reason = self._turn(calls)
        return self._completion("chat.completion", index=0, message=message, finish_reason=reason)

    def events(self, calls):
        message, reason = self._turn(calls)
        yield self._completion("chat.completion.chunk", index=0, delta=message, finish_reason=None)
        yield self._completion("chat.completion.chunk", index=0, delta={}, finish_reason=reason)
        yield "[DONE]"


class Gemini(Dialect):
    """Gemini's streamGenerateContent."""

    history_key = "contents"
    content_key = "parts"

    def results(self):
        answers = filter(None, (part.get("functionResponse") for part in _parts(self.history, "parts")))
        return {answer["id"]: answer["response"] for answer in answers}

    def events(self, calls):
        parts = [{"functionCall": {"id": key, "name": t.name, "args": t.arguments}} for key, t in calls.items()]
        content = {"role": "model", "parts": parts or [{"text": LAST_WORDS}]}
        yield {"candidates": [{"content": content, "finishReason": "STOP"}]}


class GeminiAtOnce(Gemini):
    """Gemini's generateContent."""

    def whole(self, calls):
        return next(self.events(calls))


_BY_PATH_END = {
    "/messages": Messages,
    "/responses": Responses,
    "/chat/completions": Chat,
    ":streamGenerateContent": Gemini,
    ":generateContent": GeminiAtOnce,
}


def dialect_at(path):
    route = path.partition("?")[0]
    return next((dialect for end, dialect in _BY_PATH_END.items() if route.endswith(end)), None)
