-- The rows of tool calls: one line each, with the details on demand.
local blocks = require("chimera._chat.blocks")
local ui = require("chimera._ui")
local M = {}

local LIVE_LINES, LIVE_BYTES, TITLE_WIDTH = 10, 4000, 200
local ICONS = { ok = "✓", error = "✗", denied = "⊘", cancelled = "⊘" }

---@class chimera.ToolCall
---@field block chimera.Calls
---@field title string
---@field path? any
---@field status? string Nil while it runs.
---@field text string Its result, or the end of its output so far.
---@field steps chimera.ToolCall[] The calls of its subagent.
---@field open? boolean

---One call, or neighbouring reads.
---@class chimera.Calls: chimera.Block
---@field calls chimera.ToolCall[]
---@field reads boolean
---@field open? boolean Whether the reads are listed one by one.

---@type table<string, chimera.ToolCall>
local running = {}

---@param call chimera.ToolCall
---@return string
local function header(call)
  return ("%s %s"):format(ICONS[call.status] or "●", call.title)
end

---@param call chimera.ToolCall
---@return string[]
local function lines_of(call)
  if call.status == "ok" and not call.open then
    return { header(call) }
  end
  local details = call.text == "" and {} or ui.lines(call.text)
  if call.open then
    details = vim.list_extend(vim.tbl_map(header, call.steps), details)
  elseif call.status and call.status ~= "error" then
    details = {}
  elseif call.steps[1] and not call.status then
    details = { ("step %d: %s"):format(#call.steps, call.steps[#call.steps].title) }
  elseif #details > LIVE_LINES then
    details = vim.list_slice(details, #details - LIVE_LINES + 1)
    details[1] = "…"
  end
  return blocks.with_details(header(call), details)
end

---@param block chimera.Calls
---@return string[] lines
---@return (chimera.ToolCall|chimera.Calls)[] owners What each line opens.
local function render(block)
  local paths, lines, owners = {}, {}, {}
  for _, call in ipairs(block.reads and block.calls or {}) do
    if call.status == "ok" then
      paths[call.path or call] = true
    end
  end
  local count = vim.tbl_count(paths)
  if count > 1 then
    lines[1], owners[1] = ("✓ Read %d files"):format(count), block
  end
  for _, call in ipairs(block.calls) do
    local is_counted = count > 1 and call.status == "ok"
    for _, line in ipairs((block.open or not is_counted) and lines_of(call) or {}) do
      table.insert(lines, is_counted and "  " .. line or line)
      table.insert(owners, call)
    end
  end
  return lines, owners
end

---@param call chimera.ToolCall
local function redraw(call)
  blocks.rewrite(call.block, (render(call.block)))
end

---@param reads boolean
---@return chimera.Calls
local function block_for(reads)
  local last = blocks.last() --[[@as chimera.Calls?]]
  if reads and last and last.reads then
    return last
  end
  ---@type chimera.Calls
  local block = { kind = "calls", calls = {}, reads = reads }
  function block.enter(offset)
    local _, owners = render(block)
    local owner = owners[offset + 1]
    owner.open = not owner.open
    while owners[offset] == owner do
      offset = offset - 1
    end
    blocks.unfold(block, render(block), offset)
  end
  blocks.add(block, { "" })
  return block
end

---@param event { callId: string, doing: string, toolArgs: table, kind: string, parentCallId?: string }
function M.begin(event)
  local parent = running[event.parentCallId]
  local call = {
    block = parent and parent.block or block_for(event.kind == "read"),
    title = ui.one_line(event.doing, TITLE_WIDTH),
    path = event.toolArgs.path,
    text = "",
    steps = {},
  }
  table.insert(parent and parent.steps or call.block.calls, call)
  running[event.callId] = call
  redraw(call)
end

---@param event { callId: string, text: string }
function M.output(event)
  local call = running[event.callId]
  if call then
    call.text = (call.text .. event.text):sub(-LIVE_BYTES)
    redraw(call)
  end
end

---@param event { callId: string, status: string, result?: string, summary: string }
function M.finish(event)
  local call = running[event.callId]
  if call then
    running[event.callId] = nil
    call.status, call.text = event.status, event.result or call.text
    call.title = event.summary ~= "" and ui.one_line(event.summary, TITLE_WIDTH) or call.title
    redraw(call)
  end
end

---Marks the calls that will never report back.
function M.cancel()
  for id, call in pairs(running) do
    M.finish({ callId = id, status = "cancelled", summary = call.title .. ": stopped" })
  end
end

return M
