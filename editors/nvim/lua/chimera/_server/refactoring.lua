-- Asks the user's other language servers what a rename or a move would edit. Nothing is applied.
local api = vim.api
local others = require("chimera._server.others")
local M = {}

---@param edit lsp.WorkspaceEdit
---@return table[] steps Its `documentChanges`.
local function steps_of(edit)
  if type(edit.documentChanges) == "table" then
    return edit.documentChanges
  end
  local steps = {}
  for uri, edits in pairs(type(edit.changes) == "table" and edit.changes or {}) do
    table.insert(steps, { textDocument = { uri = uri }, edits = edits })
  end
  return steps
end

---@param uri string
---@return integer?
local function loaded_buffer(uri)
  local name = vim.uri_to_fname(uri)
  return vim.fn.bufloaded(name) == 1 and vim.fn.bufadd(name) or nil
end

---@param uri string
---@return string[]
local function lines_of(uri)
  local buf, name = loaded_buffer(uri), vim.uri_to_fname(uri)
  return buf and api.nvim_buf_get_lines(buf, 0, -1, true)
    or vim.fn.filereadable(name) == 1 and vim.fn.readfile(name)
    or {}
end

---Counts the columns in bytes, as Chimera's server does.
---@param steps table[]
---@param encoding "utf-8"|"utf-16"|"utf-32"
---@return lsp.WorkspaceEdit
local function in_bytes(steps, encoding)
  local origins = {}
  steps = vim.deepcopy(steps, true)
  for _, step in ipairs(steps) do
    if step.kind == "rename" then
      origins[step.newUri] = step.oldUri
    end
    local uri = step.edits and step.textDocument.uri
    local lines = uri and lines_of(origins[uri] or uri) or {}
    for _, edit in ipairs(step.edits or {}) do
      for _, at in ipairs({ edit.range.start, edit.range["end"] }) do
        at.character = vim.str_byteindex(lines[at.line + 1] or "", encoding, at.character, false)
      end
    end
  end
  return { documentChanges = steps }
end

---@param steps table[]
---@return table<string, table>
local function by_uri(steps)
  local files = {}
  for _, step in ipairs(steps) do
    if step.edits then
      files[step.textDocument.uri] = step
    end
  end
  return files
end

---@param client vim.lsp.Client
---@param buf integer
---@param position lsp.Position In bytes.
---@param name string
---@return table[] steps
---@return string? problem
local function rename_at(client, buf, position, name)
  local params = vim.tbl_extend("error", others.place(client, buf, position), { newName = name })
  local result, problem = others.ask(client, "textDocument/rename", params, buf)
  return result and steps_of(result) or {}, problem
end

---pylsp rewrites whole files, and reads all but the one that it is asked in from disk, which would
---undo the user's typing. So each other unsaved file's edit is asked for again, from inside it.
---@param client vim.lsp.Client
---@param files table<string, table> The rename's steps.
---@param uri string
---@param old string
---@param new string
---@return lsp.TextEdit[]?
local function edits_from_inside(client, files, uri, old, new)
  local buf, word =
    assert(loaded_buffer(uri)), "()%f[%w_\128-\255]" .. vim.pesc(old) .. "%f[^%w_\128-\255]"
  for row, line in ipairs(lines_of(uri)) do
    for column in line:gmatch(word) do
      local again =
        by_uri((rename_at(client, buf, { line = row - 1, character = column - 1 }, new)))
      local is_same_symbol = vim.iter(pairs(files)):all(function(each)
        return again[each] ~= nil
      end)
      if is_same_symbol then
        return again[uri].edits
      end
    end
  end
end

---@param step table
---@return boolean
local function rewrites_unsaved_lines(step)
  local buf = loaded_buffer(step.textDocument.uri)
  return buf ~= nil
    and vim.bo[buf].modified
    and vim.iter(step.edits):any(function(edit)
      return edit.range.start.line ~= edit.range["end"].line
    end)
end

---@param params { uri: string, position: lsp.Position, newName: string }
---@return lsp.WorkspaceEdit?, lsp.ResponseError?
function M.rename(params)
  return others.with_buffer(params.uri, function(buf)
    local problem = "No language server in Neovim can rename that."
    for _, client in ipairs(others.clients(buf, "textDocument/rename")) do
      local steps, failure = rename_at(client, buf, params.position, params.newName)
      local files, line = by_uri(steps), lines_of(params.uri)[params.position.line + 1] or ""
      local old = line:match("^[%w_\128-\255]*", params.position.character + 1)
      for uri, step in pairs(files) do
        if loaded_buffer(uri) ~= buf and rewrites_unsaved_lines(step) then
          step.edits = edits_from_inside(client, files, uri, old, params.newName)
          if not step.edits then
            local words = "%s does not see the unsaved text of %s. The user must save it first."
            return nil, others.failure(words:format(client.name, vim.uri_to_fname(uri)))
          end
        end
      end
      if steps[1] then
        return in_bytes(steps, client.offset_encoding)
      end
      problem = failure or problem
    end
    return nil, others.failure(problem)
  end)
end

---@param params { oldUri: string, newUri: string }
---@return lsp.WorkspaceEdit|vim.NIL
function M.will_move(params)
  local function ask()
    local method = "workspace/willRenameFiles"
    for _, client in ipairs(others.clients(nil, method)) do
      local steps = steps_of(others.ask(client, method, { files = { params } }) or {})
      if steps[1] then
        return in_bytes(steps, client.offset_encoding)
      end
    end
    return vim.NIL
  end
  -- Loading the file starts its language's server, if none runs yet.
  local is_file = vim.fn.filereadable(vim.uri_to_fname(params.oldUri)) == 1
  return is_file and others.with_buffer(params.oldUri, ask) or ask()
end

return M
