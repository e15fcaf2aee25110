-- Prompts that did not reach the model go back to their own session's box, with what they carried.
local context = require("chimera._chat.context")
local input = require("chimera._chat.input")
local state = require("chimera._state")
local M = {}

---What went with each prompt, by its text: the server gives back only that.
---@type table<string, chimera.Context[]>
local carried = {}
---By session, until it is in view.
---@type table<string, string[]>
local held = {}

---@param text string
---@param items chimera.Context[]
function M.remember(text, items)
  carried[text] = items
end

---@param text string
function M.restore(text)
  context.give_back(carried[text] or {})
  carried[text] = nil
  input.restore(text)
end

---@param id string The session's.
---@param texts string[]
function M.give_back(id, texts)
  held[id] = vim.list_extend(held[id] or {}, texts)
  if id == state.session then
    vim.iter(held[id]):rev():each(M.restore)
    held[id] = nil
  end
end

return M
