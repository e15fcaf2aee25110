-- :Document allows the agent's edits to the current file, and leaves other requests to you.
-- Each turn's changed files go in the quickfix list.
local chimera = require("chimera")
local allowed_uri

vim.api.nvim_create_user_command("Document", function()
  allowed_uri = vim.uri_from_bufnr(0)
  chimera.ask("Add the missing docstrings to this file.", { open = false })
end, {})

vim.api.nvim_create_autocmd("User", {
  pattern = "ChimeraRequest",
  callback = function(event)
    local changes = event.data.changes or {}
    if #changes == 1 and changes[1].uri == allowed_uri then
      chimera.respond({ requestId = event.data.requestId, approved = true })
    end
  end,
})

vim.api.nvim_create_autocmd("User", {
  pattern = "ChimeraTurnEnd",
  callback = function(event)
    allowed_uri = nil
    vim.fn.setqflist(vim.tbl_map(function(path)
      return { filename = path, lnum = 1, text = "changed by the agent" }
    end, event.data.changedFiles))
  end,
})

vim.keymap.set("n", "<Leader>u", function()
  chimera.execute("chimera.undo")
end)
