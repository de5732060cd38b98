"""The service: call, accesses, facts, Cedar, log, answer."""
