/** What the extension and its chat page tell each other. */

import type { Answer, Approval, ChatEvent, Completion, Question, Status } from "./protocol";

/** The commands that the page may run, without the extension's prefix. */
export const PAGE_COMMANDS = [
  "stop",
  "undo",
  "pickModel",
  "pickMode",
  "pickSession",
  "openSettings",
  "showLog",
  "restart",
  "manageWorkspaceTrust",
] as const;
export type PageCommand = (typeof PAGE_COMMANDS)[number];

export type ServerState =
  { kind: "starting" | "running" | "untrusted" } | { kind: "missing" | "stopped"; detail: string };

export interface OpenApproval extends Approval {
  /** The hunks that the user has so far left out. */
  rejected: number[];
}

export type OpenRequest = OpenApproval | Question;

export type ToPage =
  | { type: "events"; events: ChatEvent[]; replace?: boolean }
  | { type: "status"; server: ServerState; status?: Status }
  | { type: "requests"; requests: OpenRequest[] }
  | { type: "context"; label?: string }
  | { type: "completions"; prefix: string; items: Completion[] }
  | { type: "sent"; prompt: string; ok: boolean }
  | { type: "focus"; target: "prompt" | "request" };

export type FromPage =
  | { type: "ready" }
  | { type: "focused"; focused: boolean }
  | { type: "send"; prompt: string; withContext: boolean }
  | { type: "complete"; prefix: string }
  | { type: "respond"; requestId: string; answer: Answer }
  | { type: "toggleHunk"; requestId: string; index: number }
  | { type: "showDiff"; requestId: string; change: number }
  | { type: "openFile"; path: string }
  | { type: "command"; name: PageCommand };
