"""Synthesis, placing and routing, with Yosys and nextpnr."""
