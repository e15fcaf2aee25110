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

---@return integer
function M.buffer()
  if not (M.buf and api.nvim_buf_is_loaded(M.buf)) then
    M.buf = ui.scratch("prompt", true)
    require("chimera._chat.keys").map_prompt(M.buf)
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

---@param text string
function M.set(text)
  local lines = vim.split(text, "\n", { plain = true })
  api.nvim_buf_set_lines(M.buffer(), 0, -1, true, lines)
  local win = ui.window(M.buf)
  if win then
    api.nvim_win_set_cursor(win, { #lines, vim.v.maxcol - 1 })
  end
  -- Text that was not typed opens no menu.
  completed = word_to_complete()
end

---Gives back a prompt that was not sent, above whatever has been typed since.
---@param text string
function M.restore(text)
  if text == "" then
    return
  elseif M.text() == "" then
    return M.set(text)
  end
  api.nvim_buf_set_lines(M.buffer(), 0, 0, true, ui.lines(text))
end

return M
