"""A team's hub, and a machine's link to it. A solo user's processes import none of this."""
