"""Model providers. More public names are in `base` and `registry`."""

from chimera_lsp.providers._create import create_provider

__all__ = ["create_provider"]
