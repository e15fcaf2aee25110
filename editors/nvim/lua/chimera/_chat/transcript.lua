-- The conversation's buffer: a list of blocks, of which only those still growing are rewritten.
local api = vim.api
local ui = require("chimera._ui")
local M = {}

local GUTTER = "┊ "
local LIVE_LINES, LIVE_BYTES, TITLE_WIDTH = 10, 4000, 200
local TOOL_ICONS = { ok = "✓", error = "✗", denied = "⊘", cancelled = "⊘" }
local NOTICE_ICONS = { info = "·", warning = "▲", error = "■" }
local TODO_ICONS = { pending = "☐", in_progress = "▶", completed = "☑" }

---@class chimera.Block
---@field kind string
---@field row integer Its first line, from 0.
---@field size integer
---@field folded? boolean
---@field indent? string
---@field title? string
---@field output? string The end of a running tool's output.

---@type integer?
M.buf = nil
---@type chimera.Block[]
local blocks = {}
---@type table<string, chimera.Block>
local running = {}
---@type table<string, true>
local languages = {}
---@type string?
local speaker

---@return integer
function M.buffer()
  if not (M.buf and api.nvim_buf_is_loaded(M.buf)) then
    M.buf = ui.scratch("chat")
    blocks, running, languages, speaker = {}, {}, {}, nil
    ui.map_answers(M.buf)
    vim.keymap.set("n", "<CR>", "<Cmd>silent! normal! za<CR>", { buffer = M.buf })
    vim.keymap.set("n", "<C-c>", "<Cmd>Chimera stop<CR>", { buffer = M.buf })
    vim.keymap.set("n", "q", "<Cmd>Chimera toggle<CR>", { buffer = M.buf, nowait = true })
    for _, key in ipairs({ "i", "a", "o" }) do
      vim.keymap.set("n", key, "<Cmd>Chimera chat<CR>", { buffer = M.buf })
    end
    -- What a wrapped line hangs under: icons, bullets and numbers.
    vim.bo[M.buf].formatlistpat = [[^\s*\%([-*·▲■┊●✓✗⊘☐▶☑] \|\d\+\. \)\+]]
    vim.bo[M.buf].filetype = "chimera"
  end
  return M.buf
end

---@param win integer
function M.scroll_to_end(win)
  api.nvim_win_set_cursor(win, { api.nvim_buf_line_count(M.buffer()), vim.v.maxcol - 1 })
end

---Changes the buffer. A window whose cursor is on the last line follows the new text.
---@param change fun(buf: integer)
local function edit(change)
  local buf = M.buffer()
  local last = api.nvim_buf_line_count(buf)
  local following = vim.tbl_filter(function(win)
    local selecting = win == api.nvim_get_current_win() and vim.fn.mode() ~= "n"
    local line = api.nvim_win_get_cursor(win)[1]
    local folded_to = api.nvim_win_call(win, function()
      return vim.fn.foldclosedend(line)
    end)
    return not selecting and math.max(line, folded_to) == last
  end, vim.fn.win_findbuf(buf))
  vim.bo[buf].modifiable = true
  change(buf)
  vim.bo[buf].modifiable = false
  vim.iter(following):each(M.scroll_to_end)
end

---@param block chimera.Block
local function fold(block)
  block.folded = block.size > 1
  for _, win in ipairs(block.folded and vim.fn.win_findbuf(M.buffer()) or {}) do
    vim.fn.win_execute(win, ("silent! %d,%dfold"):format(block.row + 1, block.row + block.size))
  end
end

---Folds belong to a window, so a new one needs them all.
---@param win integer
function M.restore_folds(win)
  vim.fn.win_execute(win, "silent! normal! zE")
  for _, block in ipairs(blocks) do
    if block.folded then
      vim.fn.win_execute(win, ("%d,%dfold"):format(block.row + 1, block.row + block.size))
    end
  end
end

---Gives code blocks in this language its syntax, if Neovim has one.
---@param name string
local function highlight_code(name)
  local filetype = vim.filetype.match({ filename = "file." .. name }) or name
  local syntax = ("syntax/%s.vim"):format(filetype)
  languages[name] = true
  if
    filetype == "markdown"
    or filetype == "chimera"
    or not api.nvim_get_runtime_file(syntax, false)[1]
  then
    return
  end
  api.nvim_buf_call(M.buffer(), function()
    vim.b.current_syntax = nil
    vim.cmd(("silent! syntax include @chimera_%s %s"):format(name, syntax))
    vim.cmd(
      ([[syntax region chimeraBlock_%s matchgroup=ChimeraMuted start=/^\s*\z(```\+\)%s\s*$/]]):format(
        name,
        name
      )
        .. [[ end=/^\s*\z1\s*$/ end=/^\ze▌/ keepend contains=@chimera_]]
        .. name
    )
    vim.cmd("syntax sync clear | syntax sync maxlines=2000")
    vim.cmd("syntax sync match chimeraSync grouphere NONE /^▌/")
    vim.b.current_syntax = "chimera"
  end)
end

---@param text string
local function highlight_fences(text)
  for name in text:gmatch("```(%w+)\n") do
    if not languages[name] and #name < 20 and vim.g.syntax_on then
      highlight_code(name)
    end
  end
end

---@param kind string
---@param lines string[]
---@return chimera.Block
local function add(kind, lines)
  local block = { kind = kind, row = 0, size = #lines }
  edit(function(buf)
    local last = blocks[#blocks]
    if not last or last.kind == "welcome" then
      blocks = { block }
      api.nvim_buf_set_lines(buf, 0, -1, true, lines)
      return
    end
    local count = api.nvim_buf_line_count(buf)
    local joined = last.kind == "speaker"
      or (last.kind == "tool" or last.kind == "thinking") and kind == "tool"
      or api.nvim_buf_get_lines(buf, -2, -1, true)[1] == ""
    block.row = joined and count or count + 1
    api.nvim_buf_set_lines(buf, -1, -1, true, vim.list_extend(joined and {} or { "" }, lines))
    table.insert(blocks, block)
    if last.kind == "thinking" then
      fold(last)
    end
  end)
  return block
end

---@param block chimera.Block
---@param lines string[]
local function rewrite(block, lines)
  edit(function(buf)
    api.nvim_buf_set_lines(buf, block.row, block.row + block.size, true, lines)
  end)
  for index = #blocks, 1, -1 do
    if blocks[index] == block then
      break
    end
    blocks[index].row = blocks[index].row + #lines - block.size
  end
  block.size = #lines
end

---@param name string
local function speak(name)
  M.buffer()
  if speaker ~= name then
    add("speaker", { "▌ " .. name })
    speaker = name
  end
end

---@param header string
---@param body string[]
---@return string[]
local function with_body(header, body)
  local lines = { header }
  for _, line in ipairs(body) do
    table.insert(lines, GUTTER .. line)
  end
  return lines
end

function M.clear()
  ui.set_lines(M.buffer(), 0, -1, {})
  blocks, running, speaker = {}, {}, nil
  vim.iter(vim.fn.win_findbuf(M.buffer())):each(M.restore_folds)
end

---Shows these lines for as long as there is nothing else.
---@param lines string[]
function M.welcome(lines)
  M.buffer()
  if not blocks[1] or blocks[1].kind == "welcome" then
    add("welcome", lines)
  end
end

---@param text string
function M.prompt(text)
  speaker = nil
  speak("You")
  add("prompt", ui.lines(text))
  highlight_fences(text)
end

---@param kind "text"|"thinking"
---@param text string
function M.stream(kind, text)
  M.buffer()
  local block = blocks[#blocks]
  if not block or block.kind ~= kind then
    text = text:gsub("^[\r\n]+", "")
    if text == "" then
      return
    end
    speak("Chimera")
    block = add(kind, kind == "text" and { "" } or { "∴ Thinking", GUTTER })
  end
  text = text:gsub("\r\n", "\n")
  local lines = vim.split(kind == "text" and text or text:gsub("\n", "\n" .. GUTTER), "\n")
  edit(function(buf)
    local row = block.row + block.size - 1
    local open_line = api.nvim_buf_get_lines(buf, row, row + 1, true)[1]
    api.nvim_buf_set_text(buf, row, #open_line, row, #open_line, lines)
    highlight_fences(open_line:sub(-30) .. text)
  end)
  block.size = block.size + #lines - 1
end

---@param id string
---@param title string
---@param nested? boolean Whether a subagent makes the call.
function M.tool_begin(id, title, nested)
  speak("Chimera")
  local indent = nested and "  " or ""
  title = ui.one_line(title, TITLE_WIDTH)
  local block = add("tool", { indent .. "● " .. title })
  block.indent, block.title, block.output = indent, title, ""
  running[id] = block
end

---@param id string
---@param text string
function M.tool_output(id, text)
  M.buffer()
  local block = running[id]
  if block then
    block.output = (block.output .. text):sub(-LIVE_BYTES)
    local lines = ui.lines(block.output)
    local tail = vim.list_slice(lines, math.max(1, #lines - LIVE_LINES + 1))
    rewrite(block, with_body(block.indent .. "● " .. block.title, tail))
  end
end

---@param id string
---@param status string
---@param result? string
function M.tool_end(id, status, result)
  M.buffer()
  local block = running[id]
  if not block then
    return
  end
  running[id] = nil
  result = result or block.output or ""
  local body = result == "" and {} or ui.lines(result)
  local header = ("%s%s %s"):format(block.indent, TOOL_ICONS[status] or "✓", block.title)
  if status == "denied" or status == "cancelled" then
    header = ("%s: %s"):format(header, status)
  end
  if #body > 1 then
    header = ("%s (%d lines)"):format(header, #body)
  end
  rewrite(block, with_body(header, body))
  block.output = nil
  if status ~= "error" or #body > LIVE_LINES then
    fold(block)
  end
end

---Marks the calls that will never report back.
function M.cancel_tools()
  for id in pairs(running) do
    M.tool_end(id, "cancelled")
  end
end

---@param items chimera.Todo[]
function M.todos(items)
  if #items > 0 then
    local lines = vim.tbl_map(function(item)
      return ("%s %s"):format(TODO_ICONS[item.status], ui.one_line(item.text, TITLE_WIDTH))
    end, items)
    add("todos", lines)
  end
end

---@param text string
---@param level? "info"|"warning"|"error"
function M.notice(text, level)
  local lines = vim.tbl_map(function(line)
    return ("%s %s"):format(NOTICE_ICONS[level or "info"], line)
  end, ui.lines(text))
  M.buffer()
  -- One failure can reach the user by several ways, such as each command that it cut short.
  if level ~= "error" or not (blocks[1] and blocks[#blocks].title == text) then
    add("notice", lines).title = text
  end
end

return M
