-- wrk script: goes round a file of tab-separated lines: method, path, token, Act-As or -, body or -.
local requests, next = {}, 0

function init(args)
  for line in io.lines(args[1]) do
    local method, path, token, user, body = line:match("([^\t]+)\t([^\t]+)\t([^\t]+)\t([^\t]+)\t(.+)")
    local headers = { Authorization = "Bearer " .. token, ["Act-As"] = user ~= "-" and user or nil }
    requests[#requests + 1] = wrk.format(method, path, headers, body ~= "-" and body or nil)
  end
end

function request()
  next = next % #requests + 1
  return requests[next]
end
