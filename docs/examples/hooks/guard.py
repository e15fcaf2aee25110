import json
import re
import sys

command = json.load(sys.stdin)["tool_input"].get("command", "")
if found := re.search(r"\brm\s+-\w*[rR]|\bgit\s+(reset\s+--hard|clean\b|push\b.*--force)", command):
    print(f"`{found[0]}` is not allowed here.", file=sys.stderr)
    sys.exit(2)
