"""The documented way to mount the server in an app of your own."""

from rulerec.apps.server.api import create_app

__all__ = ["create_app"]
