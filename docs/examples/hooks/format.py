import json
import subprocess
import sys

path = json.load(sys.stdin)["tool_input"]["file_path"]
if path.endswith(".py"):
    ruff = subprocess.run(["ruff", "format", "--", path], capture_output=True, text=True)
    if ruff.returncode != 0:
        print(ruff.stderr, file=sys.stderr)
        sys.exit(2)  # The edit stays, and the model reads the complaint.
