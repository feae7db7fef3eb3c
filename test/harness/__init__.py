"""Throwaway PostgreSQL servers with the built extension, for the tests, the demo and the benchmarks."""

from .cluster import Cluster
from .database import Database, Session, raises
from .installation import Installation
from .system import CACHE, ROOT, UNPRIVILEGED, free_port, give_to_server, wait_until

__all__ = [
    "CACHE",
    "ROOT",
    "UNPRIVILEGED",
    "Cluster",
    "Database",
    "Installation",
    "Session",
    "free_port",
    "give_to_server",
    "raises",
    "wait_until",
]
