"""Files: reading and writing them safely, model files, and arrays larger than memory."""
