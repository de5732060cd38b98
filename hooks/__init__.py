"""One adapter per agent host, the installer, the relay and the shim."""
