-- Asks the user's other language servers on the agent's behalf.
-- Neovim runs each of the server's requests in a coroutine, so these wait without blocking.
local api = vim.api
local versions = vim.lsp.util.buf_versions
local M = {}

local START_MS, ANSWER_MS, QUIET_MS = 8000, 15000, 100
---How long to wait for diagnostics: some servers say nothing when theirs have not changed.
M.patience_ms = 2000

local METHODS = {
  definition = "textDocument/definition",
  references = "textDocument/references",
  hover = "textDocument/hover",
  symbols = "textDocument/documentSymbol",
}

---When each buffer's diagnostics last arrived, and for which version of its text.
---@type table<integer, { version: integer, time: integer }>
local reported = {}
---Buffers loaded only to answer a request, with how many requests use them.
---@type table<integer, { users: integer, listed: boolean }>
local borrowed = {}
local publishing_own = false

api.nvim_create_autocmd("DiagnosticChanged", {
  group = api.nvim_create_augroup("chimera.language", {}),
  callback = function(event)
    if not publishing_own then
      reported[event.buf] = { version = versions[event.buf], time = vim.uv.now() }
    end
  end,
})

---Chimera's own findings are no sign that the other servers have caught up.
---@type lsp.Handler
function M.publish_own(...)
  publishing_own = true
  pcall(vim.lsp.handlers["textDocument/publishDiagnostics"], ...)
  publishing_own = false
end

local function pause()
  local thread = coroutine.running()
  vim.defer_fn(function()
    coroutine.resume(thread)
  end, 10)
  coroutine.yield()
end

---@param milliseconds integer
---@param condition fun(): any
---@return boolean
local function wait(milliseconds, condition)
  local deadline = vim.uv.now() + milliseconds
  while not condition() do
    if vim.uv.now() > deadline then
      return false
    end
    pause()
  end
  return true
end

---The buffer's other servers, once they have started.
---@param buf integer
---@return vim.lsp.Client[]
local function other_clients(buf)
  local clients = vim.tbl_filter(function(client)
    return client.name ~= "chimera"
  end, vim.lsp.get_clients({ bufnr = buf, _uninitialized = true }))
  wait(START_MS, function()
    return vim.iter(clients):all(function(client)
      return client.initialized or client:is_stopped()
    end)
  end)
  return clients
end

---@param buf integer
local function give_back(buf)
  local loan = borrowed[buf]
  loan.users = loan.users - 1
  if loan.users > 0 then
    return
  end
  borrowed[buf] = nil
  local unused = api.nvim_buf_is_loaded(buf)
    and not vim.bo[buf].modified
    and vim.bo[buf].buflisted == loan.listed
    and #vim.fn.win_findbuf(buf) == 0
  if unused then
    pcall(api.nvim_buf_delete, buf, { unload = true })
  end
end

---Calls `use` with the file's buffer, which is unloaded again if it was not open.
---@param uri string
---@param use fun(buf: integer): any, any
---@return any, any
local function with_buffer(uri, use)
  local buf = vim.uri_to_bufnr(uri)
  if borrowed[buf] then
    borrowed[buf].users = borrowed[buf].users + 1
  elseif api.nvim_buf_is_loaded(buf) then
    return use(buf)
  else
    borrowed[buf] = { users = 1, listed = vim.bo[buf].buflisted }
    vim.cmd(("silent! call bufload(%d)"):format(buf))
    reported[buf] = nil
    -- A server whose root_dir is a function attaches on a later turn of the event loop.
    pause()
  end
  local ok, result, err = pcall(use, buf)
  give_back(buf)
  assert(ok, result)
  return result, err
end

---@param buf integer
local function await_diagnostics(buf)
  if #other_clients(buf) == 0 then
    return
  end
  local version = versions[buf]
  -- A server's first look at a file takes longest.
  local arrived = wait(M.patience_ms * (reported[buf] and 1 or 2), function()
    local last = reported[buf]
    return last and last.version >= version and vim.uv.now() - last.time >= QUIET_MS
  end)
  if not arrived then
    reported[buf] = { version = version, time = 0 }
  end
end

---@param buf? integer
---@return { uri: string, diagnostics: lsp.Diagnostic[] }[]
local function collect_diagnostics(buf)
  local files = {}
  for _, item in ipairs(vim.diagnostic.get(buf)) do
    local source = vim.diagnostic.get_namespace(item.namespace).name
    if not source:find("lsp%.chimera%.") and api.nvim_buf_is_valid(item.bufnr) then
      files[item.bufnr] = files[item.bufnr]
        or { uri = vim.uri_from_bufnr(item.bufnr), diagnostics = {} }
      table.insert(files[item.bufnr].diagnostics, {
        range = {
          start = { line = item.lnum, character = item.col },
          ["end"] = { line = item.end_lnum, character = item.end_col },
        },
        severity = item.severity,
        message = item.message,
        source = item.source,
        code = item.code,
      })
    end
  end
  return vim.tbl_values(files)
end

---@param params { uri?: string }
---@return table
function M.diagnostics(params)
  if params.uri then
    return with_buffer(params.uri, function(buf)
      await_diagnostics(buf)
      return api.nvim_buf_is_valid(buf) and collect_diagnostics(buf) or {}
    end)
  end
  wait(M.patience_ms, function()
    return vim.iter(pairs(reported)):all(function(buf, last)
      return not api.nvim_buf_is_loaded(buf) or last.version >= versions[buf]
    end)
  end)
  return collect_diagnostics()
end

---@param symbols (lsp.DocumentSymbol|lsp.SymbolInformation)[]
---@param into table[]
---@return table[]
local function flatten_symbols(symbols, into)
  for _, symbol in ipairs(symbols) do
    table.insert(into, {
      name = symbol.name,
      kind = vim.lsp.protocol.SymbolKind[symbol.kind] or "Unknown",
      line = (symbol.selectionRange or symbol.location.range).start.line,
    })
    flatten_symbols(type(symbol.children) == "table" and symbol.children or {}, into)
  end
  return into
end

---One server's result in the form that Chimera takes, and whether it holds anything.
---@param kind string
---@param result any
---@param encoding "utf-8"|"utf-16"|"utf-32"
---@return table, boolean
local function convert(kind, result, encoding)
  if kind == "hover" then
    local lines = result and vim.lsp.util.convert_input_to_markdown_lines(result.contents) or {}
    return { text = table.concat(lines, "\n") }, #lines > 0
  elseif kind == "symbols" then
    local symbols = flatten_symbols(result or {}, {})
    return { symbols = symbols }, #symbols > 0
  end
  local found = result and (vim.islist(result) and result or { result }) or {}
  local locations = vim.tbl_map(function(item)
    return {
      uri = vim.uri_from_fname(item.filename),
      range = {
        start = { line = item.lnum - 1, character = item.col - 1 },
        ["end"] = { line = item.end_lnum - 1, character = item.end_col - 1 },
      },
    }
  end, vim.lsp.util.locations_to_items(found, encoding))
  return { locations = locations }, #locations > 0
end

---@param client vim.lsp.Client
---@param buf integer
---@param params { kind: string, position?: lsp.Position }
---@return { err: lsp.ResponseError?, result: any }
local function ask(client, buf, params)
  local request = { textDocument = { uri = vim.uri_from_bufnr(buf) } }
  local position = params.position
  if position then
    local line = api.nvim_buf_get_lines(buf, position.line, position.line + 1, false)[1] or ""
    local character = vim.str_utfindex(line, client.offset_encoding, position.character, false)
    request.position = { line = position.line, character = character }
  end
  if params.kind == "references" then
    request.context = { includeDeclaration = true }
  end
  local reply
  local _, id = client:request(METHODS[params.kind], request, function(err, result)
    reply = { err = err, result = result }
  end, buf)
  wait(ANSWER_MS, function()
    return reply or client:is_stopped()
  end)
  if id and not reply then
    client:cancel_request(id)
  end
  return reply or { err = { message = "it did not answer" } }
end

---@param params { kind: string, uri: string, position?: lsp.Position }
---@return table?, lsp.ResponseError?
function M.navigate(params)
  return with_buffer(params.uri, function(buf)
    local empty
    local problem = ("No language server in Neovim offers %s for this file."):format(params.kind)
    for _, client in ipairs(other_clients(buf)) do
      if client:supports_method(METHODS[params.kind], buf) then
        local reply = ask(client, buf, params)
        if reply.err then
          problem = ("%s failed: %s"):format(client.name, reply.err.message)
        else
          local answer, found = convert(params.kind, reply.result, client.offset_encoding)
          if found then
            return answer
          end
          empty = answer
        end
      end
    end
    local code = vim.lsp.protocol.ErrorCodes.RequestFailed
    return empty, not empty and vim.lsp.rpc.rpc_response_error(code, problem) or nil
  end)
end

return M
