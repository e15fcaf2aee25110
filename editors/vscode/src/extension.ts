import * as vscode from "vscode";
import { ChatView } from "./chat/chatView";
import { registerCommands } from "./commands";
import { Conversation } from "./chat/conversation";
import { Diagnostics } from "./editor/diagnostics";
import { Diffs } from "./diffs/diffs";
import { navigate, type NavigateParams } from "./editor/navigation";
import { Requests } from "./chat/requests";
import { Server } from "./server/server";
import { createStatusBar } from "./chat/statusBar";

let running: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = (running = new Server(context));
  const conversation = new Conversation(server, context.workspaceState);
  const requests = new Requests(server);
  const diffs = new Diffs(requests, context.subscriptions);
  const diagnostics = new Diagnostics(context.subscriptions);
  const chat = new ChatView(context, server, conversation, requests, diffs);
  context.subscriptions.push(
    createStatusBar(server, requests),
    ...registerCommands(server, conversation, requests, diffs, chat),
  );
  server.onClient((client) => {
    client.onRequest("chimera/save", save);
    // VS Code reloads a clean file by itself. Answering makes the server wait for that.
    client.onRequest("chimera/reload", () => null);
    client.onRequest("chimera/navigate", (params: NavigateParams) => navigate(client, params));
    client.onRequest("chimera/diagnostics", (params?: { uri?: string | null }) =>
      diagnostics.report(client, params?.uri),
    );
  });
  void server.restart();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}

/** Saves the agent's edit, unless the user has typed since. */
async function save({ uri, version }: { uri: string; version: number }): Promise<object> {
  const wanted = vscode.Uri.parse(uri).toString();
  const document = vscode.workspace.textDocuments.find((open) => open.uri.toString() === wanted);
  return { saved: document?.version === version && (!document.isDirty || (await document.save())) };
}
