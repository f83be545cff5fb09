"""`Network`: a stack of one, with its preparation, its file and its PyTorch twin."""
