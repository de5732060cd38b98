"""What is true of the machine, as Cedar needs to know it: where a path leads, what a tree holds."""
