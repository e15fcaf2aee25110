-- The buffer in which prompts are written, with its completion.
local api = vim.api
local server = require("chimera._server")
local ui = require("chimera._ui")
local M = {}

---@type integer?
M.buf = nil

---The @file or /command that ends at the cursor.
---@return string?
local function word_to_complete()
  if api.nvim_get_current_buf() ~= M.buf or vim.fn.mode() ~= "i" then
    return nil
  end
  local row, column = unpack(api.nvim_win_get_cursor(0))
  local before = api.nvim_get_current_line():sub(1, column)
  return (" " .. before):match("%s(@%S*)$") or row == 1 and before:match("^/%S*$") or nil
end

---@type string?
local completed

local function complete()
  local word = word_to_complete()
  if word == completed or vim.fn.complete_info({ "selected" }).selected >= 0 then
    return
  end
  completed = word
  if not word then
    return
  end
  server.execute("chimera.complete", { prefix = word }, function(_, found)
    if found and word_to_complete() == word then
      local items = vim.tbl_map(function(item)
        return { word = item.text, menu = ui.one_line(item.detail or "", 40), equal = 1 }
      end, found)
      vim.fn.complete(vim.fn.col(".") - #word, items)
    end
  end)
end

---@param buf integer
local function map_keys(buf)
  local send = "<Cmd>lua require('chimera._chat').submit()<CR>"
  vim.keymap.set("n", "<CR>", send, { buffer = buf })
  vim.keymap.set("i", "<CR>", function()
    return vim.fn.complete_info({ "selected" }).selected >= 0 and "<C-y>" or send
  end, { buffer = buf, expr = true })
  vim.keymap.set("i", "<S-CR>", "<CR>", { buffer = buf })
  vim.keymap.set("i", "<C-j>", "<CR>", { buffer = buf })
  vim.keymap.set("i", "<Tab>", function()
    return vim.fn.pumvisible() == 1 and "<C-n>" or "<Tab>"
  end, { buffer = buf, expr = true })
  vim.keymap.set({ "n", "i" }, "<C-c>", function()
    return next(require("chimera._state").turns) and "<Cmd>Chimera stop<CR>" or "<C-c>"
  end, { buffer = buf, expr = true })
  vim.keymap.set("n", "q", "<Cmd>Chimera toggle<CR>", { buffer = buf, nowait = true })
  ui.map_answers(buf)
end

---@return integer
function M.buffer()
  if not (M.buf and api.nvim_buf_is_loaded(M.buf)) then
    M.buf = ui.scratch("prompt", true)
    map_keys(M.buf)
    vim.bo[M.buf].completeopt = "menuone,noselect"
    vim.bo[M.buf].textwidth = 0
    vim.bo[M.buf].filetype = "chimera-prompt"
    api.nvim_create_autocmd({ "TextChangedI", "TextChangedP" }, {
      buffer = M.buf,
      callback = complete,
    })
  end
  return M.buf
end

---@return string
function M.text()
  return vim.trim(table.concat(api.nvim_buf_get_lines(M.buffer(), 0, -1, true), "\n"))
end

function M.clear()
  api.nvim_buf_set_lines(M.buffer(), 0, -1, true, {})
end

---Gives back a prompt that could not be sent, above whatever has been typed since.
---@param text string
function M.restore(text)
  api.nvim_buf_set_lines(M.buffer(), 0, M.text() == "" and -1 or 0, true, ui.lines(text))
  local win = ui.window(M.buf)
  if win then
    api.nvim_win_set_cursor(win, { api.nvim_buf_line_count(M.buffer()), vim.v.maxcol - 1 })
  end
end

return M
