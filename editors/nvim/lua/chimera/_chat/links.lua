-- Opens the file and line that a piece of text names. The server knows which names are files.
local api = vim.api
local context = require("chimera._chat.context")
local server = require("chimera._server")
local state = require("chimera._state")
local ui = require("chimera._ui")
local M = {}

local MOST_NAMES, REACH = 40, 400
-- Quotes come first, because they can hold a name with spaces.
local PATTERNS = { "()`([^`]+)`()", '()"([^"]+)"()', "()([^%s%c`'\"*,;|<>()%[%]{}]+)()" }

---What might name a file in this line, the nearest to the column first.
---@param line string
---@param column integer From 1.
---@return string[]
local function names_near(line, column)
  local found = {}
  for _, pattern in ipairs(PATTERNS) do
    for first, name, after in line:gmatch(pattern) do
      local distance = math.max(first - column, column - after + 1, 0)
      if distance < REACH then
        -- A traceback gives the line in words, and grep and pytest put more after it.
        local number = line:match('^"?,? line (%d+)', after) or line:match("^%((%d+)[,)]", after)
        name = name:match("^(.-:%d+)") or name:gsub("::.*", ""):gsub("[.:!?]+$", "")
        table.insert(found, { number and name .. ":" .. number or name, distance * 1e4 + #found })
      end
    end
  end
  table.sort(found, function(one, other)
    return one[2] < other[2]
  end)
  return vim.tbl_map(function(each)
    return each[1]
  end, vim.list_slice(found, 1, MOST_NAMES))
end

---Shows a file in the user's own window, or in a new one.
---@param uri string
---@param line? integer From 0.
function M.show(uri, line)
  local buf, win = vim.uri_to_bufnr(uri), context.window()
  vim.bo[buf].buflisted = true
  local would_abandon = win and not vim.o.hidden and vim.bo[api.nvim_win_get_buf(win)].modified
  if win and not vim.wo[win].winfixbuf and not would_abandon then
    api.nvim_set_current_win(win)
    vim.cmd("normal! m'")
    api.nvim_win_set_buf(win, buf)
  else
    vim.cmd("topleft vertical sbuffer " .. buf)
  end
  if line then
    api.nvim_win_set_cursor(0, { math.min(line + 1, api.nvim_buf_line_count(buf)), 0 })
    vim.cmd("normal! ^zv")
  end
end

function M.follow()
  local names = names_near(api.nvim_get_current_line(), vim.fn.col("."))
  local win, argument = api.nvim_get_current_win(), { names = names, sessionId = state.session }
  server.execute("chimera.locate", argument, function(err, places)
    -- A name that is no file leaves a hole in the list.
    local first = math.min(math.huge, unpack(vim.tbl_keys(places or {})))
    if not (places and places[first]) then
      ui.notify(err or "This line names no file.", true)
    elseif win == api.nvim_get_current_win() then
      M.show(places[first].uri, places[first].line)
    end
  end)
end

---@param buf integer
function M.map(buf)
  for _, key in ipairs({ "gf", "gF", "<C-]>" }) do
    vim.keymap.set("n", key, M.follow, { buffer = buf, desc = "Open the file that is named here" })
  end
end

return M
