-- Uses each feature of the language server in Neovim, and writes the results as JSON.
-- Usage: nvim --clean --headless -l neovim_session.lua SETUP.lua SCENARIO.json RESULTS.json

local TIMEOUT_MILLISECONDS = 120000
local scenario = vim.json.decode(table.concat(vim.fn.readfile(arg[2]), '\n'))
local results = {}

vim.cmd('filetype on')
dofile(arg[1])
vim.lsp.config('reclassify', {
  cmd = scenario.command,
  flags = { debounce_text_changes = 0 },
  before_init = function(params)
    params.capabilities.general.positionEncodings = { scenario.encoding }
  end,
})

local function wait_until(description, is_done)
  assert(vim.wait(TIMEOUT_MILLISECONDS, is_done, 10), 'timeout while waiting for ' .. description)
end

local function get_client()
  return vim.lsp.get_clients({ bufnr = 0 })[1]
end

local function request(method, params)
  local response = assert(get_client():request_sync(method, params, TIMEOUT_MILLISECONDS, vim.fn.bufnr()))
  assert(not response.err, vim.inspect(response.err))
  return response.result
end

-- Moves the cursor to the last character of `text`, and returns the parameters for that position.
local function move_cursor(text)
  assert(vim.fn.search('\\V' .. text, 'cew') > 0, 'cannot find ' .. text)
  return vim.lsp.util.make_position_params(0, get_client().offset_encoding)
end

local function list_locations(locations)
  return vim.tbl_map(function(item)
    return { path = item.filename, text = item.text:sub(item.col, item.end_col - 1) }
  end, vim.lsp.util.locations_to_items(locations, get_client().offset_encoding))
end

local function list_errors()
  return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })
end

local function rename_symbol(text, new_name)
  local params = move_cursor(text)
  local placeholder = request('textDocument/prepareRename', params).placeholder
  params.newName = new_name
  vim.lsp.util.apply_workspace_edit(request('textDocument/rename', params), get_client().offset_encoding)
  return placeholder
end

vim.cmd.edit(scenario.file)
wait_until('the client', get_client)
results.encoding = get_client().offset_encoding
local document = { textDocument = vim.lsp.util.make_text_document_params(0) }
local reference = '${_param:' .. scenario.key
local misspelt_reference = reference .. 'x}'

-- An unsaved line has a misspelt reference after non-ASCII text.
local line_number = vim.fn.search('^parameters:', 'cw')
local line_prefix = '  greeting: "héllo 😀 世界 '
vim.fn.append(line_number, line_prefix .. misspelt_reference .. '"')
line_number = line_number + 1
wait_until('a diagnostic', function()
  return #list_errors() > 0
end)
local diagnostic = list_errors()[1]
results.diagnostic = {
  code = diagnostic.code,
  text = vim.fn.getline(diagnostic.lnum + 1):sub(diagnostic.col + 1, diagnostic.end_col),
}

move_cursor(misspelt_reference)
vim.lsp.buf.code_action({ apply = true })
wait_until('the quick fix', function()
  return #list_errors() == 0
end)
results.fixed_line = vim.fn.getline(line_number)

local cursor_text = '世界 ' .. reference
results.hover = request('textDocument/hover', move_cursor(cursor_text)).contents.value
results.definitions = list_locations(request('textDocument/definition', move_cursor(cursor_text)))
local reference_params = vim.tbl_extend('error', move_cursor(cursor_text), { context = { includeDeclaration = false } })
results.references = list_locations(request('textDocument/references', reference_params))
results.class_definitions = list_locations(request('textDocument/definition', move_cursor('- ' .. scenario.class)))
results.document_symbols = request('textDocument/documentSymbol', document)
results.workspace_symbols = request('workspace/symbol', { query = scenario.class })

wait_until('an inlay hint', function()
  for _, item in ipairs(vim.lsp.inlay_hint.get({ bufnr = 0 })) do
    if item.inlay_hint.position.line == line_number - 1 then
      results.inlay_hint = item.inlay_hint.label
    end
  end
  return results.inlay_hint
end)

-- The quote and the reference are not closed.
vim.fn.setline(line_number, line_prefix .. reference:sub(1, -3) .. ' ')
for _, item in ipairs(request('textDocument/completion', move_cursor('世界 ' .. reference:sub(1, -3) .. ' '))) do
  if item.label == scenario.key then
    vim.lsp.util.apply_text_edits({ item.textEdit }, vim.fn.bufnr(), results.encoding)
  end
end
results.completed_line = vim.fn.getline(line_number)
vim.fn.setline(line_number, results.fixed_line)

results.renamed_key = rename_symbol(cursor_text, 'renamed_key')
results.renamed_line = vim.fn.getline(line_number)
vim.cmd('silent wall')
results.renamed_class = rename_symbol('- ' .. scenario.class, 'renamed.class')
vim.cmd('silent wall')

vim.fn.writefile({ vim.json.encode(results) }, arg[3])
