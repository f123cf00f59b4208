"""The Plan: plain data between the scheduler and the hardware."""
