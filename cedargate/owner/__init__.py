"""The tools of whoever owns a policy. They decide nothing themselves: the service's judge and engine do."""
