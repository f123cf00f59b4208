"""One module or package a format. Each has `read(path, options) -> Program` and knows nothing of hardware."""
