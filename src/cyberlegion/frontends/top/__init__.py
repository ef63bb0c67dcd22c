"""`cyberlegion top`: a live dashboard for the person who supervises the units, drawn with Textual."""

from cyberlegion.frontends.top.app import serve

__all__ = ["serve"]
