"""`cyberlegion mcp`: the declared commands as tools, served on stdio with the official SDK."""

from cyberlegion.frontends.mcp.server import serve

__all__ = ["serve"]
