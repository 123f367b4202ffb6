"""The library's calls, answered by a service."""

from equipoint.client.client import Client

__all__ = ["Client"]
