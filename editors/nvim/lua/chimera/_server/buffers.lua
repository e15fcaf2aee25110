-- Edits, saves and reloads buffers for the server, and never prompts while doing so.
local api = vim.api
local versions = vim.lsp.util.buf_versions
local M = {}

---How each file looked on disk when the agent edited its clean buffer.
---@type table<integer, string>
local disk_at_edit = {}

---@param buf integer
---@return boolean
function M.is_file(buf)
  return api.nvim_buf_is_loaded(buf)
    and vim.bo[buf].buftype == ""
    and vim.startswith(api.nvim_buf_get_name(buf), "/")
end

---Neovim keeps the version when it reads a file again, so an edit of the old text would pass.
---@param buf integer
function M.note_read(buf)
  versions[buf] = api.nvim_buf_get_changedtick(buf)
end

---@param buf integer
---@return string
local function disk_stamp(buf)
  local stat = vim.uv.fs_stat(api.nvim_buf_get_name(buf))
  return stat and ("%d.%d %d"):format(stat.mtime.sec, stat.mtime.nsec, stat.size) or "missing"
end

---Runs an Ex command in the buffer with one of its options changed meanwhile.
---@param buf integer
---@param command string
---@param option string
---@param value boolean
local function run_with(buf, command, option, value)
  api.nvim_buf_call(buf, function()
    -- A global-local option that is unset reads as nil, and is unset again with "<".
    local before = api.nvim_get_option_value(option, { scope = "local" })
    vim.bo[option] = value
    vim.cmd("silent! " .. command)
    if before == nil then
      vim.cmd(("set %s<"):format(option))
    else
      vim.bo[option] = before
    end
  end)
end

---Reads a clean buffer's file again if it has changed.
---@param buf integer
local function refresh(buf)
  local stat = vim.uv.fs_stat(api.nvim_buf_get_name(buf))
  if vim.bo[buf].modified or not stat then
    return
  end
  if api.nvim_buf_get_offset(buf, api.nvim_buf_line_count(buf)) > 1 then
    -- 'autoread' would also reload a file that was only touched, and so close its document.
    local choose = api.nvim_create_autocmd("FileChangedShell", {
      buffer = buf,
      callback = function()
        vim.v.fcs_choice = vim.v.fcs_reason == "changed" and "reload" or ""
      end,
    })
    run_with(buf, "checktime " .. buf, "autoread", false)
    api.nvim_del_autocmd(choose)
  elseif stat.size > 2 then
    -- :checktime would prompt about a file that did not exist when its buffer was opened.
    run_with(buf, "edit", "autoread", true)
  end
end

---@param buf integer
local function end_undo_step(buf)
  api.nvim_buf_call(buf, function()
    vim.cmd("noautocmd let &l:undolevels = &l:undolevels")
  end)
end

---@param buf integer
---@param text string
---@return boolean
local function can_encode(buf, text)
  local encoding = vim.bo[buf].fileencoding
  return encoding == ""
    or encoding:find("^u[tc]") ~= nil
    or vim.iconv(vim.iconv(text, "utf-8", encoding) or "", encoding, "utf-8") == text
end

---@param buf integer
---@param change lsp.TextDocumentEdit
---@return string? reason
local function refusal(buf, change)
  if not api.nvim_buf_is_loaded(buf) then
    return "the buffer was closed"
  elseif versions[buf] > (change.textDocument.version or math.huge) then
    return "the buffer has changed"
  elseif not vim.bo[buf].modifiable then
    return "the buffer is not modifiable"
  end
  for _, edit in ipairs(change.edits) do
    if not can_encode(buf, edit.newText) then
      return ("the file's encoding, %s, cannot hold the new text"):format(vim.bo[buf].fileencoding)
    end
  end
  if not vim.bo[buf].modified then
    local lines = api.nvim_buf_get_lines(buf, 0, -1, true)
    refresh(buf)
    if not vim.deep_equal(lines, api.nvim_buf_get_lines(buf, 0, -1, true)) then
      return "the file has changed on disk"
    end
    disk_at_edit[buf] = disk_stamp(buf)
  end
end

---Unlike Neovim's own handler, this says so when it skips an edit, and makes it one undo step.
---@param params lsp.ApplyWorkspaceEditParams
---@return lsp.ApplyWorkspaceEditResult
function M.apply(params)
  local changes = params.edit.documentChanges or {} --[[@as lsp.TextDocumentEdit[] ]]
  for uri, edits in pairs(params.edit.changes or {}) do
    table.insert(changes, { textDocument = { uri = uri }, edits = edits })
  end
  for _, change in ipairs(changes) do
    local reason = refusal(vim.uri_to_bufnr(change.textDocument.uri), change)
    if reason then
      return { applied = false, failureReason = reason }
    end
  end
  for _, change in ipairs(changes) do
    local buf = vim.uri_to_bufnr(change.textDocument.uri)
    -- Changing a 'readonly' buffer stops the editor for a second, to show a warning.
    local readonly = vim.bo[buf].readonly
    vim.bo[buf].readonly = false
    end_undo_step(buf)
    vim.lsp.util.apply_text_edits(change.edits, buf, "utf-8")
    end_undo_step(buf)
    vim.bo[buf].readonly = readonly
    vim.bo[buf].buflisted = true
  end
  return { applied = true }
end

---@param params { uri: string, version: integer }
---@return { saved: boolean }
function M.save(params)
  local buf = vim.uri_to_bufnr(params.uri)
  if not api.nvim_buf_is_loaded(buf) or versions[buf] > params.version then
    return { saved = false }
  end
  if not vim.bo[buf].readonly and disk_at_edit[buf] == disk_stamp(buf) then
    -- Without the bang, a file that was only touched would bring up a prompt.
    run_with(buf, "lockmarks update!", "fixendofline", false)
  end
  return { saved = not vim.bo[buf].modified }
end

---@param params { uri: string }
---@return { reloaded: boolean }
function M.reload(params)
  local buf = vim.uri_to_bufnr(params.uri)
  local clean = api.nvim_buf_is_loaded(buf) and not vim.bo[buf].modified
  if clean then
    refresh(buf)
  end
  return { reloaded = clean }
end

return M
