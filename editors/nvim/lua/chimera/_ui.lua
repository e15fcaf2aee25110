-- What the chat, the request panel and the diff view share.
local api = vim.api
local M = {}

for group, link in pairs({
  ChimeraUser = "Special",
  ChimeraAgent = "Title",
  ChimeraMuted = "Comment",
  ChimeraKey = "Special",
  ChimeraRequest = "DiagnosticWarn",
  ChimeraWarning = "DiagnosticWarn",
  ChimeraError = "DiagnosticError",
  ChimeraRejected = "DiagnosticDeprecated",
}) do
  api.nvim_set_hl(0, group, { link = link, default = true })
end

---@param text string
---@return string[]
function M.lines(text)
  return vim.split((text:gsub("\r\n", "\n"):gsub("\n$", "")), "\n", { plain = true })
end

---@param text string
---@param width integer
---@return string
function M.one_line(text, width)
  local line = vim.trim(text:sub(1, 4 * width + 400)):gsub("[%s%z]+", " ")
  line = vim.fn.strtrans(require("chimera._unseen").spelt(line))
  if api.nvim_strwidth(line) <= width then
    return line
  end
  line = vim.fn.strcharpart(line, 0, width)
  while line ~= "" and api.nvim_strwidth(line) >= width do
    line = vim.fn.strcharpart(line, 0, vim.fn.strchars(line) - 1)
  end
  return line .. "…"
end

---@param number integer
---@param noun string
---@return string
function M.counted(number, noun)
  return ("%d %s%s"):format(number, noun, number == 1 and "" or "s")
end

---Text for a window bar, where a % would start an expression.
---@param text string
---@return string
function M.bar_text(text)
  return (M.one_line(text, 200):gsub("%%", "%%%%"))
end

---@param hints [string, string][] Each a key and what it does.
---@param room? integer The columns to fill. The hints that do not fit are left off.
---@return string
function M.bar_keys(hints, room)
  local bar = ""
  for _, hint in ipairs(hints) do
    room = (room or math.huge) - #hint[1] - #hint[2] - 3
    if room >= 0 or bar == "" then
      bar = bar .. ("%%#ChimeraKey# %s%%#ChimeraMuted# %s %%*"):format(hint[1], hint[2])
    end
  end
  return bar
end

---Shows one line. More, or an error, would bring up "Press ENTER", which swallows a key.
---@param text string
---@param warn? boolean
function M.notify(text, warn)
  if vim.fn.mode() == "c" then
    api.nvim_create_autocmd("CmdlineLeave", {
      once = true,
      callback = vim.schedule_wrap(function()
        M.notify(text, warn)
      end),
    })
    return
  end
  vim.cmd.redraw()
  local line =
    M.one_line("Chimera: " .. text:gsub("`([^`]+)`", "%1"), math.max(vim.v.echospace, 20))
  vim.notify(line, warn and vim.log.levels.WARN or vim.log.levels.INFO)
end

---@generic T
---@param prompt string
---@param items T[]
---@param describe fun(item: T): string
---@param on_choice fun(item: T)
function M.pick(prompt, items, describe, on_choice)
  local function format_item(item)
    return M.one_line(describe(item), 200)
  end
  vim.ui.select(
    items,
    { prompt = M.one_line(prompt, 70), format_item = format_item },
    function(item)
      if item then
        on_choice(item)
      end
    end
  )
end

---@param name string
---@return integer?
function M.named(name)
  return vim.iter(api.nvim_list_bufs()):find(function(buf)
    return api.nvim_buf_get_name(buf) == "chimera://" .. name
  end)
end

---@param name string
---@param editable? boolean
---@return integer
function M.scratch(name, editable)
  local old = M.named(name)
  if old then
    api.nvim_buf_delete(old, { force = true })
  end
  local buf = api.nvim_create_buf(false, true)
  api.nvim_buf_set_name(buf, "chimera://" .. name)
  vim.bo[buf].modeline = false
  if not editable then
    vim.bo[buf].undolevels = -1
    vim.bo[buf].modifiable = false
  end
  return buf
end

---@param buf integer
---@param first integer
---@param last integer
---@param lines string[]
function M.set_lines(buf, first, last, lines)
  vim.bo[buf].modifiable = true
  api.nvim_buf_set_lines(buf, first, last, false, lines)
  vim.bo[buf].modifiable = false
end

local WINDOW_OPTIONS = {
  number = false,
  relativenumber = false,
  signcolumn = "no",
  foldcolumn = "0",
  statuscolumn = "",
  colorcolumn = "",
  cursorline = false,
  spell = false,
  list = false,
  diff = false,
  scrollbind = false,
  cursorbind = false,
  wrap = true,
  linebreak = true,
  breakindent = true,
  smoothscroll = true,
  scrolloff = 0,
  conceallevel = 0,
  foldmethod = "manual",
  fillchars = "eob: ,fold: ,stl:─,stlnc:─",
  statusline = "%#WinSeparator#%=",
  winfixbuf = true,
  winfixwidth = true,
}

---Gives a window the user's own options, where it took ours from the window that it split from.
---@param win integer
function M.reset_options(win)
  for name in pairs(WINDOW_OPTIONS) do
    vim.fn.win_execute(win, ("silent! setlocal %s<"):format(name))
  end
end

---Opens a split without moving the cursor there.
---@param buf integer
---@param place vim.api.keyset.win_config
---@param options table<string, any>
---@return integer
function M.split(buf, place, options)
  local win = api.nvim_open_win(buf, false, place)
  for name, value in pairs(vim.tbl_extend("force", WINDOW_OPTIONS, options)) do
    vim.wo[win][0][name] = value
  end
  return win
end

---The window of this tab page that shows the buffer.
---@param buf? integer
---@return integer?
function M.window(buf)
  local win = buf and vim.fn.bufwinid(buf) or -1
  return win ~= -1 and win or nil
end

---Fills a resized window whose cursor is on the last line, which Neovim leaves half empty.
---@param buf? integer
function M.show_end(buf)
  local win = M.window(buf)
  if win and vim.fn.line(".", win) == vim.fn.line("$", win) then
    vim.fn.win_execute(win, "normal! zb")
  end
end

---Closes the buffer's windows. The cursor, if in one, goes back to where it came from.
---@param buf? integer
function M.close(buf)
  for _, win in ipairs(buf and vim.fn.win_findbuf(buf) or {}) do
    if win == api.nvim_get_current_win() then
      vim.cmd("silent! wincmd p")
    end
    if not pcall(api.nvim_win_close, win, true) and vim.fn.getcmdwintype() == "" then
      vim.wo[win].winfixbuf = false
      api.nvim_win_call(win, vim.cmd.enew)
    end
  end
end

---The keys only type the command, so that no slip of the hand answers: it takes Enter too.
---@param buf integer
function M.map_answers(buf)
  for key, command in pairs({
    ga = "allow",
    gA = "always",
    gr = "deny ",
    go = "answer ",
    gd = "diff<CR>",
  }) do
    vim.keymap.set("n", key, ":<C-u>Chimera " .. command, { buffer = buf, nowait = true })
  end
end

-- :quit in the last window of the user's own should not leave ours behind.
api.nvim_create_autocmd("QuitPre", {
  group = api.nvim_create_augroup("chimera.ui", {}),
  callback = function()
    local ours, theirs = {}, {}
    for _, win in ipairs(api.nvim_tabpage_list_wins(0)) do
      if api.nvim_win_get_config(win).relative == "" then
        local filetype = vim.bo[api.nvim_win_get_buf(win)].filetype
        table.insert(vim.startswith(filetype, "chimera") and ours or theirs, win)
      end
    end
    if #theirs == 1 and theirs[1] == api.nvim_get_current_win() then
      for _, win in ipairs(ours) do
        pcall(api.nvim_win_close, win, true)
      end
    end
  end,
})

return M
