-- The diff of an approval, where hunks and files can be left out.
local View = require("chimera._changes.view")
local describe = require("chimera._changes.describe")
local ui = require("chimera._ui")
local M = {}

---@type chimera.DiffView?
local view
---@type chimera.Request?
local viewed
---@type table<chimera.Hunk, true?>
local rejected = {}

---@param change chimera.Change
---@param hunk? chimera.Hunk
local function toggle(change, hunk)
  local hunks = hunk and { hunk } or change.hunks
  local rejects = vim.iter(hunks):any(function(each)
    return not rejected[each]
  end)
  for _, each in ipairs(hunks) do
    rejected[each] = rejects or nil
  end
  assert(view):mark()
end

---@return boolean
function M.is_current()
  return view ~= nil and view:is_current()
end

---@param request chimera.Request
function M.open(request)
  if view then
    view:close()
  end
  viewed, rejected = request, viewed == request and rejected or {}
  view = View.open({
    name = "proposal",
    title = ("%s %s"):format(request.heading, describe.total(request.changes)),
    changes = request.changes,
    notes = {},
    off = "rejected",
    is_off = function(_, hunk)
      return rejected[hunk] == true
    end,
    toggle = toggle,
    hints = { { "ga", "allow" }, { "gr", "deny" }, { "x", "reject hunk" }, { "X", "file" } },
    map = ui.map_answers,
  })
end

---Closes the view if it shows any other request than this.
---@param request? chimera.Request
function M.keep_only(request)
  if view and viewed ~= request and vim.fn.getcmdwintype() == "" then
    view:close()
    view = nil
  end
end

---The part to accept, or nil if nothing was rejected.
---@param request chimera.Request
---@return { uri: string, hunks: integer[] }[]?
function M.accepted(request)
  if viewed ~= request or not next(rejected) then
    return nil
  end
  local files = {}
  for _, change in ipairs(request.changes) do
    local hunks = {}
    for _, hunk in ipairs(change.hunks) do
      if not rejected[hunk] then
        table.insert(hunks, hunk.index)
      end
    end
    if hunks[1] then
      table.insert(files, { uri = change.uri, hunks = hunks })
    end
  end
  return files
end

return M
