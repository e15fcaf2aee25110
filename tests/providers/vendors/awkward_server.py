"""An MCP server of the older protocol, with a schema that vendors refuse as it stands."""

import json
import sys

SCHEMA = {
    "type": "object",
    "oneOf": [
        {"properties": {"ids": {"type": "array"}}, "required": ["ids"]},
        {"properties": {"url": {"type": "string", "properties": {}}}, "required": ["url"]},
    ],
}
TOOLS = [{"name": "draw", "inputSchema": SCHEMA}]
PICTURE = {"type": "image", "mimeType": "image/gif", "data": "R0lGODlhdG9vbCE="}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


for line in sys.stdin:
    request = json.loads(line)
    match request.get("method"):
        case "initialize":
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {"listChanged": True}},
                "serverInfo": {"name": "awkward", "version": "1"},
                "instructions": "Draw sparingly.",
            }
        case "tools/list":
            result = {"tools": TOOLS}
        case "tools/call":
            if "url" in request["params"]["arguments"]:
                TOOLS.append({"name": "erase", "inputSchema": {"type": "object"}})
                send(method="notifications/tools/list_changed")
            result = {"content": [PICTURE]}
        case _:
            if "id" in request:
                send(id=request["id"], error={"code": -32601, "message": "Method not found"})
            continue
    send(id=request["id"], result=result)
