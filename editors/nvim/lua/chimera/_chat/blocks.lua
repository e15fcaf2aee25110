-- The conversation's buffer: a list of blocks, of which only those that change are rewritten.
local api = vim.api
local ui = require("chimera._ui")
local M = {}

---@class chimera.Block
---@field kind string
---@field enter? fun(offset: integer) What <CR> does on its line at that offset, from 0.
---@field row? integer Its first line, from 0.
---@field size? integer
---@field gap? integer How many blank lines are above it.

---The kinds that follow one another with no blank line between them.
local ROWS = { calls = true, thinking = true }

---@type integer?
M.buf = nil
---@type chimera.Block[]
local blocks = {}

---@return integer
function M.buffer()
  if not (M.buf and api.nvim_buf_is_loaded(M.buf)) then
    M.buf, blocks = ui.scratch("chat"), {}
    require("chimera._chat.keys").map_conversation(M.buf)
    -- What a wrapped line hangs under: icons, bullets and numbers.
    vim.bo[M.buf].formatlistpat = [[^\s*\%([-*·▲■┊●✓✗⊘☐▶☑»↳] \|\d\+\. \)\+]]
    vim.bo[M.buf].filetype = "chimera"
  end
  return M.buf
end

---@param win integer
function M.scroll_to_end(win)
  api.nvim_win_set_cursor(win, { api.nvim_buf_line_count(M.buffer()), vim.v.maxcol - 1 })
end

---Changes the buffer. A window whose cursor is on the last line follows the new text.
---@param change fun(buf: integer)
local function edit(change)
  local buf = M.buffer()
  local last = api.nvim_buf_line_count(buf)
  local following = vim.tbl_filter(function(win)
    local selecting = win == api.nvim_get_current_win() and vim.fn.mode() ~= "n"
    return not selecting and api.nvim_win_get_cursor(win)[1] == last
  end, vim.fn.win_findbuf(buf))
  vim.bo[buf].modifiable = true
  change(buf)
  vim.bo[buf].modifiable = false
  vim.iter(following):each(M.scroll_to_end)
end

---@param block? chimera.Block
---@return integer?
local function index_of(block)
  M.buffer()
  for index = block and #blocks or 0, 1, -1 do
    if blocks[index] == block then
      return index
    end
  end
end

---@param first integer
---@param lines integer
local function shift(first, lines)
  for index = first, #blocks do
    blocks[index].row = blocks[index].row + lines
  end
end

---Gives a block the blank line, or none, that suits what is above it.
---@param buf integer
---@param index integer
local function space(buf, index)
  local block, above = blocks[index], blocks[index - 1]
  if not block then
    return
  end
  local top = block.row - block.gap
  local joined = not above
    or above.kind == "speaker"
    or block.kind == "attached"
    or ROWS[above.kind] and ROWS[block.kind]
    or api.nvim_buf_get_lines(buf, top - 1, top, true)[1] == ""
  local gap = joined and 0 or 1
  if gap ~= block.gap then
    api.nvim_buf_set_lines(buf, top, block.row, true, joined and {} or { "" })
    shift(index, gap - block.gap)
    block.gap = gap
  end
end

---The newest block. The queue, which stays at the bottom, does not count.
---@return chimera.Block?
function M.last()
  M.buffer()
  local last = blocks[#blocks]
  return last and last.kind == "queue" and blocks[#blocks - 1] or last
end

---@param block chimera.Block
---@param lines string[]
---@return chimera.Block
function M.add(block, lines)
  edit(function(buf)
    local last = blocks[#blocks]
    local index = #blocks + (last and last.kind == "queue" and 0 or 1)
    local above = blocks[index - 1]
    block.row, block.size, block.gap = above and above.row + above.size or 0, #lines, 0
    api.nvim_buf_set_lines(buf, block.row, last and block.row or -1, true, lines)
    table.insert(blocks, index, block)
    shift(index + 1, #lines)
    space(buf, index)
    space(buf, index + 1)
  end)
  return block
end

---@param block chimera.Block
---@param lines string[]
function M.rewrite(block, lines)
  local index = index_of(block)
  if index then
    edit(function(buf)
      api.nvim_buf_set_lines(buf, block.row, block.row + block.size, true, lines)
    end)
    shift(index + 1, #lines - block.size)
    block.size = #lines
  end
end

---Continues the block's last line.
---@param block chimera.Block
---@param lines string[]
---@return string before What that line held.
function M.append(block, lines)
  local index, row, open_line = assert(index_of(block)), block.row + block.size - 1, ""
  edit(function(buf)
    open_line = api.nvim_buf_get_lines(buf, row, row + 1, true)[1]
    api.nvim_buf_set_text(buf, row, #open_line, row, #open_line, lines)
  end)
  shift(index + 1, #lines - 1)
  block.size = block.size + #lines - 1
  return open_line
end

---@param block? chimera.Block
function M.remove(block)
  local index = index_of(block)
  if block and index then
    edit(function(buf)
      api.nvim_buf_set_lines(buf, block.row - block.gap, block.row + block.size, true, {})
      table.remove(blocks, index)
      shift(index, -block.gap - block.size)
      space(buf, index)
    end)
  end
end

function M.clear()
  ui.set_lines(M.buffer(), 0, -1, {})
  blocks = {}
end

---The blocks that begin at or above a line, which counts from 0, the nearest first.
---@param row? integer By default the last.
---@return Iter
function M.upwards(row)
  M.buffer()
  return vim.iter(blocks):rev():filter(function(block)
    return block.row <= (row or math.huge)
  end)
end

---@param block chimera.Block
---@return string[]
function M.lines(block)
  return api.nvim_buf_get_lines(M.buffer(), block.row, block.row + block.size, true)
end

---Shows or hides a block's details, and keeps the cursor on the line that they belong to.
---@param block chimera.Block
---@param lines string[]
---@param offset integer
function M.unfold(block, lines, offset)
  M.rewrite(block, lines)
  api.nvim_win_set_cursor(0, { block.row + offset + 1, 0 })
end

---A header, with its details in a gutter below.
---@param header string
---@param details string[]
---@return string[]
function M.with_details(header, details)
  local lines = { header }
  for _, line in ipairs(details) do
    table.insert(lines, "┊ " .. line)
  end
  return lines
end

return M
