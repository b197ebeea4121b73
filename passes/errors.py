"""The one error that users see: its text is the whole message, and the exit status is 2."""

from passes.probe.channel import BadInput, near_name

__all__ = ["BadInput", "near_name"]
