-- The sidebar: the transcript above the prompt, and sending from there.
local api = vim.api
local buffers = require("chimera._server.buffers")
local config = require("chimera._config")
local input = require("chimera._chat.input")
local server = require("chimera._server")
local state = require("chimera._state")
local transcript = require("chimera._chat.transcript")
local ui = require("chimera._ui")
local M = {}

local PROMPT_HEIGHT = 4

---The selection that goes with the next prompt from the sidebar.
---@type chimera.Context?
local selection
---The question that the sidebar's prompt answers: one that came while nothing was typed there.
---@type string?
M.answering = nil

---The file that the user is in, or came from.
---@return integer?
function M.file_buffer()
  local windows = { api.nvim_get_current_win(), vim.fn.win_getid(vim.fn.winnr("#")) }
  for _, win in ipairs(vim.list_extend(windows, api.nvim_tabpage_list_wins(0))) do
    if win ~= 0 and buffers.is_file(api.nvim_win_get_buf(win)) then
      return api.nvim_win_get_buf(win)
    end
  end
end

---@param lines? [integer, integer] The first and last line, from 1.
---@return chimera.Context?
function M.context(lines)
  local buf = M.file_buffer()
  if not buf then
    return nil
  end
  local context = { uri = vim.uri_from_bufnr(buf) }
  if lines and buf == api.nvim_get_current_buf() then
    context.range = {
      start = { line = lines[1] - 1, character = 0 },
      ["end"] = { line = lines[2] - 1, character = #vim.fn.getline(lines[2]) },
    }
  end
  return context
end

---@return string
function M.title_bar()
  -- The name gives way, so that the cost still fits a narrow window.
  local name = (state.died or state.requests[1] or next(state.turns)) and "" or "Chimera "
  return "%#ChimeraAgent# " .. name .. "%#ChimeraMuted#" .. state.summary() .. "%<"
end

---@return string
local function prompt_label()
  if M.answering then
    return "Your answer"
  elseif state.queued > 0 then
    return ("%d queued"):format(state.queued)
  end
  for index, item in ipairs(next(state.turns) and state.todos or {}) do
    if item.status == "in_progress" then
      return ("%d/%d %s"):format(index, #state.todos, item.text)
    end
  end
  local context = selection or M.context()
  local range = context and context.range
  return (context and vim.fs.basename(vim.uri_to_fname(context.uri)) or "")
    .. (range and (":%d-%d"):format(range.start.line + 1, range["end"].line + 1) or "")
end

---@return string
function M.prompt_bar()
  local keys =
    { { "Enter", "send" }, next(state.turns) and { "^C", "stop" } or { "^J", "new line" } }
  return " " .. ui.bar_text(prompt_label()) .. "%<%=" .. ui.bar_keys(keys)
end

function M.welcome()
  if not (transcript.buf and api.nvim_buf_is_loaded(transcript.buf)) then
    return
  end
  local lines = {
    "· Project: " .. ui.one_line(vim.fn.fnamemodify(server.root or vim.fn.getcwd(), ":~"), 200),
    "",
    "Ask below. The current file goes along.",
    "`@` adds a file and `/` runs a command.",
    "`:help chimera` has the rest.",
  }
  for _, problem in ipairs(state.status.problems or {}) do
    table.insert(lines, "")
    for _, line in ipairs(ui.lines(problem)) do
      table.insert(lines, "▲ " .. line)
    end
  end
  transcript.welcome(lines)
end

---@return boolean
function M.is_visible()
  return ui.window(transcript.buf) ~= nil
end

function M.close()
  if api.nvim_get_current_buf() == input.buf then
    vim.cmd.stopinsert()
  end
  require("chimera._requests.panel").move()
  ui.close(input.buf)
  ui.close(transcript.buf)
end

---@param win integer
local function close_with_either(win)
  api.nvim_create_autocmd("WinClosed", {
    pattern = tostring(win),
    once = true,
    callback = vim.schedule_wrap(function()
      if not (M.is_visible() and ui.window(input.buf)) then
        M.close()
      end
    end),
  })
end

local function open_windows()
  M.close()
  local width = config.get().width or 0
  width = width < 1 and math.max(36, vim.o.columns * width) or width
  local top = ui.split(
    transcript.buffer(),
    { win = -1, split = "right", width = math.floor(width) },
    {
      winbar = "%{%v:lua.require'chimera._chat'.title_bar()%}",
      winhighlight = "Folded:Normal",
      breakindentopt = "list:-1",
      foldenable = true,
      foldtext = "",
      foldminlines = 0,
    }
  )
  close_with_either(top)
  close_with_either(
    ui.split(input.buffer(), { win = top, split = "below", height = PROMPT_HEIGHT }, {
      winbar = "%{%v:lua.require'chimera._chat'.prompt_bar()%}",
      winfixheight = true,
    })
  )
  transcript.restore_folds(top)
  M.welcome()
  transcript.scroll_to_end(top)
end

---Shows the sidebar and leaves the cursor where it is.
---@return boolean shown False where no window can be opened, as from the command-line window.
function M.open()
  return M.is_visible() and ui.window(input.buf) ~= nil or pcall(open_windows)
end

---Puts a message in the chat, and its start on the command line if the chat is closed.
---@param text string
---@param level? "info"|"warning"|"error"
function M.tell(text, level)
  transcript.notice(text, level)
  if not M.is_visible() then
    ui.notify(text, level == "warning" or level == "error")
  end
end

---Shows in full why something that the user asked for failed.
---@param problem string
function M.fail(problem)
  M.open()
  M.tell(problem, "error")
end

---@param lines? [integer, integer]
function M.focus(lines)
  selection = lines and M.context(lines) or nil
  local problem = server.start()
  if not M.open() then
    return ui.notify("There is no room for the chat here.", true)
  end
  if problem then
    M.tell(problem, "error")
  end
  api.nvim_set_current_win(assert(ui.window(input.buf)))
  vim.cmd("startinsert!")
end

---@param argument table The argument of chimera.run.
---@param callback chimera.Callback
function M.send(argument, callback)
  argument.sessionId = argument.sessionId or state.session
  if state.turns[argument.sessionId] and argument.sessionId == state.session then
    state.queued = state.queued + 1
    state.changed()
  end
  local win = ui.window(transcript.buf)
  if win then
    transcript.scroll_to_end(win)
  end
  server.execute("chimera.run", argument, callback)
end

---Sends the user's words. If that fails they are left in the sidebar, to be sent again.
---@param argument table The argument of chimera.run.
function M.ask(argument)
  M.open()
  M.send(argument, function(err)
    if err then
      local context = (argument.context or {})[1]
      selection = context and context.range and context or nil
      input.restore(argument.prompt or "")
      M.fail(err)
    end
  end)
end

function M.submit()
  local text = input.text()
  if text == "" then
    return
  end
  input.clear()
  if M.answering then
    return require("chimera._requests").answer(text)
  end
  local context = selection or M.context()
  selection = nil
  M.ask({ prompt = text, context = { context } })
end

return M
