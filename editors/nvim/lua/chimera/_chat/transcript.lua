-- What the conversation shows: prompts, replies, notices and how each turn ended.
local blocks = require("chimera._chat.blocks")
local calls = require("chimera._chat.calls")
local code = require("chimera._chat.code")
local describe = require("chimera._changes.describe")
local ui = require("chimera._ui")
local M = {}

local ROW_WIDTH, LISTED_FILES = 200, 20
local NOTICE_ICONS = { info = "·", warning = "▲", error = "■" }
local TODO_ICONS = { pending = "☐", in_progress = "▶", completed = "☑" }

---@type string?
local speaker
---The blocks of which there is at most one, by name.
---@type table<string, chimera.Block>
local named = {}
---The text and thinking of the current step.
---@type chimera.Block[]
local reply = {}
---@type chimera.Block?
local thinking

---Takes the named block away, and puts any new one at the end.
---@param name string
---@param block? chimera.Block
---@param lines? string[]
local function replace(name, block, lines)
  blocks.remove(named[name])
  named[name] = block and lines and lines[1] and blocks.add(block, lines) or nil
end

---@param name string
local function speak(name)
  if speaker ~= name or not blocks.last() then
    blocks.add({ kind = "speaker" }, { "▌ " .. name })
    speaker = name
  end
end

local function fold_thinking()
  local block = thinking
  thinking = nil
  if not (block and blocks.upwards():find(block)) then
    return
  end
  local whole = blocks.lines(block)
  blocks.rewrite(block, { whole[1] })
  function block.enter()
    blocks.unfold(block, block.size == 1 and whole or { whole[1] }, 0)
  end
end

function M.clear()
  calls.cancel()
  blocks.clear()
  speaker, named, reply, thinking = nil, {}, {}, nil
end

---Shows these lines until the first prompt.
---@param lines string[]
function M.welcome(lines)
  if not blocks.last() then
    replace("welcome", { kind = "welcome" }, lines)
  elseif named.welcome then
    blocks.rewrite(named.welcome, lines)
  end
end

---@param text string
function M.prompt(text)
  M.end_step()
  replace("welcome")
  replace("retry")
  speaker, named.todos = nil, nil
  speak("You")
  blocks.add({ kind = "prompt" }, ui.lines(text))
  code.highlight(text)
end

---@param items { label: string, byUser: boolean }[]
function M.attached(items)
  local labels = { [true] = {}, [false] = {} }
  for _, item in ipairs(items) do
    table.insert(labels[item.byUser], ui.one_line(item.label, ROW_WIDTH))
  end
  local lines = {}
  for _, by_user in ipairs({ true, false }) do
    if labels[by_user][1] then
      local lead = by_user and "↳ " or "↳ Chimera added "
      table.insert(lines, lead .. table.concat(labels[by_user], ", "))
    end
  end
  if lines[1] then
    blocks.add({ kind = "attached" }, lines)
  end
end

function M.end_step()
  fold_thinking()
  reply = {}
end

function M.drop_reply()
  vim.iter(reply):each(blocks.remove)
  reply, thinking = {}, nil
end

---@param kind "text"|"thinking"
---@param text string
function M.stream(kind, text)
  local block = reply[#reply]
  -- A notice that comes meanwhile does not cut the reply in two.
  local goes_on = block
    and block.kind == kind
    and (block == blocks.last() or blocks.upwards():find(block))
  if not goes_on then
    text = text:gsub("^[\r\n]+", "")
    if text == "" then
      return
    end
    fold_thinking()
    speak("Chimera")
    local is_text = kind == "text"
    block =
      blocks.add({ kind = kind }, is_text and { "" } or blocks.with_details("∴ Thinking", { "" }))
    thinking = not is_text and block or nil
    table.insert(reply, block)
  end
  text = text:gsub("\r\n", "\n")
  local lines = vim.split(kind == "text" and text or text:gsub("\n", "\n┊ "), "\n")
  code.highlight(blocks.append(block, lines):sub(-30) .. text)
end

---@param event table The notification toolBegin.
function M.call(event)
  M.end_step()
  speak("Chimera")
  calls.begin(event)
end

---A turn shows only its latest list.
---@param items chimera.Todo[]
function M.todos(items)
  local lines = vim.tbl_map(function(item)
    return ("%s %s"):format(TODO_ICONS[item.status], ui.one_line(item.text, ROW_WIDTH))
  end, items)
  replace("todos", { kind = "todos" }, lines)
end

---@param text string
---@param level? "info"|"warning"|"error"
---@param key? string A later notice with this key takes its place.
function M.notice(text, level, key)
  local lines = vim.tbl_map(function(line)
    return ("%s %s"):format(NOTICE_ICONS[level or "info"], line)
  end, text == "" and {} or ui.lines(text))
  local last = blocks.last()
  -- One failure can reach the user by several ways, such as each command that it cut short.
  local is_repeat = level == "error" and last and vim.deep_equal(blocks.lines(last), lines)
  if key then
    replace("notice " .. key, { kind = "notice" }, lines)
  elseif lines[1] and not is_repeat then
    blocks.add({ kind = "notice" }, lines)
  end
end

---@param changes chimera.ChangeSummary[]
---@param review fun(path?: string)
function M.changes(changes, review)
  local lines = { ("◆ %s · Enter reviews"):format(describe.total(changes)) }
  for _, change in ipairs(vim.list_slice(changes, 1, LISTED_FILES)) do
    table.insert(lines, "◇ " .. describe.file(change, change.label))
  end
  if #changes > LISTED_FILES then
    table.insert(lines, ("◇ and %d more"):format(#changes - LISTED_FILES))
  end
  local function enter(offset)
    review(changes[offset] and changes[offset].label)
  end
  blocks.add({ kind = "changes", enter = enter }, lines)
end

---@param retry fun()
function M.offer_retry(retry)
  replace(
    "retry",
    { kind = "retry", enter = retry },
    { "↻ Retry: Enter here, or :Chimera retry" }
  )
end

---@param prompts chimera.QueuedPrompt[]
---@param withdraw fun(prompt: chimera.QueuedPrompt)
function M.queue(prompts, withdraw)
  local lines = vim.tbl_map(function(prompt)
    return "» Queued: " .. ui.one_line(prompt.text, ROW_WIDTH)
  end, prompts)
  local function enter(offset)
    withdraw(prompts[offset + 1])
  end
  replace("queue", { kind = "queue", enter = enter }, lines)
end

return M
