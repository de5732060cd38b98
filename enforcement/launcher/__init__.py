"""Starting workers. The service says whether one may start; nothing here holds a rule."""
