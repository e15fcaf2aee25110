-- A proposed edit in diff mode, a tab page for each file, where hunks can be rejected.
local api = vim.api
local ui = require("chimera._ui")
local M = {}

local namespace = api.nvim_create_namespace("chimera.diff")

---@class chimera.Review
---@field request chimera.Request
---@field rejected table<integer, boolean> By hunk index.
---@field buffers integer[]
---@field origin integer The window to go back to.

---@type chimera.Review?
local review

---The hunk's first and last line on one side, from 1. Where it has none, the line above.
---@param hunk chimera.Hunk
---@param proposed boolean
---@return integer, integer
local function span(hunk, proposed)
  local start = proposed and hunk.newStart or hunk.oldStart
  local count = proposed and hunk.newLines or hunk.oldLines
  return math.max(1, start + math.min(count, 1)), math.max(1, start + count)
end

---@param buf integer
---@param change chimera.Change
local function mark_hunks(buf, change)
  api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  for number, hunk in ipairs(change.hunks) do
    local rejected = assert(review).rejected[hunk.index]
    local first, last = span(hunk, true)
    local label = (" %s %d/%d "):format(rejected and "✗ rejected" or "✓", number, #change.hunks)
    api.nvim_buf_set_extmark(buf, namespace, first - 1, 0, {
      virt_text = { { label, rejected and "DiagnosticError" or "DiagnosticOk" } },
      virt_text_pos = "eol_right_align",
      sign_text = rejected and "✗" or "✓",
      sign_hl_group = rejected and "DiagnosticError" or "DiagnosticOk",
      end_row = last - 1,
      end_col = #api.nvim_buf_get_lines(buf, last - 1, last, true)[1],
      hl_group = rejected and hunk.newLines > 0 and "ChimeraRejected" or nil,
    })
  end
end

---@param change chimera.Change
---@param proposed boolean
---@return chimera.Hunk?
local function nearest_hunk(change, proposed)
  local line, nearest, least = vim.fn.line("."), nil, math.huge
  for _, hunk in ipairs(change.hunks) do
    local first, last = span(hunk, proposed)
    local distance = math.max(first - line, line - last, 0)
    if distance < least then
      nearest, least = hunk, distance
    end
  end
  return nearest
end

local function close()
  local open = assert(review)
  if M.is_current() and api.nvim_win_is_valid(open.origin) then
    api.nvim_set_current_win(open.origin)
  end
  for _, buf in ipairs(open.buffers) do
    pcall(api.nvim_buf_delete, buf, { force = true })
  end
  open.buffers = {}
end

---@param name string
---@param change chimera.Change
---@param text? string
---@return integer
local function side(name, change, text)
  local buf = ui.scratch(name .. "/" .. change.path)
  table.insert(assert(review).buffers, buf)
  ui.set_lines(buf, 0, -1, ui.lines(text or ""))
  vim.bo[buf].bufhidden = "wipe"
  -- Highlighting only: with a 'filetype', linters and language servers would take it for a file.
  local filetype = vim.filetype.match({ filename = change.path, buf = buf })
  if
    filetype and not pcall(vim.treesitter.start, buf, vim.treesitter.language.get_lang(filetype))
  then
    vim.bo[buf].syntax = filetype
  end
  ui.map_answers(buf)
  vim.keymap.set("n", "q", close, { buffer = buf, nowait = true })
  api.nvim_create_autocmd("BufWipeout", {
    buffer = buf,
    callback = vim.schedule_wrap(function()
      if review and vim.list_contains(review.buffers, buf) then
        close()
      end
    end),
  })
  return buf
end

---@param change chimera.Change
---@return integer window
local function open_tab(change)
  local before, after = side("before", change, change.before), side("after", change, change.after)
  for buf, proposed in pairs({ [before] = false, [after] = true }) do
    vim.keymap.set("n", "x", function()
      local hunk, rejected = nearest_hunk(change, proposed), assert(review).rejected
      if hunk then
        rejected[hunk.index] = not rejected[hunk.index]
        mark_hunks(after, change)
      end
    end, { buffer = buf, desc = "Reject or accept this hunk" })
  end
  vim.cmd("tab sbuffer " .. before)
  local left = api.nvim_get_current_win()
  local right = api.nvim_open_win(after, true, { split = "right" })
  local bars = {
    [left] = (" %s%%<%%="):format(ui.bar_text(change.path))
      .. ui.bar_keys({ { "]c", "next" }, { "q", "back" } }),
    [right] = ui.bar_keys({
      { "ga", "allow" },
      { "gr", "deny" },
      { "x", "reject hunk" },
      { "gA", "always" },
    }) .. "%<",
  }
  for win, bar in pairs(bars) do
    vim.fn.win_execute(win, "diffthis")
    vim.wo[win][0].winbar = bar
    vim.wo[win][0].wrap = true
    vim.wo[win][0].conceallevel = 0
  end
  mark_hunks(after, change)
  if change.hunks[1] then
    api.nvim_win_set_cursor(right, { (span(change.hunks[1], true)), 0 })
  end
  return right
end

---@return boolean
function M.is_current()
  return review ~= nil and vim.iter(review.buffers):any(ui.window)
end

---@param request chimera.Request
function M.open(request)
  if review then
    close()
  end
  local rejected = review and review.request == request and review.rejected or {}
  review =
    { request = request, rejected = rejected, buffers = {}, origin = api.nvim_get_current_win() }
  api.nvim_set_current_win(vim.tbl_map(open_tab, request.changes)[1])
end

---Closes the view if it shows any other request than this.
---@param request? chimera.Request
function M.keep_only(request)
  if review and review.request ~= request and vim.fn.getcmdwintype() == "" then
    close()
    review = nil
  end
end

---The indexes of the hunks to accept, or nil if none was rejected.
---@param request chimera.Request
---@return integer[]?
function M.accepted(request)
  if not (review and review.request == request and vim.tbl_contains(review.rejected, true)) then
    return nil
  end
  local accepted = {}
  for _, change in ipairs(request.changes) do
    for _, hunk in ipairs(change.hunks) do
      if not review.rejected[hunk.index] then
        table.insert(accepted, hunk.index)
      end
    end
  end
  return accepted
end

return M
