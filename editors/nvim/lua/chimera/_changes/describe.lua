-- A change, or several, in a line.
local ui = require("chimera._ui")
local M = {}

local LETTERS = { create = "A", edit = "M", delete = "D" }

---@param changes (chimera.Change|chimera.ChangeSummary)[]
---@return string
function M.total(changes)
  local added, removed = 0, 0
  for _, change in ipairs(changes) do
    added, removed = added + change.added, removed + change.removed
  end
  return ("%s +%d -%d"):format(ui.counted(#changes, "file"), added, removed)
end

---@param change chimera.Change|chimera.ChangeSummary
---@param label string
---@return string
function M.file(change, label)
  local facts = vim.tbl_filter(function(fact)
    return fact ~= false
  end, {
    change.binary and "binary" or false,
    change.link and "link" or false,
    change.movedFrom and "moved from " .. change.movedFrom or false,
    change.mode and ("mode %s → %s"):format(change.mode.before, change.mode.after) or false,
    change.duringCommand and "during a command" or false,
  })
  local line = ("%s %s +%d -%d"):format(LETTERS[change.kind], label, change.added, change.removed)
  line = facts[1] and ("%s (%s)"):format(line, table.concat(facts, ", ")) or line
  return vim.fn.strtrans(require("chimera._unseen").spelt(line))
end

return M
