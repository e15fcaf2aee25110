---@meta
-- The parts of the server's protocol that this client reads.

---@class chimera.Status
---@field sessionId? string
---@field provider? string
---@field model? string
---@field mode? string
---@field modes? { id: string, description: string }[]
---@field contextTokens? integer
---@field maxTokens? integer
---@field totalCost? number
---@field priceKnown? boolean
---@field trusted? boolean
---@field problems? string[]

---@class chimera.Hunk
---@field index integer
---@field oldStart integer
---@field oldLines integer
---@field newStart integer
---@field newLines integer

---@class chimera.Change
---@field path string
---@field kind "create"|"edit"|"delete"
---@field diff string
---@field before? string
---@field after? string
---@field hunks chimera.Hunk[]

---An approval, or with `question` a question.
---@class chimera.Request
---@field requestId string
---@field position integer
---@field options? { id: string, title: string, detail?: string }[]
---@field title? string
---@field reason? string
---@field toolName? string
---@field toolArgs? table
---@field command? string
---@field changes? chimera.Change[]
---@field rules? string[]
---@field unsavedFiles? string[]
---@field question? string
---@field choices? string[]
---@field kind? "question"|"trust"|"plan"
---@field detail? string

---@class chimera.Response
---@field requestId string
---@field option? string
---@field approved? boolean
---@field reason? string
---@field remember? boolean
---@field hunks? integer[]
---@field answer? string

---@class chimera.Context
---@field uri string
---@field range? lsp.Range

---@class chimera.Todo
---@field text string
---@field status "pending"|"in_progress"|"completed"

---@alias chimera.Call fun(command: string, argument?: table): string?, any
---@alias chimera.Callback fun(err: string?, result: any)
