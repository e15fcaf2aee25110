-- The window that shows the first open request until it is answered. It never takes the cursor.
local api = vim.api
local blocks = require("chimera._chat.blocks")
local diff = require("chimera._requests.diff")
local input = require("chimera._chat.input")
local state = require("chimera._state")
local text = require("chimera._requests.text")
local ui = require("chimera._ui")
local unseen = require("chimera._unseen")
local M = {}

local namespace = api.nvim_create_namespace("chimera.panel")

---@type integer?
local buf
---@type chimera.Request?
local drawn
---@type [string, boolean]?
local drawn_in

---@param request chimera.Request
---@return integer
local function draw(request)
  if not (buf and api.nvim_buf_is_loaded(buf)) then
    buf, drawn = ui.scratch("request"), nil
    ui.map_answers(buf)
    require("chimera._chat.links").map(buf)
    vim.bo[buf].formatlistpat = [[^\%(\d\+\.\|[$>]\) ]]
    vim.bo[buf].filetype = "chimera-request"
  end
  -- The same request reads differently once the chat is closed, or shows another session.
  local setting = { state.session or "", ui.window(blocks.buf) ~= nil }
  if drawn == request and vim.deep_equal(setting, drawn_in) then
    return buf
  end
  drawn, drawn_in = request, setting
  local lines, groups = text.of(request, setting[2])
  -- A question is Markdown. Of an approval, and of a heading, not one character is hidden.
  vim.bo[buf].syntax = request.question and "chimera" or ""
  api.nvim_buf_call(buf, function()
    vim.cmd([[syntax match Title /\%1l.*/]])
  end)
  api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  ui.set_lines(buf, 0, -1, lines)
  for row, group in pairs(groups) do
    api.nvim_buf_set_extmark(
      buf,
      namespace,
      row - 1,
      0,
      { end_col = #lines[row], hl_group = group }
    )
  end
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    api.nvim_win_set_cursor(win, { 1, 0 })
  end
  return buf
end

---What to press from where the cursor is: the short keys work only in Chimera's windows.
---@param request chimera.Request
---@return [string, string][]
local function answer_keys(request)
  local is_edit = (request.changes or {})[1] ~= nil
  local filetype = vim.bo[tonumber(vim.g.actual_curbuf) or 0].filetype
  if not vim.startswith(filetype, "chimera") then
    return { { ":Chimera", is_edit and "allow | deny | diff" or "allow | deny" } }
  end
  local allow = vim.fn.mode() == "i" and "Esc ga" or "ga"
  return { { allow, "allow" }, { "gr", "deny" }, is_edit and { "gd", "diff" } or { "go", "pick" } }
end

---@return string
function M.bar()
  local request = state.requests[1]
  if not request then
    return ""
  end
  local title = request.question and "Question"
    or diff.accepted(request) and "Approve part?"
    or "Approve?"
  if #state.requests > 1 then
    title = ("%s 1/%d"):format(title, #state.requests)
  end
  if vim.fn.line("w$") < vim.fn.line("$") then
    title = title .. " ↓ more"
  end
  local keys = request.question and ""
    or ui.bar_keys(answer_keys(request), vim.fn.winwidth(0) - #title - 1)
  return ("%%#ChimeraRequest# %s%%*%%<%%=%s"):format(title, keys)
end

---@param request chimera.Request
local function show(request)
  local is_new = drawn ~= request
  local shown = draw(request)
  local win = ui.window(shown)
  if win and not is_new then
    return
  end
  local chat = ui.window(blocks.buf)
  if not win then
    win = ui.split(shown, { win = chat or -1, split = "below", height = 2 }, {
      winbar = "%{%v:lua.require'chimera._requests.panel'.bar()%}",
      winfixheight = true,
      concealcursor = "nc",
      breakindentopt = "list:-1",
    })
    unseen.highlight(win)
  end
  vim.wo[win][0].conceallevel = request.question and 2 or 0
  local prompt = ui.window(input.buf)
  local prompt_height = prompt and api.nvim_win_get_height(prompt)
  local most = math.max(3, math.floor(vim.o.lines * (chat and 0.55 or 0.4)))
  api.nvim_win_set_height(win, math.min(api.nvim_win_text_height(win, {}).all + 1, most))
  if prompt and prompt_height then
    api.nvim_win_set_height(prompt, prompt_height)
  end
  api.nvim_win_call(win, function()
    vim.fn.winrestview({ topline = 1, lnum = 1, skipcol = 0 })
  end)
  ui.show_end(blocks.buf)
end

---Brings the window in line with the open requests.
function M.update()
  local request = state.requests[1]
  diff.keep_only(request)
  if not request then
    local was_shown = ui.window(buf)
    ui.close(buf)
    if was_shown then
      ui.show_end(blocks.buf)
    end
  elseif not diff.is_current() and not pcall(show, request) then
    ui.notify("A request is waiting, and there is no room to show it here.", true)
  end
end

---Closes the window, so that it opens again in the place that suits the new layout.
function M.move()
  ui.close(buf)
end

---@return boolean
function M.is_visible()
  return diff.is_current() or ui.window(buf) ~= nil and drawn == state.requests[1]
end

function M.focus()
  M.update()
  local win = ui.window(buf)
  if win then
    api.nvim_set_current_win(win)
  end
end

local autocommands = api.nvim_create_augroup("chimera.panel", {})
api.nvim_create_autocmd({ "InsertEnter", "InsertLeave", "WinEnter" }, {
  group = autocommands,
  callback = vim.schedule_wrap(function()
    if state.requests[1] then
      vim.cmd("redrawstatus!")
    end
  end),
})
api.nvim_create_autocmd({ "WinClosed", "TabEnter", "CmdwinLeave", "VimResized" }, {
  group = autocommands,
  callback = function()
    if drawn then
      vim.schedule(M.update)
    end
  end,
})

return M
