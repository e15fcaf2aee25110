-- The hunks of a review as a quickfix list.
local ui = require("chimera._ui")
local M = {}

local list_id = 0

---Where the hunk begins in the file, from 0, given the hunks above it that were reverted.
---@param change chimera.Change
---@param hunk chimera.Hunk
---@return integer
function M.line_of(change, hunk)
  local line = hunk.newStart
  for _, above in ipairs(vim.list_slice(change.hunks, 1, hunk.index)) do
    line = line + (above.undone and above.oldLines - above.newLines or 0)
  end
  return line
end

---A deleted or binary file has no text to go to, so its entry opens its diff.
---@param change chimera.Change
---@return integer
local function buffer_of(change)
  if change.kind ~= "delete" and not change.binary then
    return vim.uri_to_bufnr(change.uri)
  end
  local name = "diff/" .. change.path
  local buf = ui.named(name) or ui.scratch(name)
  ui.set_lines(buf, 0, -1, ui.lines(change.diff))
  vim.bo[buf].syntax = "diff"
  return buf
end

---@param changes chimera.Change[]
---@param is_new boolean False only brings the last list up to date.
function M.fill(changes, is_new)
  local items = {}
  for _, change in ipairs(changes) do
    local before, after = ui.lines(change.before or ""), ui.lines(change.after or "")
    local buf = not change.undone and buffer_of(change)
    for _, hunk in ipairs(change.hunks) do
      if not hunk.undone then
        local first = hunk.newLines > 0 and after[hunk.newStart + 1] or before[hunk.oldStart + 1]
        table.insert(items, {
          bufnr = buf,
          module = change.path,
          lnum = M.line_of(change, hunk) + 1,
          text = ("+%d -%d %s"):format(hunk.newLines, hunk.oldLines, ui.one_line(first or "", 200)),
        })
      end
    end
  end
  if is_new then
    vim.fn.setqflist({}, " ", { title = "Chimera changes", items = items })
    list_id = vim.fn.getqflist({ id = 0 }).id
  else
    vim.fn.setqflist({}, "r", { id = list_id, items = items })
  end
end

return M
