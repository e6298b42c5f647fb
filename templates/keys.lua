-- Finds the stream that a request names, and reads it as the server does.

---@param text string
---@return string
local function url_decode(text)
  return (text:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

---@param query string
---@param name string
---@return string? value the last one given
local function parameter(query, name)
  local found
  for pair in query:gsub("%+", " "):gmatch("[^&]+") do
    local key, value = pair:match("^([^=]*)=?(.*)")
    if url_decode(key) == name then found = url_decode(value) end
  end
  return found
end

local JSON_ESCAPES = { ['"'] = "\\u0022", ["\\"] = "\\u005c", ["/"] = "/", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t" }

---@param text string a JSON string's content, with no escapes but \u
---@return string
local function decode_unicode(text)
  text = text:gsub("\\u([dD][89abAB]%x%x)\\u([dD]%x%x%x)", function(high, low)
    return utf8.char(0x10000 + (tonumber(high, 16) - 0xd800) * 0x400 + tonumber(low, 16) % 0x400)
  end)
  return (text:gsub("\\u(%x%x%x%x)", function(hex) return utf8.char(tonumber(hex, 16)) end))
end

-- Returns the body's own field "query", and not one of an object inside it. HAProxy's json_query
-- cannot do this job, because it does not decode \u escapes.
---@param body string
---@return string? sql empty if the body has none, and nil if the body is cut off or is not UTF-8
local function sql_of(body)
  if body:find("\0", 1, true) then return nil end
  local text = body:gsub("\\(.)", JSON_ESCAPES) -- now each quote starts or ends a string
  local at, depth, key, sql = text:find("[{[]"), 0, nil, nil
  while at do
    local char = text:sub(at, at)
    if char == '"' then
      local content, colon, after = text:match('^"([^"]*)"%s*(:?)()', at)
      if not content then break end
      if depth == 1 and colon == ":" then
        key = decode_unicode(content)
      elseif depth == 1 and key == "query" then
        sql = decode_unicode(content)
      end
      at = after
    else
      depth, at = depth + ((char == "{" or char == "[") and 1 or -1), at + 1
      if depth == 0 then return sql or "" end
    end
    at = text:find('["{}[%]]', at)
  end
  return sql
end

-- Splits at the spaces that are outside quotes and parentheses.
---@param sql string
---@return string[]
local function words_of(sql)
  local words, start, depth, quote = {}, 1, 0, nil
  for at, char in (sql .. " "):gmatch("()([%s'\"()])") do
    if quote then
      if char == quote then quote = nil end
    elseif char == "'" or char == '"' then
      quote = char
    elseif char == "(" or char == ")" then
      depth = depth + (char == "(" and 1 or -1)
    elseif depth == 0 then
      if at > start then table.insert(words, sql:sub(start, at - 1)) end
      start = at + 1
    end
  end
  return words
end

-- FROM names [namespace/]stream, quoted or not.
---@param sql string
---@return string?
local function queried_stream(sql)
  local words, from = words_of(sql), nil
  for i, word in ipairs(words) do
    word = word:upper()
    if not from then
      if word == "FROM" then from = {} end
    elseif word == "HAVING" or word == "GROUP" and (words[i + 1] or ""):upper() == "BY" then
      break
    else
      table.insert(from, words[i])
    end
  end
  if not from then return nil end
  local source = table.concat(from, " ")
  source = source:match('^"(.*)"$') or source:match("^'(.*)'$") or source
  return source:match("^[^/]*/(.*)") or source
end

-- Sets txn.key to the stream's id up to its first slash.
core.register_action("find_key", { "http-req" }, function(txn)
  local path = url_decode(txn.sf:path())
  local id = path:match("^/v1/streams/(.*)") or path:match("^/v1/namespaces/[^/]+/streams/(.*)")
  if path == "/v1/namespaces/aggregate" then
    id = parameter(txn.sf:query(), "stream_id")
  elseif path == "/v1/query" and txn.sf:method() == "POST" then
    local sql = sql_of(txn.sf:req_body())
    if not sql then txn:set_var("txn.unreadable", true) end
    id = sql and queried_stream(sql)
  end
  if not id then return end
  local key = id:match("^[^/]*")
  -- The server would store such an id under another spelling, whose home is another shard.
  if not utf8.len(key) then txn:set_var("txn.not_utf8", true) end
  txn:set_var("txn.key", key)
end)
