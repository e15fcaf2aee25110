-- Spells out the characters that could hide or rearrange text that is about to be approved.
-- Neovim does so for ASCII's control characters, but for only some of the others.
local M = {}

-- stylua: ignore
local RANGES = {
  { 0x80, 0xa0 }, { 0xad, 0xad }, { 0x34f, 0x34f }, { 0x600, 0x605 }, { 0x61c, 0x61c },
  { 0x6dd, 0x6dd }, { 0x70f, 0x70f }, { 0x890, 0x891 }, { 0x8e2, 0x8e2 }, { 0x115f, 0x1160 },
  { 0x1680, 0x1680 }, { 0x17b4, 0x17b5 }, { 0x180b, 0x180f }, { 0x2000, 0x200f },
  { 0x2028, 0x202f }, { 0x205f, 0x206f }, { 0x2800, 0x2800 }, { 0x3000, 0x3000 },
  { 0x3164, 0x3164 }, { 0xe000, 0xf8ff }, { 0xfe00, 0xfe0f }, { 0xfeff, 0xfeff },
  { 0xffa0, 0xffa0 }, { 0xfff0, 0xfffb }, { 0x110bd, 0x110bd }, { 0x110cd, 0x110cd },
  { 0x13430, 0x1343f }, { 0x1bca0, 0x1bca3 }, { 0x1d173, 0x1d17a }, { 0xe0000, 0x10ffff },
}
local EMOJI_SELECTOR = 0xfe0f

---@param character string Of two bytes or more.
---@return integer
local function code_of(character)
  local code = character:byte() % 2 ^ (7 - #character)
  for index = 2, #character do
    code = code * 64 + character:byte(index) % 64
  end
  return math.floor(code)
end

---@param code integer
---@return boolean
local function is_unseen(code)
  for _, range in ipairs(RANGES) do
    if code <= range[2] then
      return code >= range[1]
    end
  end
  return false
end

---@param text string
---@return string
function M.spelt(text)
  local emoji_end
  local spelt = text:gsub("()([\194-\244][\128-\191]+)", function(at, character)
    local code = code_of(character)
    if code >= 0x2100 and code <= 0x2bff or code >= 0x1f000 and code <= 0x1faff then
      emoji_end = at + #character
    end
    if is_unseen(code) and not (code == EMOJI_SELECTOR and at == emoji_end) then
      return ("<%04x>"):format(code)
    end
  end)
  return spelt
end

---@param win integer
function M.highlight(win)
  vim.fn.matchadd("ChimeraWarning", [[<\x\{4,6}>]], 20, -1, { window = win })
end

return M
