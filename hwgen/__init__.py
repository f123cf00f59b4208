"""Turn stencil and convolution programs into streaming hardware."""
