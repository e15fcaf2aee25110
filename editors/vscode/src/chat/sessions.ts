/** Finding, naming, deleting and rewinding sessions. */

import * as vscode from "vscode";
import type { Server } from "../server/server";
import type { Conversation } from "./conversation";
import { literal, pick } from "./pickers";

interface Summary {
  sessionId: string;
  title: string;
  updatedAt: string;
  state: "idle" | "working" | "waiting";
}

const STATES = { idle: "", working: "$(loading~spin) working", waiting: "$(bell-dot) waiting" };

function itemOf(session: Summary, inView?: string): vscode.QuickPickItem & Summary {
  const when = new Date(session.updatedAt).toLocaleString(vscode.env.language, {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const facts = [STATES[session.state], session.sessionId === inView && "current", when];
  const description = facts.filter(Boolean).join(" · ");
  // The server has matched it, perhaps by words that its title lacks.
  return { ...session, label: literal(session.title) || "Untitled", description, alwaysShow: true };
}

function chooseSession(server: Server, title: string): Promise<string | undefined> {
  const picker = vscode.window.createQuickPick<ReturnType<typeof itemOf>>();
  picker.title = title;
  picker.placeholder = "Search by any words of its prompts";
  return new Promise<string | undefined>((resolve, reject) => {
    const search = (query: string): void => {
      server.execute<Summary[]>("session.list", query ? { query } : undefined).then((found) => {
        if (query !== picker.value) return;
        if (!query && found.length === 0) picker.placeholder = "This project has no sessions yet";
        picker.items = found.map((session) => itemOf(session, server.inView.sessionId));
      }, reject);
    };
    picker.onDidChangeValue(search);
    picker.onDidAccept(() => resolve(picker.selectedItems[0]?.sessionId));
    picker.onDidHide(() => resolve(undefined));
    picker.show();
    search("");
  }).finally(() => picker.dispose());
}

export async function pickSession(server: Server, conversation: Conversation): Promise<boolean> {
  const sessionId = await chooseSession(server, "Resume a session");
  if (sessionId) await conversation.resume(sessionId);
  return Boolean(sessionId);
}

export async function renameSession(server: Server): Promise<void> {
  const session = server.inView;
  const title = await vscode.window.showInputBox({ title: "Rename this session" });
  if (title?.trim()) await server.execute("session.rename", { ...session, title });
}

export async function deleteSession(server: Server, conversation: Conversation): Promise<void> {
  const sessionId = await chooseSession(server, "Delete a session");
  if (!sessionId) return;
  const question = "Delete this session? It cannot be brought back.";
  if (!(await vscode.window.showWarningMessage(question, { modal: true }, "Delete"))) return;
  const shown = sessionId === conversation.sessionId;
  await server.execute("session.delete", { sessionId });
  if (shown) await conversation.start();
}

/** Says whether it was done. */
export async function rewind(conversation: Conversation, given?: string): Promise<boolean> {
  const turns = conversation.events
    .flatMap((event) => (event.type === "turnBegin" ? [event] : []))
    .map(({ turnId, prompt }) => ({ turnId, label: literal(prompt) }))
    .reverse();
  const turnId =
    given ?? (await pick(turns, "Go back to before which prompt?", "There is none yet"))?.turnId;
  if (!turnId) return false;
  const ways = [
    { label: "Conversation and files", detail: "Undoes that turn and the later ones", files: true },
    { label: "Conversation only", detail: "The files stay as they are", files: false },
  ];
  const way = await pick(ways, "Rewind into a new session. This one stays");
  if (way) await conversation.rewind(turnId, way.files);
  return Boolean(way);
}
