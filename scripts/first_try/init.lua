-- The whole configuration of the Neovim that `scripts/try nvim` starts.

---@type {client: string, config: table, prompt: string, allow_all: boolean}
local plan = vim.json.decode(vim.env.CHIMERA_TRY)

vim.opt.runtimepath:prepend(plan.client)
vim.o.number = true
vim.g.chimera = plan.config

---@param event string
---@param callback fun(data: table)
local function on(event, callback)
  vim.api.nvim_create_autocmd("User", {
    pattern = event,
    callback = function(args)
      vim.schedule(function()
        callback(args.data)
      end)
    end,
  })
end

vim.api.nvim_create_autocmd("VimEnter", {
  callback = vim.schedule_wrap(function()
    vim.cmd.Chimera({ args = { "ask", plan.prompt } })
    vim.notify("A model that runs on a CPU can take minutes to begin its reply.")
  end),
})

if plan.allow_all then
  on("ChimeraRequest", function(request)
    local answer = request.question and "Nobody is here to answer. Decide for yourself." or nil
    require("chimera").respond({ requestId = request.requestId, approved = true, answer = answer })
  end)
  on("ChimeraTurnEnd", function()
    vim.cmd("qall!")
  end)
else
  on("ChimeraTurnEnd", function()
    vim.notify("Go on with :Chimera ask, or leave with :qa to have the fix checked.")
  end)
end
