"""From a Program to a Plan: fusion, unrolling to a budget, channels, timing and depths."""
