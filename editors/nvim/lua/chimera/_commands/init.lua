-- :Chimera and the <Plug> maps.
local api = vim.api
local chat = require("chimera._chat")
local requests = require("chimera._requests")
local server = require("chimera._server")
local session = require("chimera._session")
local state = require("chimera._state")
local ui = require("chimera._ui")
local M = {}

---@alias chimera.Action fun(text: string, lines?: [integer, integer])

---The subcommands that take no argument.
---@type table<string, chimera.Action>
local plain = {}
---@type table<string, chimera.Action>
local with_text = {}

---@return table
local function this_session()
  return { sessionId = state.session }
end

function plain.chat(_, lines)
  chat.focus(lines)
end

function plain.toggle(_, lines)
  if chat.is_visible() and not lines then
    chat.close()
  else
    chat.focus(lines)
  end
end

function with_text.ask(prompt, lines)
  if prompt == "" then
    chat.focus(lines)
  else
    chat.ask({ prompt = prompt, context = { chat.context(lines) } })
  end
end

function with_text.edit(instruction, lines)
  local context = chat.context(lines or { vim.fn.line("."), vim.fn.line(".") })
  if not (context and context.range) then
    return ui.notify("Select some lines of a file first.", true)
  end
  ---@param text? string
  local function send(text)
    if text and text ~= "" then
      chat.ask({ prompt = "Edit the selected lines: " .. text, context = { context } })
    end
  end
  if instruction == "" then
    vim.ui.input({ prompt = "Edit how? " }, send)
  else
    send(instruction)
  end
end

function plain.fix(_, lines)
  lines = lines or { vim.fn.line("."), vim.fn.line(".") }
  local found = {}
  for _, item in ipairs(vim.diagnostic.get(0)) do
    if item.lnum < lines[2] and item.end_lnum + 1 >= lines[1] then
      table.insert(found, { line = item.lnum, message = item.message })
    end
  end
  if #found == 0 then
    return ui.notify("There is no diagnostic here.", true)
  end
  chat.ask({ intent = "fix", diagnostics = found, context = { chat.context(lines) } })
end

function with_text.review(path)
  local file = path == "%" and chat.file_buffer()
  if path == "%" and not file then
    return ui.notify("This buffer is not a file.", true)
  end
  local uri = file and vim.uri_from_bufnr(file)
    or path ~= "" and vim.uri_from_fname(vim.fs.abspath(vim.fs.normalize(path)))
    or nil
  ui.notify("Reviewing…")
  session.run(
    "chimera.review",
    { uri = uri, wait = true },
    require("chimera._commands.review").show
  )
end

function plain.dismiss()
  session.run("chimera.review.dismiss")
end

function plain.stop()
  if not next(state.turns) then
    ui.notify("Nothing is running.")
  end
  for id in pairs(state.turns) do
    session.run("chimera.cancel", { sessionId = id })
  end
end

for _, option in ipairs({ "allow", "always" }) do
  plain[option] = function()
    requests.choose(option)
  end
end

with_text.deny = requests.deny
with_text.answer = requests.answer
plain.diff = requests.inspect

function plain.undo()
  session.run("chimera.undo", this_session(), function(result)
    chat.tell(result.message, #result.conflicts > 0 and "warning" or "info")
  end)
end

function plain.new()
  session.run("chimera.session.new", nil, function(result)
    session.switch(result.sessionId)
    chat.open()
  end)
end

function plain.sessions()
  session.pick("Resume a session", session.resume)
end

function plain.resume()
  session.run("chimera.session.list", nil, function(sessions)
    if sessions[1] then
      session.resume(sessions[1].sessionId)
    else
      ui.notify("This project has no sessions yet.")
    end
  end)
end

function plain.delete()
  session.pick("Delete a session", function(id)
    session.run("chimera.session.delete", { sessionId = id }, function()
      if id == state.session then
        session.switch(nil)
      end
      ui.notify("The session is deleted.")
    end)
  end)
end

function plain.compact()
  ui.notify("Compacting…")
  session.run("chimera.session.compact", this_session(), function(result)
    ui.notify(result.compacted and "The history is compacted." or "There is too little to compact.")
  end)
end

function with_text.model(name)
  if name ~= "" then
    return session.configure("model", name)
  end
  session.run("chimera.models", this_session(), function(names)
    if #names == 0 then
      return ui.notify("The provider lists no models. Use :Chimera model {name}.", true)
    end
    ui.pick("Model", names, tostring, function(choice)
      session.configure("model", choice)
    end)
  end)
end

function with_text.mode(name)
  if name ~= "" then
    return session.configure("mode", name)
  end
  session.run("chimera.status", this_session(), function(status)
    ui.pick("Mode", status.modes, function(mode)
      return ("%s: %s"):format(mode.id, mode.description)
    end, function(mode)
      session.configure("mode", mode.id)
    end)
  end)
end

function plain.status()
  session.run("chimera.status", this_session(), function(status)
    session.set_status(status)
    if #status.problems > 0 then
      chat.fail(table.concat(status.problems, "\n"))
    else
      ui.notify(("%s · %s"):format(state.summary(), vim.fn.fnamemodify(server.root, ":~")))
    end
  end)
end

function plain.rules()
  session.run("chimera.rules.list", nil, function(rules)
    if #rules == 0 then
      return ui.notify("No rule is remembered for this project.")
    end
    ui.pick("Forget a rule", rules, tostring, function(rule)
      session.run("chimera.rules.forget", { rule = rule }, function()
        ui.notify("Forgot " .. rule)
      end)
    end)
  end)
end

for name, trusted in pairs({ trust = true, untrust = false }) do
  plain[name] = function()
    session.run("chimera.trust", { trusted = trusted }, function()
      ui.notify(trusted and "This project is trusted." or "This project is not trusted.")
    end)
  end
end

function with_text.reload(name)
  ---@param plugin { name: string }
  local function reload(plugin)
    session.run("chimera.plugin.reload", { name = plugin.name }, function()
      chat.tell(("Reloaded the plugin %s."):format(plugin.name))
    end)
  end
  if name ~= "" then
    return reload({ name = name })
  end
  session.run("chimera.plugin.list", nil, function(plugins)
    plugins = vim.tbl_filter(function(plugin)
      return plugin.loaded or plugin.error ~= nil
    end, plugins)
    if #plugins == 0 then
      ui.notify("No plugin is loaded.")
    end
    vim.iter(plugins):each(reload)
  end)
end

function plain.log()
  local buf = ui.scratch("log")
  local lines = vim.fn.filereadable(server.log) == 1 and vim.fn.readfile(server.log, "", -5000)
    or {}
  lines = vim.tbl_map(vim.fn.strtrans, lines)
  ui.set_lines(buf, 0, -1, lines[1] and lines or { "The server has logged nothing." })
  vim.bo[buf].bufhidden = "wipe"
  vim.keymap.set("n", "q", "<Cmd>close<CR>", { buffer = buf, nowait = true })
  api.nvim_open_win(buf, true, { win = -1, split = "below" })
  vim.cmd("$")
end

function with_text.restart(folder)
  local root = folder ~= "" and vim.uv.fs_realpath(vim.fs.normalize(folder)) or nil
  if folder ~= "" and not (root and vim.fn.isdirectory(root) == 1) then
    return ui.notify(("There is no folder %s."):format(folder), true)
  end
  server.stop()
  if root and root ~= server.root then
    server.root = root
    session.switch(nil)
  end
  session.run("chimera.status", nil, function()
    ui.notify("The server has started.")
  end)
end

---@param call vim.api.keyset.create_user_command.command_args
function M.run(call)
  local name, text = vim.trim(call.args):match("^(%S*)%s*(.*)$")
  name = name == "" and "chat" or name:lower()
  local action = plain[name] or with_text[name]
  if not action then
    ui.notify(("No subcommand '%s'. For a prompt, use :Chimera ask {prompt}."):format(name), true)
  elseif plain[name] and text ~= "" then
    ui.notify(("'%s' takes no argument."):format(name), true)
  else
    action(text, call.range > 0 and { call.line1, call.line2 } or nil)
  end
end

---@param name string
function M.press(name)
  local lines
  if vim.fn.mode():find("^[vV\22]") then
    lines = { vim.fn.line("v"), vim.fn.line(".") }
    table.sort(lines)
    vim.cmd("normal! \27")
  end
  if (name == "allow" or name == "always") and requests.just_appeared() then
    ui.notify("This request is new. Read it, then answer again.", true)
  elseif name == "deny" then
    api.nvim_feedkeys(":Chimera deny ", "ni", false)
  else
    (plain[name] or with_text[name])("", lines)
  end
end

---@param lead string
---@param line string The command line up to the cursor.
---@return string[]
function M.complete(lead, line)
  local name = line:match("Chi%a*%s+(%S+)%s")
  if name == "review" or name == "restart" then
    return vim.fn.getcompletion(lead, name == "review" and "file" or "dir")
  end
  local words = not name and vim.list_extend(vim.tbl_keys(plain), vim.tbl_keys(with_text))
    or name == "mode" and vim.tbl_map(function(mode)
      return mode.id
    end, state.status.modes or {})
    or name == "answer" and state.requests[1] and state.requests[1].choices
    or {}
  words = vim.tbl_filter(function(word)
    return vim.startswith(word, lead)
  end, words)
  table.sort(words)
  return words
end

return M
