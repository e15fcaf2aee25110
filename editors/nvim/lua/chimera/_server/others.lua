-- The user's other language servers, which the agent borrows.
-- Neovim runs each of the server's requests in a coroutine, so these wait without blocking.
local api = vim.api
local M = {}

local START_MS, ANSWER_MS = 8000, 15000

---Buffers loaded only to answer a request, with how many requests use them.
---@type table<integer, { users: integer, listed: boolean }>
local borrowed = {}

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
function M.wait(milliseconds, condition)
  local deadline = vim.uv.now() + milliseconds
  while not condition() do
    if vim.uv.now() > deadline then
      return false
    end
    pause()
  end
  return true
end

---The other servers, once they have started.
---@param buf? integer Only this buffer's.
---@param method? string Only those that offer this.
---@return vim.lsp.Client[]
function M.clients(buf, method)
  local clients = vim.tbl_filter(function(client)
    return client.name ~= "chimera"
  end, vim.lsp.get_clients({ bufnr = buf, _uninitialized = true }))
  M.wait(START_MS, function()
    return vim.iter(clients):all(function(client)
      return client.initialized or client:is_stopped()
    end)
  end)
  return vim.tbl_filter(function(client)
    return not method or client.initialized and client:supports_method(method, buf)
  end, clients)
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
function M.with_buffer(uri, use)
  local buf = vim.uri_to_bufnr(uri)
  if borrowed[buf] then
    borrowed[buf].users = borrowed[buf].users + 1
  elseif api.nvim_buf_is_loaded(buf) then
    return use(buf)
  else
    borrowed[buf] = { users = 1, listed = vim.bo[buf].buflisted }
    vim.cmd(("silent! call bufload(%d)"):format(buf))
    -- A server whose root_dir is a function attaches on a later turn of the event loop.
    pause()
  end
  local ok, result, err = pcall(use, buf)
  give_back(buf)
  assert(ok, result)
  return result, err
end

---A document and any position in it, in that server's encoding.
---@param client vim.lsp.Client
---@param buf integer
---@param position? lsp.Position In bytes.
---@return table
function M.place(client, buf, position)
  local place = { textDocument = { uri = vim.uri_from_bufnr(buf) } }
  if position then
    local line = api.nvim_buf_get_lines(buf, position.line, position.line + 1, false)[1] or ""
    local character = vim.str_utfindex(line, client.offset_encoding, position.character, false)
    place.position = { line = position.line, character = character }
  end
  return place
end

---@param client vim.lsp.Client
---@param method string
---@param params table
---@param buf? integer
---@return any result
---@return string? problem
function M.ask(client, method, params, buf)
  -- Neovim holds typing back for a moment. A notification sends it, for every buffer.
  client:notify("$/setTrace", { value = "off" })
  local reply
  local _, id = client:request(method, params, function(err, result)
    reply = { err = err, result = result }
  end, buf)
  M.wait(ANSWER_MS, function()
    return reply or client:is_stopped()
  end)
  if id and not reply then
    client:cancel_request(id)
  end
  reply = reply or { err = { message = "it did not answer" } }
  return reply.result, reply.err and ("%s failed: %s"):format(client.name, reply.err.message)
end

---@param problem string
---@return lsp.ResponseError
function M.failure(problem)
  return vim.lsp.rpc.rpc_response_error(vim.lsp.protocol.ErrorCodes.RequestFailed, problem)
end

return M
