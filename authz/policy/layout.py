"""What a layer's directory holds."""

CONFIG = "config.toml"
CONTRACT = "file-contract.yaml"
KNOWLEDGE = "knowledge.yaml"
POLICIES = "policies"
PROFILES = "profiles"
