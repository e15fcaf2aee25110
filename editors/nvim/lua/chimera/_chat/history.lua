-- The prompts that were sent, to bring one back. ShaDa keeps the latest for the next Neovim.
local M = {}

-- By default ShaDa drops a variable of over 10 KiB.
local KEPT_BYTES, MOST = 8000, 200

---The oldest first.
---@type string[]
local prompts = vim.tbl_filter(function(prompt)
  return type(prompt) == "string"
end, vim.islist(vim.g.CHIMERA_PROMPTS) and vim.g.CHIMERA_PROMPTS or {})
---How far back the box is, with what was typed at each place. 0 is the new prompt.
local depth, drafts = 0, {}

---@param text string
function M.add(text)
  prompts = vim.tbl_filter(function(prompt)
    return prompt ~= text
  end, vim.list_slice(prompts, math.max(1, #prompts - MOST)))
  table.insert(prompts, text)
  local kept, room = {}, KEPT_BYTES
  for prompt in vim.iter(prompts):rev() do
    if #prompt < room then
      table.insert(kept, 1, prompt)
      room = room - #prompt - 3
    end
  end
  vim.g.CHIMERA_PROMPTS = kept
  depth, drafts = 0, {}
end

---@param steps integer 1 for an older prompt, -1 for a newer.
---@param typed string What the box holds, which comes back with its place.
---@return string?
function M.move(steps, typed)
  if depth + steps < 0 or depth + steps > #prompts then
    return nil
  end
  drafts[depth], depth = typed, depth + steps
  return drafts[depth] or prompts[#prompts + 1 - depth]
end

return M
