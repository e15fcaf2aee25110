-- Lists a review's findings. The server shows them as diagnostics itself.
local chat = require("chimera._chat")
local ui = require("chimera._ui")
local M = {}

---@param result { status: string, findings?: table[], error?: string }
function M.show(result)
  if result.status == "cancelled" then
    return ui.notify("The review was stopped.")
  elseif result.status ~= "completed" then
    return chat.fail(result.error or "The review reached a limit.")
  end
  local items = vim.tbl_map(function(finding)
    return {
      filename = finding.uri and vim.uri_to_fname(finding.uri) or finding.path,
      lnum = finding.range and finding.range.start.line + 1 or finding.line,
      text = finding.message,
    }
  end, result.findings or {})
  if #items == 0 then
    return ui.notify("The review found nothing.")
  end
  vim.fn.setqflist({}, " ", { title = "Chimera review", items = items })
  ui.notify(("%d finding%s. :copen lists them."):format(#items, #items == 1 and "" or "s"))
end

return M
