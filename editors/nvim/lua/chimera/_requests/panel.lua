-- The window that shows the oldest open request until it is answered. It never takes the cursor.
local api = vim.api
local diff = require("chimera._requests.diff")
local input = require("chimera._chat.input")
local state = require("chimera._state")
local transcript = require("chimera._chat.transcript")
local ui = require("chimera._ui")
local M = {}

local DIFF_GROUPS = { ["+"] = "Added", ["-"] = "Removed", ["@"] = "ChimeraMuted" }
local namespace = api.nvim_create_namespace("chimera.panel")

---@type integer?
local buf
---@type chimera.Request?
local drawn

---@alias chimera.AddLines fun(text: string, group?: string)

---@param request chimera.Request
---@param add chimera.AddLines
local function describe_question(request, add)
  add(request.question, "Title")
  for number, choice in ipairs(request.choices or {}) do
    add(("%d. %s"):format(number, choice))
  end
  local free = request.kind == "question"
  local what = not request.choices and "{text}" or free and "{number or text}" or "{number}"
  add(":Chimera answer " .. what, "ChimeraMuted")
  if request.detail then
    add("\n" .. request.detail)
  end
end

---@param request chimera.Request
---@param add chimera.AddLines
local function describe_approval(request, add)
  add(request.command and "Run this command?" or request.title or "", "Title")
  if #(request.unsavedFiles or {}) > 0 then
    local names = vim.tbl_map(function(path)
      return vim.fn.fnamemodify(path, ":~:.")
    end, request.unsavedFiles)
    add("It will not see the unsaved edits in " .. table.concat(names, ", "), "ChimeraWarning")
  end
  local changes = request.changes or {}
  if request.command then
    add(request.command, "String")
  elseif #changes == 0 then
    add(vim.inspect(request.toolArgs))
  end
  for _, change in ipairs(changes) do
    if #changes > 1 then
      add(change.path, "Title")
    end
    for _, line in ipairs(vim.list_slice(ui.lines(change.diff), 3)) do
      add(line, DIFF_GROUPS[line:sub(1, 1)])
    end
  end
  add("\n" .. (request.reason or ""), "ChimeraMuted")
  for number, option in ipairs(request.options) do
    add(("%d. %s. %s"):format(number, option.title, option.detail or ""))
  end
  add(":Chimera answer {number} | deny {reason}", "ChimeraMuted")
end

---@param request chimera.Request
---@return integer
local function draw(request)
  if not (buf and api.nvim_buf_is_loaded(buf)) then
    buf, drawn = ui.scratch("request"), nil
    ui.map_answers(buf)
    vim.bo[buf].filetype = "chimera-request"
  end
  if drawn == request then
    return buf
  end
  drawn = request
  local lines, groups = {}, {}
  local describe = request.question and describe_question or describe_approval
  describe(request, function(text, group)
    -- A carriage return stays, as ^M: in a command it matters.
    for _, line in ipairs(vim.split(text, "\n", { plain = true })) do
      table.insert(lines, line)
      groups[#lines] = group
    end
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
  return { { allow, "allow" }, { "gr", "deny" }, is_edit and { "gd", "diff" } or nil }
end

---@return string
function M.bar()
  local request = state.requests[1]
  if not request then
    return ""
  end
  local title = request.question and "Question" or "Approve?"
  if #state.requests > 1 then
    title = ("%s 1/%d"):format(title, #state.requests)
  end
  if vim.fn.line("w$") < vim.fn.line("$") then
    title = title .. " ↓ more"
  end
  local keys = request.question and "" or ui.bar_keys(answer_keys(request))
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
  local chat = ui.window(transcript.buf)
  win = win
    or ui.split(shown, { win = chat or -1, split = "below", height = 2 }, {
      winbar = "%{%v:lua.require'chimera._requests.panel'.bar()%}",
      winfixheight = true,
      linebreak = request.question ~= nil,
    })
  vim.wo[win][0].linebreak = request.question ~= nil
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
  ui.show_end(transcript.buf)
end

---Brings the window in line with the open requests.
function M.update()
  local request = state.requests[1]
  diff.keep_only(request)
  if not request then
    local was_shown = ui.window(buf)
    ui.close(buf)
    if was_shown then
      ui.show_end(transcript.buf)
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
