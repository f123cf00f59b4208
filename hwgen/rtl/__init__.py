"""Amaranth blocks, and the assembly of a Plan from them."""
