"""Small mechanisms over the operating system: processes, threads, folders and keys."""
