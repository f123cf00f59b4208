"""From a kernel's expressions to a pipeline of adders, multiplexers and blocks."""
