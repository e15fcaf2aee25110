/** The parts of docs/protocol.md that this client reads. */

export interface Status {
  sessionId: string | null;
  provider: string | null;
  model: string | null;
  mode: string;
  modes: { id: string; description: string }[];
  contextTokens: number;
  maxTokens: number;
  totalCost: number;
  priceKnown: boolean;
  running: { sessionId: string }[];
  trusted: boolean | null;
  problems: string[];
}

export interface StepUsage extends Pick<Status, "contextTokens" | "maxTokens" | "totalCost"> {
  sessionId: string;
  metadata: { price_known: boolean };
}

export interface Todo {
  text: string;
  status: "pending" | "in_progress" | "completed";
}

export type Level = "info" | "warning" | "error";
export type ToolStatus = "ok" | "error" | "denied" | "cancelled";

/** A notification that belongs in the conversation, with its name as `type`. */
export type ChatEvent =
  | { type: "turnBegin" | "promptJoined"; prompt: string }
  | { type: "stepBegin" }
  | { type: "textDelta" | "thinkingDelta"; text: string }
  | {
      type: "toolBegin";
      callId: string;
      toolName: string;
      toolArgs: Record<string, unknown>;
      title: string;
      parentCallId?: string | null;
    }
  | { type: "toolOutput"; callId: string; text: string }
  | { type: "toolEnd"; callId: string; status: ToolStatus; result: string }
  | { type: "todoUpdate"; items: Todo[] }
  | { type: "notice"; text: string; level: Level }
  | {
      type: "turnEnd";
      status: "completed" | "cancelled" | "failed" | "limit";
      error?: string | null;
      changedFiles: string[];
    };

export const CHAT_EVENTS: readonly ChatEvent["type"][] = [
  "turnBegin",
  "promptJoined",
  "stepBegin",
  "textDelta",
  "thinkingDelta",
  "toolBegin",
  "toolOutput",
  "toolEnd",
  "todoUpdate",
  "notice",
  "turnEnd",
];

export interface Hunk {
  index: number;
  oldStart: number;
  oldLines: number;
  newStart: number;
  newLines: number;
}

export interface Change {
  path: string;
  kind: "create" | "edit" | "delete";
  before: string | null;
  after: string | null;
  hunks: Hunk[];
}

export interface Approval {
  requestId: string;
  position: number;
  options: { id: string; title: string; detail?: string }[];
  toolName: string;
  toolArgs: Record<string, unknown>;
  title: string;
  reason: string;
  command: string | null;
  changes: Change[];
  unsavedFiles: string[];
}

export interface Question {
  requestId: string;
  position: number;
  question: string;
  choices: string[] | null;
  kind: "question" | "trust" | "plan";
  detail: string | null;
}

export interface Answer {
  option?: string;
  reason?: string;
  answer?: string;
}

export interface Transcript {
  sessionId: string;
  events?: ChatEvent[];
  todos?: Todo[];
}

export interface Completion {
  text: string;
  detail: string | null;
}
