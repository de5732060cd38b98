"""Who may do what at the hub. Cedar rules on it, with policies/hub.cedar."""

import json
from functools import lru_cache

import cedarpy

from authz.loading import shipped
from authz.policy.rules import parse_rules, parse_schema


class Access:
    def __init__(self, more: str = "", path: str = "") -> None:
        """`more` is the text of the owner's own rules. Raises PolicyError when it is invalid."""
        schema = shipped("hub.cedarschema")
        rules = parse_rules(shipped("hub.cedar"), "hub.cedar", schema) + parse_rules(more, path, schema)
        self._rules, self._schema = "\n".join(rule.text for rule in rules), parse_schema(schema)
        self.allows = lru_cache(maxsize=4096)(self._allows)

    def _allows(self, name: str, role: str, action: str) -> bool:
        """An action that the schema lacks is denied, and so is any that a rule fails on."""
        member = {"type": "Member", "id": name}
        request = {"principal": member, "action": {"type": "Action", "id": action}, "resource": 'Hub::"hub"'}
        entities = json.dumps([{"uid": member, "attrs": {}, "parents": [{"type": "Role", "id": role}]}])
        result = cedarpy.is_authorized(request, self._rules, entities, self._schema)
        return bool(result.allowed) and not result.diagnostics.errors
