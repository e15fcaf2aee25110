; inherits: diff
