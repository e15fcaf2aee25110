local M = {}

---@class chimera.Config
---@field cmd? string[] The server's command.
---@field settings? table The server's settings, spelt as in config.toml.
---@field autostart? boolean Start the server with the first file, not the first command.
---@field width? number The chat's width in columns, or below 1 as a share of the screen.

local TYPES = { cmd = "table", settings = "table", autostart = "boolean", width = "number" }

---What setup() was given.
---@type any
M.options = nil

---@param key any
---@param value any
---@return string?
local function fault(key, value)
  if not TYPES[key] then
    return ("Unknown option '%s'. The options are autostart, cmd, settings and width."):format(key)
  elseif key == "cmd" then
    local valid = vim.islist(value)
      and #value > 0
      and vim.iter(value):all(function(word)
        return type(word) == "string"
      end)
    return not valid and "The option 'cmd' must be a list of words, such as { 'chimera-lsp' }."
      or nil
  elseif type(value) ~= TYPES[key] then
    return ("The option '%s' must be a %s."):format(key, TYPES[key])
  end
end

---The valid options over the defaults, and what is wrong with the others.
---@return chimera.Config, string[]
function M.get()
  local config, problems = { settings = {}, autostart = true, width = 0.4 }, {}
  for _, layer in ipairs({ vim.g.chimera or {}, M.options or {} }) do
    if type(layer) ~= "table" then
      table.insert(problems, "vim.g.chimera and the argument of setup() must be tables.")
      layer = {}
    end
    for key, value in pairs(layer) do
      local problem = fault(key, value)
      if problem then
        table.insert(problems, problem)
      elseif key == "settings" then
        config.settings = vim.tbl_deep_extend("force", config.settings, value)
      else
        config[key] = value
      end
    end
  end
  return config, problems
end

---The server's command, and what to do if it cannot be run.
---@return string[], string?
function M.command()
  local cmd = M.get().cmd
  if not cmd then
    local found, installed = pcall(require, "chimera.installed")
    cmd = found and installed or { "chimera-lsp" }
  end
  cmd = vim.list_extend({ (cmd[1]:gsub("^~/", vim.fs.normalize("~") .. "/")) }, cmd, 2)
  if vim.fn.executable(cmd[1]) == 0 then
    return cmd,
      ("The server '%s' was not found. "):format(cmd[1])
        .. "Install the Python package chimera-lsp and run `chimera-lsp setup nvim`, "
        .. "or set vim.g.chimera = { cmd = { '/path/to/chimera-lsp' } }."
  end
  cmd[1] = vim.fn.exepath(cmd[1])
  return cmd
end

return M
