-- The code blocks of the conversation: their syntax, and yanking or inserting one.
local api = vim.api
local blocks = require("chimera._chat.blocks")
local context = require("chimera._chat.context")
local ui = require("chimera._ui")
local M = {}

---Gives code blocks in this language its syntax, if Neovim has one.
---@param name string
local function include_syntax(name)
  local filetype = vim.filetype.match({ filename = "file." .. name }) or name
  local syntax = ("syntax/%s.vim"):format(filetype)
  if
    filetype == "markdown"
    or filetype == "chimera"
    or not api.nvim_get_runtime_file(syntax, false)[1]
  then
    return
  end
  api.nvim_buf_call(blocks.buffer(), function()
    vim.b.current_syntax = nil
    vim.cmd(("silent! syntax include @chimera_%s %s"):format(name, syntax))
    vim.cmd(
      ([[syntax region chimeraBlock_%s matchgroup=chimeraFence start=/^\s*\z(```\+\)\ze%s\s*$/]]):format(
        name,
        name
      )
        .. [[ end=/^\s*\z1\s*$/ end=/^\ze▌/ keepend concealends contains=@chimera_]]
        .. name
    )
    -- Defined last, so that it wins over the language's own rules.
    vim.cmd(
      [[syntax match chimeraLanguage /\%(```\)\@3<=\w\+\s*$/ contained containedin=chimeraBlock.*]]
    )
    vim.cmd("syntax sync clear | syntax sync maxlines=2000")
    vim.cmd("syntax sync match chimeraSync grouphere NONE /^▌/")
    vim.b.current_syntax = "chimera"
  end)
end

---@param text string New text of the conversation.
function M.highlight(text)
  for name in text:gmatch("```(%w+)\n") do
    local known = vim.b[blocks.buffer()]
    if not known["chimera_has_" .. name] and #name < 20 and vim.g.syntax_on then
      known["chimera_has_" .. name] = true
      include_syntax(name)
    end
  end
end

---The last code block that begins at or above the line.
---@param block chimera.Block
---@param row integer
---@return string[]?
local function last_code(block, row)
  local code, indent, closing
  for offset, line in ipairs(blocks.lines(block)) do
    if closing and line:find(closing) then
      closing = nil
    elseif closing then
      table.insert(code, vim.startswith(line, indent) and line:sub(#indent + 1) or line)
    elseif block.row + offset - 1 > row then
      break
    elseif line:find("^%s*```+[^`]*$") or line:find("^%s*~~~") then
      local fence
      indent, fence = line:match("^(%s*)([`~]+)")
      code, closing = {}, "^%s*" .. fence .. "+%s*$"
    end
  end
  return code
end

---The code block at or above the cursor. From the prompt window, the last one.
---@return string[]?
local function chosen()
  local buf = blocks.buffer()
  local row = api.nvim_get_current_buf() == buf and vim.fn.line(".") - 1
    or api.nvim_buf_line_count(buf)
  for block in blocks.upwards(row) do
    local code = (block.kind == "text" or block.kind == "prompt") and last_code(block, row)
    if code then
      return code
    end
  end
  ui.notify("There is no code block here.", true)
end

function M.yank()
  local register, code = vim.v.register, chosen()
  if code then
    vim.fn.setreg(register, code, "l")
    if register ~= '"' then
      vim.fn.setreg('"', code, "l")
    end
    ui.notify(("Yanked %s."):format(ui.counted(#code, "line")))
  end
end

---Puts it below the cursor of the user's own window, and goes there.
function M.insert()
  local code, win = chosen(), context.window()
  if not code then
    return
  elseif not (win and vim.bo[api.nvim_win_get_buf(win)].modifiable) then
    return ui.notify("There is no file here to put it in.", true)
  end
  api.nvim_set_current_win(win)
  api.nvim_put(code, "l", true, false)
end

return M
