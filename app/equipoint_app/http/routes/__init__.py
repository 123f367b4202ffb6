"""The HTTP calls. They hold no maths and no Redis commands."""
